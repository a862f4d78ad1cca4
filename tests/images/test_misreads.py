"""Files that a decoder would read wrongly, and say nothing."""

import io
import struct

import numpy as np
import pytest
import tifffile
from helpers import as_image, build, encoded, go, photo, read, rows, shifted

from fancypca_cli import FancyPCAError, fit


def tiff(source, *pages):
    source.mkdir(exist_ok=True)
    with tifffile.TiffWriter(source / "a.tif") as file:
        for pixels, options in pages:
            file.write(pixels, metadata=None, **options)
    return source


def copies(out):
    return [(tifffile.imread(out / row["output"], key=0), row["shift"]) for row in rows(out)]


@pytest.mark.parametrize("bands", [3, 4])
@pytest.mark.parametrize("planes", ["separate", "contig"])
@pytest.mark.parametrize("compression", [None, "zlib", "lzma"])
def test_bands_that_are_tagged_as_grey(source, out, bands, planes, compression):
    levels = np.uint16([9000, 18000, 27000, 0][:bands])
    pixels = levels + np.random.default_rng(0).integers(0, 100, (9, 13, bands), np.uint16)
    order = (2, 0, 1) if planes == "separate" else (0, 1, 2)
    options = {"photometric": "minisblack", "planarconfig": planes, "compression": compression}
    go(tiff(source, (pixels.transpose(order), options)), out)
    [(copy, shift)] = copies(out)
    assert np.array_equal(copy, shifted(pixels, shift).transpose(order))
    assert fit(source, size=0).mean * 65535 == pytest.approx(pixels.mean(axis=(0, 1))[:3])


def test_bands_in_a_codec_that_is_missing_fail_by_name(source):
    options = {"photometric": "minisblack", "planarconfig": "separate", "compression": "zlib"}
    data = (tiff(source, (photo().transpose(2, 0, 1), options)) / "a.tif").read_bytes()
    deflate, lzw = (struct.pack("<HHIH", 259, 3, 1, codec) for codec in (8, 5))
    with pytest.raises(FancyPCAError) as caught:
        fit(build(source, {"a.tif": data.replace(deflate, lzw)}))
    assert "LZW" in caught.value.failures[0].cause


def test_a_mask_page(source, out):
    valid = np.tri(32, 48, dtype=bool)
    go(tiff(source, (photo(), {}), (valid, {"subfiletype": 4, "photometric": "mask"})), out)
    [(copy, shift)] = copies(out)
    assert np.array_equal(copy, shifted(photo(), shift))
    with tifffile.TiffFile(out / "a_pca1.tif") as file:
        assert (file.pages[1].subfiletype, file.pages[1].bitspersample) == (4, 1)
        assert np.array_equal(file.pages[1].asarray(), valid)
    assert fit(source, size=0).mean * 255 == pytest.approx(photo()[valid].mean(axis=0))


@pytest.mark.parametrize(("no_data", "nearly"), [(0, 1), (255, 254), (100, 101)])
def test_no_data_stays_and_gains_no_pixel(source, out, no_data, nearly):
    pixels = photo()
    pixels[pixels == no_data] = pixels[:4] = nearly
    pixels[:, :24] = no_data
    tiff(source, (pixels, {"extratags": [(42113, "s", 0, str(no_data))]}))
    go(source, out, copies=12, alpha_scale=0.3)
    for copy, shift in copies(out):
        assert np.array_equal(copy == no_data, pixels == no_data)
        assert np.abs(copy - shifted(pixels, shift).astype(int))[:, 24:].max() <= 1
    with tifffile.TiffFile(out / "a_pca1.tif") as file:
        assert file.pages[0].nodata == no_data
    assert fit(source, size=0).mean * 255 == pytest.approx(pixels[:, 24:].mean(axis=(0, 1)))


def test_another_format_says_what_it_cannot_hold(source, out):
    tiff(source, (photo(channels=4), {"photometric": "rgb", "extrasamples": [0]}))
    assert "fourth band" in next(iter(go(source, out, format="png").losses))


def test_a_band_that_the_decoder_drops_is_a_failure(source):
    """Pillow reads 16-bit BMP without the alpha bit that its header declares."""
    header = struct.pack("<IiiHHI20x4I", 56, 2, 1, 1, 16, 3, 0x7C00, 0x3E0, 0x1F, 0x8000)
    build(source, {"a.bmp": struct.pack("<2sI4xI", b"BM", 74, 70) + header + bytes(4)})
    with pytest.raises(FancyPCAError) as caught:
        fit(source)
    assert caught.value.failures[0].cause == "only 3 of its 4 bands can be read"


def jpeg(**options):
    return encoded(photo(size=(320, 240)), "JPEG", **options)


