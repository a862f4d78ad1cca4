"""A copy is its source with other colours."""

import io
import json
import struct
import subprocess
import sys
import zlib
from importlib.util import find_spec

import av
import numpy as np
import pytest
import tifffile
from helpers import (
    EIGENVALUES,
    RAMP,
    as_image,
    build,
    encoded,
    in_grey,
    needs_linux,
    paper_shift,
    photo,
    read,
    read_by_ffmpeg,
    rms,
    rows,
    run,
    run_augment,
    save,
    shifted,
    to_rgba,
)
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageOps, ImageSequence

from fancypca_cli import FancyPCAError, Stats, augment, fit

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
GREY_STATS = Stats(
    [0.2, 0, 0], [[0.5774, 0.7071, 0.4082], [0.5774, -0.7071, 0.4082], [0.5774, 0, -0.8165]]
)


@pytest.fixture
def copy_of(source, out):
    """Augment one file strongly, and return its copy's bytes and the manifest's shift."""

    def copy_of(name, data, stats="imagenet", alpha_scale=0.5, **options):
        build(source, {name: data})
        augment(source, out, stats=stats, alpha_scale=alpha_scale, **options)
        [row] = rows(out)
        assert any(row["shift"])
        return (out / row["output"]).read_bytes(), row["shift"]

    return copy_of


def opened(data):
    return Image.open(io.BytesIO(data))


def exif(orientation=6):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation], tags[ExifTags.Base.Make] = orientation, "Maker"
    tags[ExifTags.IFD.Exif] = {ExifTags.Base.ISOSpeedRatings: 200}
    return tags


def png_bytes(width, height, depth, colour_type, raw, *more):
    header = struct.pack(">IIBB3x", width, height, depth, colour_type)
    chunks = [(b"IHDR", header), *more, (b"IDAT", zlib.compress(raw)), (b"IEND", b"")]
    framed = (len(b).to_bytes(4) + k + b + zlib.crc32(k + b).to_bytes(4) for k, b in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def tiff_bytes(pixels, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


def deep(channels):
    return np.random.default_rng(channels).integers(0, 65536, (9, 13, channels), np.uint16)


@pytest.mark.parametrize(
    ("format", "channels", "options"),
    [
        *(("PNG", channels, {}) for channels in (1, 2, 3, 4)),
        *(("TIFF", channels, {"compression": "tiff_lzw"}) for channels in (1, 2, 3, 4)),
        ("TIFF", 3, {}),
        ("WEBP", 3, {"lossless": True}),
        ("WEBP", 4, {"lossless": True, "exact": True}),
        ("BMP", 1, {}),
        ("BMP", 3, {}),
        ("PPM", 1, {}),
        ("PPM", 3, {}),
    ],
)
def test_lossless_formats_are_exact(copy_of, out, format, channels, options):
    pixels = photo(1, (31, 17), channels)
    pixels[0, 0, -1] = 0
    copy, shift = copy_of(f"a.{format}", encoded(pixels, format, **options))
    drawn = paper_shift(rows(out)[0]["alpha"])
    assert shift == (drawn if channels > 2 else in_grey(drawn)).round().tolist()
    assert (opened(copy).format, opened(copy).mode) == (format, as_image(pixels).mode)
    expected = shifted(to_rgba(pixels), shift)
    assert np.array_equal(read(copy, "RGBA"), expected)
    assert np.array_equal(read_by_ffmpeg(copy, format.lower()), expected)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_16_bit_png(copy_of, channels):
    pixels = deep(channels)
    raw = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    copy, shift = copy_of("a.png", png_bytes(13, 9, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], raw))
    assert np.array_equal(read_by_ffmpeg(copy), shifted(to_rgba(pixels), shift))
    assert shift != np.round(shift).tolist()


@pytest.mark.parametrize(
    ("channels", "options"),
    [
        (1, {}),
        (1, {"byteorder": ">"}),
        (3, {}),
        (3, {"byteorder": ">"}),
        (3, {"compression": "zlib", "predictor": True, "byteorder": ">"}),
        (3, {"compression": "zlib", "tile": (16, 16)}),
        (3, {"planarconfig": "separate"}),
        (3, {"planarconfig": "separate", "compression": "zlib"}),
        (4, {"extrasamples": ["unassalpha"], "rowsperstrip": 2}),
    ],
)
def test_16_bit_tiff(copy_of, channels, options):
    pixels = deep(channels)
    stored = pixels.transpose(2, 0, 1) if "planarconfig" in options else pixels.squeeze()
    kind = "rgb" if channels > 2 else "minisblack"
    copy, shift = copy_of("a.tif", tiff_bytes(stored, photometric=kind, **options))
    result = np.atleast_3d(tifffile.imread(io.BytesIO(copy)))
    result = result.transpose(1, 2, 0) if "planarconfig" in options else result
    assert np.array_equal(to_rgba(result), shifted(to_rgba(pixels), shift))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib", "byteorder": ">"}, {"bigtiff": True}]
)
def test_a_fourth_band_is_kept_and_hides_nothing(copy_of, source, dtype, options):
    pixels = deep(4).astype(dtype)
    pixels[0, :, 3] = 0
    copy, shift = copy_of(
        "a.tif", tiff_bytes(pixels, photometric="rgb", extrasamples=[0], **options)
    )
    with tifffile.TiffFile(io.BytesIO(copy)) as tiff:
        assert tiff.pages[0].extrasamples == (0,)
        assert np.array_equal(tiff.asarray(), shifted(pixels, shift))
    assert fit(source, size=0).fitted.moments.pixels == 9 * 13