def half(data):
    return data[: len(data) // 2] + b"\xff\xd9"


DAMAGED = {
    "cut": half(jpeg()),
    "progressive": half(jpeg(progressive=True)),
    "a hole": jpeg()[:2000] + jpeg()[3000:],
    "restarts": jpeg(restart_marker_rows=1)[:2000] + jpeg(restart_marker_rows=1)[4000:],
    "behind a flaw in the header": half(jpeg()[:20] + b"stray" + jpeg()[20:]),
}


@pytest.mark.parametrize("kind", DAMAGED)
@pytest.mark.parametrize("options", [None, {}, {"alpha_scale": 5}, {"format": "png"}], ids=str)
def test_damage_in_a_scan_fails_by_name(source, out, kind, options):
    build(source, {"a.jpg": DAMAGED[kind]})
    assert read(DAMAGED[kind]).shape == (240, 320, 3)  # Pillow has no complaint
    with pytest.raises(FancyPCAError) as caught:
        fit(source) if options is None else go(source, out, **options)
    [(path, cause)] = caught.value.failures
    assert (path, cause.startswith("damaged")) == ("a.jpg", True)


def test_stray_bytes_before_the_end_give_a_copy_and_a_warning(source, out):
    build(source, {"a.jpg": jpeg()[:-2] + bytes(range(40)) + b"\xff\xd9"})
    summary = go(source, out)
    assert (summary.copies, summary.warnings[0].startswith("a.jpg may be damaged")) == (1, True)
    assert fit(source).to_json() == fit(build(source, {"a.jpg": jpeg()})).to_json()


def test_damage_behind_a_flaw_in_the_scans_header(source):
    data = jpeg().replace(b"\x00\x3f\x00", bytes(3), 1)
    assert fit(build(source, {"a.jpg": data})).fitted.images == 1
    with pytest.raises(FancyPCAError):
        fit(build(source, {"a.jpg": half(data)}))


def several(format, **options):
    rest = [as_image(photo(n)) for n in range(1, 6)]
    return encoded(photo(), format, save_all=True, append_images=rest, **options)


def one_header_for_all():
    stack = np.stack([photo(n) for n in range(6)])
    tifffile.imwrite(buffer := io.BytesIO(), stack, truncate=True)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.tif", several("TIFF", compression="tiff_lzw")[:15_000]),
        ("a.tif", one_header_for_all()),
        ("a.png", several("PNG")[:12_000]),
        ("a.png", several("PNG")[:-99] + b"?" + several("PNG")[-98:]),
    ],
    ids=["cut TIFF", "truncated stack", "cut APNG", "damaged APNG"],
)
def test_no_frame_is_lost_in_silence(source, out, name, data):
    with pytest.raises(FancyPCAError, match="all failed"):
        go(build(source, {name: data}), out)


def test_a_fourth_band_that_has_no_tag_is_alpha(source, out):
    """As OpenCV writes it."""
    data = encoded(photo(channels=4), "TIFF")
    go(
        build(
            source, {"a.tif": data.replace(struct.pack("<HH", 338, 3), struct.pack("<HH", 337, 3))}
        ),
        out,
    )
    assert np.array_equal(
        read(out / "a_pca1.tif", "RGBA"), shifted(photo(channels=4), rows(out)[0]["shift"])
    )


def test_a_colour_map_of_8_bit_values(source, out):
    colours = np.random.default_rng(0).integers(0, 256, (3, 256), np.uint16)
    indices = photo()[..., 0]
    go(tiff(source, (indices, {"photometric": "palette", "colormap": colours})), out)
    expected = shifted(colours.T.astype(np.uint8)[indices], rows(out)[0]["shift"])
    assert np.array_equal(read(out / "a_pca1.tif"), expected)


def test_a_palette_with_alpha(source, out):
    data = encoded(as_image(photo()).quantize(9).convert("PA"), "TIFF")
    go(build(source, {"a.tif": data}), out)
    expected = shifted(read(data, "RGBA"), rows(out)[0]["shift"])
    assert np.array_equal(read(out / "a_pca1.tif", "RGBA"), expected)


def test_what_gdal_needs_to_read_the_values(source, out):
    needed = '<Item name="NODATA_VALUES">0 0 0</Item>'
    needed += '<Item name="SCALE" sample="1" role="scale">2.75e-05</Item>'
    notes = f'<GDALMetadata>{needed}<Item name="OPERATOR">someone</Item></GDALMetadata>'
    pixels = photo() * np.tri(32, 48, dtype=np.uint8)[..., None]
    go(tiff(source, (pixels, {"extratags": [(42112, "s", 0, notes)]})), out, alpha_scale=1)
    assert np.array_equal(copies(out)[0][0] == 0, pixels == 0)
    with tifffile.TiffFile(out / "a_pca1.tif") as file:
        assert file.pages[0].tags[42112].value == f"<GDALMetadata>{needed}</GDALMetadata>"


def test_the_main_picture_of_a_heic_stays_the_main_one(source, out):
    pytest.importorskip("pillow_heif").register_heif_opener()
    more = {"save_all": True, "append_images": [as_image(photo(1, (64, 80)))], "primary_index": 1}
    go(build(source, {"a.heic": encoded(photo(), "HEIF", **more)}), out)
    assert read(out / "a_pca1.heic").shape == read(source / "a.heic").shape == (80, 64, 3)