@pytest.mark.parametrize("options", [{}, {"ome": True}, {"imagej": True}])
def test_no_description_of_an_outdated_layout_is_kept(copy_of, caplog, options):
    pages = deep(2).transpose(2, 0, 1)
    copy, shift = copy_of("a.tif", tiff_bytes(pages, **options))
    assert np.array_equal(
        tifffile.imread(io.BytesIO(copy)), shifted(np.stack([pages] * 3, -1), shift)[..., 0]
    )
    assert not caplog.records


def test_libtiff_prints_nothing_of_its_own(source, out):
    data = encoded(photo(), "TIFF", compression="tiff_lzw")
    build(source, "a.jpg", {"b.tif": data[:100] + b"\xff" * 200 + data[300:]})
    [line] = run_augment(source, out, "-q", code=1).stderr.splitlines()
    assert line.startswith("failed: b.tif")


@pytest.mark.parametrize("first_is_played", [True, False])
def test_blended_apng_frames_keep_their_alpha(copy_of, first_is_played):
    first, *rest = (as_image(photo(n, channels=4)) for n in range(3))
    options = {"blend": 1, "append_images": rest, "default_image": not first_is_played}
    data = encoded(first, "PNG", save_all=True, **options)

    def alphas(apng):
        with av.open(io.BytesIO(apng), format="apng") as film:
            return [frame.to_ndarray(format="rgba")[..., 3] for frame in film.decode()]

    assert len(alphas(data)) == 2 + first_is_played
    assert np.array_equal(alphas(copy_of("a.png", data)[0]), alphas(data))


def test_avif_keeps_its_colour_space(copy_of):
    display_p3 = b"colrnclx\0\x0c\0\x0d"
    start, _, rest = encoded(photo(), "AVIF").partition(b"colrnclx")
    assert display_p3 in copy_of("a.avif", start + display_p3 + rest[4:])[0]


def test_16_bit_ppm(copy_of):
    copy, shift = copy_of("a.ppm", b"P6\n# note\n13 9\n65535\n" + deep(3).astype(">u2").tobytes())
    assert np.array_equal(read_by_ffmpeg(copy, "ppm"), shifted(to_rgba(deep(3)), shift))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_tiff_keeps_its_stored_layout(copy_of, orientation, dtype):
    pixels = deep(3).astype(dtype)
    copy, shift = copy_of("a.tif", tiff_bytes(pixels, extratags=[(274, "H", 1, orientation)]))
    with tifffile.TiffFile(io.BytesIO(copy)) as tiff:
        assert tiff.pages[0].tags["Orientation"].value == orientation
        assert np.array_equal(tiff.asarray(), shifted(pixels, shift))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("stats", ["imagenet", GREY_STATS, "per-image"])
def test_grey_keeps_its_mode_and_profile(copy_of, format, stats):
    data = encoded(photo(channels=1), format, icc_profile=b"a grey profile")
    new = opened(copy_of(f"a.{format}", data, stats)[0])
    assert (new.mode, new.info.get("icc_profile")) == ("L", b"a grey profile")


@pytest.mark.parametrize("target", [None, "jpeg", "png", "webp"])
@pytest.mark.parametrize(
    ("format", "mode"),
    [
        *((format, "L") for format in ("JPEG", "PNG", "TIFF", "BMP", "GIF", "PPM", "AVIF")),
        *((format, "P") for format in ("PNG", "TIFF", "BMP")),
    ],
)
def test_grey_moves_by_the_brightness_of_the_shift(copy_of, out, format, mode, target):
    image = as_image(photo(channels=1))
    data = encoded(image.quantize(200) if mode == "P" else image, format)
    copy, shift = copy_of(f"a.{format}", data, method="channel", alpha_scale=2, format=target)
    [row] = rows(out)
    drawn = 255 * np.array(row["alpha"]) * np.sqrt(np.square(EIGENVALUES).sum() / 3)
    assert np.ptp(drawn) > 20 and np.allclose(shift, in_grey(drawn), atol=0.5)
    assert np.ptp(read(copy), axis=2).max() <= (target == "webp")  # which has no grey
    assert rms(read(copy) - shifted(read(data), shift).astype(int)) < 2
    if mode == "L" and format != "GIF" and target != "webp":
        assert opened(copy).mode == "L"


@pytest.mark.parametrize("target", [None, "png"])
@pytest.mark.parametrize("format", ["PNG", "GIF"])
def test_every_frame_of_a_transparent_palette_of_greys_stays_grey(copy_of, format, target):
    first = as_image(photo(channels=1)).quantize(60)
    options = {"save_all": True, "append_images": [first.rotate(180)], "transparency": 0}
    data = encoded(first, format, **options)
    copy, shift = copy_of(f"a.{format}", data, method="channel", alpha_scale=2, format=target)
    assert shift[0] and len(set(shift)) == 1
    old, new = opened(data), opened(copy)
    for number in 0, 1:
        old.seek(number)
        new.seek(number)
        before, after = np.asarray(old.convert("RGBA")), np.asarray(new.convert("RGBA"))
        visible = before[..., 3] > 0
        assert np.array_equal(after[visible], shifted(before, shift)[visible])


@pytest.mark.parametrize(("name", "format"), [("a.avif", "AVIF"), ("a.heic", "HEIF")])
def test_grey_with_alpha_stays_grey(copy_of, name, format):
    pytest.importorskip("pillow_heif").register_heif_opener()
    options = {"subsampling": "4:0:0"} if format == "AVIF" else {"quality": 90}
    data = encoded(photo(channels=2), format, **options)
    copy, shift = copy_of(name, data, method="channel")
    assert not np.ptp(read(copy), axis=2).any()
    assert rms(read(copy, "RGBA") - shifted(read(data, "RGBA"), shift).astype(int)) < 2


def test_one_colour_picture_leaves_the_others_grey(source, out):
    build(source, "colour.png", {f"{n}.png": encoded(photo(n, channels=1), "PNG") for n in (1, 2)})
    augment(source, out, stats=fit(source), plain=True)
    modes = [opened((out / row["output"]).read_bytes()).mode for row in rows(out)]
    assert modes == ["L", "L", "RGB"]


def test_a_10_bit_grey_heif_fails_in_both_jobs(source, out, tmp_path):
    pillow_heif = pytest.importorskip("pillow_heif")
    pixels = photo(channels=1).astype("<u2") * 257
    pillow_heif.from_bytes("I;16", (48, 32), pixels.tobytes()).save(buffer := io.BytesIO())
    build(source, "a.jpg", {"b.heic": buffer.getvalue()})
    for done in run("fit", source, cwd=tmp_path, code=1), run_augment(source, out, code=1):
        assert "failed: b.heic: 10-bit" in done.stderr


@pytest.mark.parametrize("name", ["b.svs", "b.NDPI"])
def test_a_slide_fails_by_name(source, out, name):
    build(source, "a.jpg", {name: tiff_bytes(photo())})
    assert f"failed: {name}" in run_augment(source, out, code=1).stderr


@pytest.mark.parametrize("prefix", [b"", b"Exif\0\0"])
@pytest.mark.parametrize("kind", ["WEBP", "animation", "PNG"])
def test_loaders_turn_a_copy_as_they_turn_its_source(copy_of, kind, prefix):
    block = prefix + exif().tobytes()[6:]
    options = {"exif": b"Exif\0\0" + block}  # Pillow takes one prefix off a still
    if kind == "animation":
        options = {"exif": block, "save_all": True, "append_images": [as_image(photo(1))]}
    format = "PNG" if kind == "PNG" else "WEBP"
    data = encoded(photo(), format, **options)
    copy, _ = copy_of(f"a.{format}", data)
    assert (b"Exif\0\0" in data) == (b"Exif\0\0" in copy) == bool(prefix)
    assert [ImageOps.exif_transpose(opened(each)).size for each in (data, copy)] == [(32, 48)] * 2
    if find_spec("cv2"):
        import cv2

        old, new = (cv2.imdecode(np.frombuffer(each, np.uint8), 1) for each in (data, copy))
        assert old.shape == new.shape


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_becomes_rgb(copy_of, format):
    data = encoded(as_image(photo()).convert("CMYK"), format, icc_profile=b"inks")
    copy, shift = copy_of(f"a.{format}", data)
    assert (opened(copy).mode, opened(copy).info.get("icc_profile")) == ("RGB", None)
    assert rms(read(copy) - shifted(read(data), shift).astype(int)) <= (format == "JPEG")


@pytest.mark.parametrize("format", ["PNG", "GIF", "BMP", "TIFF"])
def test_palette_keeps_its_indices(copy_of, format):
    data = encoded(as_image(photo()).quantize(13), format, transparency=2)
    copy, shift = copy_of(f"a.{format}", data)
    assert opened(copy).mode == "P"
    assert np.array_equal(np.asarray(opened(copy)), np.asarray(opened(data)))
    assert np.array_equal(read(copy, "RGBA"), shifted(read(data, "RGBA"), shift))


def test_a_colour_key_becomes_alpha(copy_of):
    pixels = np.array([[[255] * 3, [254] * 3, [0] * 3, [1] * 3]], np.uint8)
    copy, shift = copy_of("a.png", encoded(pixels, "PNG", transparency=(255, 255, 255)))
    assert read_by_ffmpeg(copy)[0, :, 3].tolist() == [0, 255, 255, 255]
    assert np.array_equal(read(copy), shifted(pixels, shift))


def frames_and_durations(data):
    frames = ImageSequence.Iterator(opened(data))
    return [(np.asarray(frame.convert("RGBA")), frame.info.get("duration")) for frame in frames]


@pytest.mark.parametrize(
    ("format", "target"),
    [("GIF", None), ("PNG", None), ("WEBP", None), ("TIFF", None), ("GIF", "png"), ("GIF", "webp")],
)
def test_every_frame_takes_the_same_shift(copy_of, source, format, target):
    rest = [as_image(photo(n, (9, 20) if format == "TIFF" else (48, 32))) for n in (1, 2)]
    timing = {"duration": [30, 70, 200], "loop": 2, "lossless": True}
    data = encoded(photo(), format, save_all=True, append_images=rest, **timing)
    copy, shift = copy_of(f"a.{format}", data, format=target)
    pairs = list(zip(frames_and_durations(data), frames_and_durations(copy), strict=True))
    assert len(pairs) == 3
    for (old, old_duration), (new, new_duration) in pairs:
        assert np.array_equal(new, shifted(old, shift))
        assert new_duration == old_duration
    assert opened(copy).info.get("loop") == opened(data).info.get("loop")
    assert np.allclose(fit(source, size=0).mean * 255, read(data).mean(axis=(0, 1)))


@pytest.mark.parametrize("quality", [95, 70])
def test_only_the_main_picture_of_a_multi_picture_file_is_copied(copy_of, quality):
    xmp = (
        b'<rdf:Description GCamera:MotionPhoto="1" hdrgm:Version="1.0" dc:title="kept">'
        b"<Container:Directory><Item/></Container:Directory></rdf:Description>"
    )
    more = {"save_all": True, "append_images": [as_image(photo(1))], "quality": quality}
    data = encoded(photo(), "MPO", xmp=xmp, **more) + b"a video"
    copy, _ = copy_of("a.jpg", data, alpha_scale=0.1)
    assert b"MPF\0" in data
    assert b"MPF\0" not in copy
    assert copy.count(b"\xff\xd9") == 1
    assert copy.endswith(b"\xff\xd9")
    assert "xmp" not in opened(copy).info


@pytest.mark.parametrize("format", ["WEBP", "AVIF", "HEIF"])
def test_lossy_formats_are_close(copy_of, format):
    pytest.importorskip("pillow_heif").register_heif_opener()
    data = encoded(photo(size=(256, 192)), format, quality=90)
    copy, shift = copy_of(f"a.{format}", data)
    assert opened(copy).format == format
    assert rms(read(copy) - shifted(read(data), shift).astype(int)) < 2.5


@pytest.mark.parametrize(("quality", "small_pages"), [(45, 0), (70, 0), (50, 4)])
def test_a_heic_copy_is_at_most_twice_its_source(copy_of, quality, small_pages):
    pytest.importorskip("pillow_heif").register_heif_opener()
    pages = {"save_all": True, "append_images": [as_image(photo(size=(64, 64)))] * small_pages}
    options = {"quality": quality, "enc_params": {"preset": "fast"}}
    data = encoded(photo(size=(900, 700)), "HEIF", **options, **pages)
    copy, shift = copy_of("a.heic", data)
    assert len(copy) <= 2 * len(data)
    assert rms(read(copy) - shifted(read(data), shift).astype(int)) < 2.5


def test_a_png_named_jpg_stays_both(copy_of, out):
    copy, _ = copy_of("a.JPG", encoded(photo(), "PNG"))
    assert (opened(copy).format, rows(out)[0]["output"]) == ("PNG", "a_pca1.JPG")


@pytest.mark.parametrize(("format", "suffix"), [("jpeg", "jpg"), ("png", "png"), ("webp", "webp")])
@pytest.mark.parametrize("origin", ["TIFF", "WEBP", "PNG"])
def test_another_format_on_request(copy_of, out, origin, format, suffix):
    pixels = photo(size=(256, 192))
    data = encoded(pixels, origin, lossless=True, exif=exif().tobytes(), icc_profile=PROFILE)
    copy, shift = copy_of("a.tif", data, format=format)
    new = opened(copy)
    assert (new.format, rows(out)[0]["output"]) == (format.upper(), f"a_pca1.{suffix}")
    assert (new.getexif()[ExifTags.Base.Orientation], new.info["icc_profile"]) == (6, PROFILE)
    assert rms(read(copy) - shifted(pixels, shift).astype(int)) <= 2 * (format == "jpeg")


def test_quality_re_encodes(copy_of):
    data = encoded(photo(), "JPEG", quality=98)
    ours = opened(copy_of("a.jpg", data, quality=40)[0]).quantization
    standard = opened(encoded(photo(), "JPEG", quality=40)).quantization
    assert ours == {number: [3, *table[1:]] for number, table in standard.items()}


def test_alpha_is_flattened_on_white_and_the_summary_says_so(source, out):
    save(source / "a.png", np.zeros((16, 16, 4), np.uint8))
    assert "1 photo flattened on white" in run_augment(source, out, "--format", "jpeg").stderr
    assert read(out / "a_pca1.jpg").min() == 255


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.tif", tiff_bytes(np.zeros((4, 4), np.float32)), "float"),
        ("a.tif", tiff_bytes(np.zeros((4, 4, 3), np.float32), photometric="rgb"), "float"),
        ("a.tif", tiff_bytes(np.zeros((4, 4), np.uint32)), "32-bit"),
        ("a.tif", tiff_bytes(np.zeros((4, 4, 7), np.uint8), planarconfig="contig"), "4 channels"),
        ("a.nef", encoded(photo(), "TIFF"), "camera raw"),
        ("a.jxl", b"\xff\x0a", "not a JPEG, PNG"),
        ("a.jpg", b"", "empty"),
        *(
            (f"a.{format}", encoded(photo(), format)[:-150], "damaged")
            for format in ("PNG", "GIF", "BMP", "WEBP", "TIFF", "PPM", "AVIF")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_failed_by_name_and_cause(source, out, name, data, cause):
    build(source, {name: data})
    for job in lambda: fit(source), lambda: augment(source, out, stats="imagenet"):
        with pytest.raises(FancyPCAError, match="no usable image") as caught:
            job()
        [failure] = caught.value.failures
        assert failure.path == name
        assert cause in failure.cause


def huge_headers():
    def patched(data, offset, replacement):
        return data[:offset] + replacement + data[offset + len(replacement) :]

    for name, options in {"splice": {"quality": 95}, "master": {"progressive": True}}.items():
        jpeg = encoded(photo(), "JPEG", **options)
        frame = jpeg.index(b"\xff\xc2" if name == "master" else b"\xff\xc0")
        yield f"{name}.jpg", patched(jpeg, frame + 5, struct.pack(">HH", 60000, 60000))
    yield "a.png", png_bytes(60000, 60000, 8, 2, b"")
    yield "palette.png", png_bytes(60000, 60000, 8, 3, b"", (b"PLTE", bytes(3)))
    yield "a.ppm", b"P6 60000 60000 255\n"
    yield "a.bmp", patched(encoded(photo(), "BMP"), 18, struct.pack("<ii", 60000, 60000))
    yield "a.tif", patched(patched(encoded(photo(), "TIFF"), 18, b"\x60\xea"), 30, b"\x60\xea")
    yield "a.webp", patched(encoded(photo(), "WEBP"), 26, struct.pack("<HH", 16383, 16383))
    more = [as_image(photo(n)) for n in range(1, 4)]
    gif = encoded(photo(), "GIF", save_all=True, append_images=more)
    yield "frames.gif", patched(gif, 6, struct.pack("<HH", 10000, 10000))


@needs_linux
@pytest.mark.parametrize("command", ["fit", "augment"])
def test_a_huge_header_is_refused_within_a_gigabyte(source, out, command):
    build(source, "good.jpg", bombs := dict(huge_headers()))
    arguments = ["-o", out, "--json"] + (["-s", "imagenet"] if command == "augment" else [])

    import resource

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))

    failures = json.loads(run(command, source, *arguments, code=1, preexec_fn=cap_memory).stdout)[
        "failures"
    ]
    assert {f["path"] for f in failures if "--max-megapixels" in f["cause"]} == set(bombs)


def test_the_limit_holds_for_a_file_that_could_be_spliced(source, out):
    build(source, "a.jpg")
    assert "--max-megapixels" in run_augment(source, out, "--max-megapixels", 0.001, code=2).stderr


def test_the_host_programs_pillow_settings_neither_matter_nor_change(source, monkeypatch):
    build(source, "a.tif", {"cut.jpg": encoded(photo(), "JPEG")[:-100]})
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    fitted = fit(source, skip_bad=True, workers=1).fitted
    assert (fitted.images, fitted.failed) == (1, 1)
    assert (ImageFile.LOAD_TRUNCATED_IMAGES, Image.MAX_IMAGE_PIXELS) == (True, 10)


def test_alpha_is_unchanged(source, out):
    save(source / "a.png", np.dstack([photo(size=(256, 256)), RAMP]))
    run_augment(source, out, "--alpha-scale", 1)
    assert np.array_equal(read(out / "a_pca1.png", "RGBA")[..., 3], RAMP)


def test_a_16_bit_ramp_is_not_white(source, out):
    save(source / "a.png", np.arange(65536, dtype=np.uint16).reshape(256, 256))
    stats = fit(source)
    assert (stats.mean.tolist(), stats.eigenvalues[0]) == ([0.5] * 3, pytest.approx(0.25, 1e-3))
    augment(source, out, stats=stats)
    assert len(np.unique(read_by_ffmpeg((out / "a_pca1.png").read_bytes()))) > 60_000


def test_a_run_length_bmp_is_read_rightly(source, out):
    """Three pixels given one by one, then a run of two. Older Pillows lose the third."""
    pixels = bytes([0, 3, 0x01, 0x10, 2, 0x01, 0, 0, 0, 1])
    header = struct.pack("<IiiHHIIiiII", 40, 5, 1, 1, 4, 2, len(pixels), 0, 0, 2, 0)
    palette = bytes([10, 20, 30, 0, 200, 100, 50, 0])
    start = b"BM" + struct.pack("<I4xI", 62 + len(pixels), 62)
    build(source, "other.png", {"a.bmp": start + header + palette + pixels})
    summary = augment(source, out, stats="imagenet", alpha_scale=0, format="png", skip_bad=True)
    assert not summary.failures
    assert read(out / "a_pca1.png")[0, :, 0].tolist() == [30, 50, 50, 30, 50]


def test_compression_is_the_same_in_every_process():
    """Each input repeats its first bytes. isal alone gives about ten of them other bytes."""
    script = """
import random, zlib
from fancypca_cli.images.deflate import deflate
rng, checksum = random.Random(0), 0
for _ in range(20_000):
    start = rng.randbytes(17)
    data = (start + start[2:12] + rng.randbytes(20)).ljust(1500, b"0")
    assert zlib.decompress(packed := deflate(data)) == data
    checksum = zlib.crc32(packed, checksum)
print(checksum)
"""
    assert len({subprocess.check_output([sys.executable, "-c", script]) for _ in range(2)}) == 1
