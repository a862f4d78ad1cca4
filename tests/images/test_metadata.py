"""Copies carry what is needed to read them, and nothing else."""

import io
import struct
import time

import numpy as np
import pytest
import tifffile
from helpers import (
    as_image,
    build,
    encoded,
    go,
    photo,
    rows,
    run_augment,
    save,
)
from PIL import ExifTags, Image, ImageCms, PngImagePlugin
from PIL.ExifTags import Base as Tag

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
COPYRIGHT = "© 猫".encode()
XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description aux:SerialNumber="SECRET">'
    b"<dc:creator><rdf:Seq><rdf:li>R&amp;D</rdf:li></rdf:Seq></dc:creator>"
    b"<dc:title>SECRET</dc:title></rdf:Description></x:xmpmeta>"
)


@pytest.fixture
def copy_of(source, out):
    def copy_of(name, data, **options):
        go(build(source, {name: data}), out, **options)
        return (out / rows(out)[0]["output"]).read_bytes()

    return copy_of


def opened(data):
    image = Image.open(io.BytesIO(data))
    image.getexif()
    return image


def private_exif():
    tags = Image.Exif()
    tags.update({Tag.Orientation: 6, Tag.Copyright: COPYRIGHT, Tag.Make: "SECRET"})
    tags[ExifTags.IFD.Exif] = {Tag.BodySerialNumber: "SECRET", Tag.ColorSpace: 1}
    tags[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "SECRET"}
    return tags.tobytes() + encoded(photo(size=(8, 8)), "JPEG", comment="SECRET")  # a thumbnail


SOURCES = {
    "spliced": ("JPEG", {"quality": 95}),
    "master": ("JPEG", {"quality": 70}),
    "PNG": ("PNG", {}),
    "palette": ("PNG", {}),
    "WebP": ("WEBP", {}),
    "TIFF": ("TIFF", {"description": "SECRET", "software": "SECRET"}),
    "AVIF": ("AVIF", {}),
}


@pytest.mark.parametrize(
    "options", [{}, {"alpha_scale": 3}, *({"format": f} for f in ("jpeg", "png", "webp"))], ids=str
)
@pytest.mark.parametrize("kind", SOURCES)
def test_only_the_allowed_tags_remain(copy_of, kind, options):
    format, more = SOURCES[kind]
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP)
    text.add_text("Comment", "SECRET")
    text.add(b"caBX", b"SECRET")
    picture = as_image(photo()).quantize(9) if kind == "palette" else photo()
    metadata = {"exif": private_exif(), "xmp": XMP, "icc_profile": PROFILE, "dpi": (300, 300)}
    data = encoded(picture, format, pnginfo=text, comment="SECRET", **metadata | more)
    credit = opened(data).getexif()[Tag.Copyright].encode("latin-1")
    assert credit == COPYRIGHT or format in ("TIFF", "AVIF")  # Pillow writes only ASCII to those
    assert b"SECRET" in data

    copy = copy_of(f"a.{format}", data + b"SECRET" * (format != "AVIF"), **options)
    assert b"SECRET" not in copy
    new = opened(copy)
    tags = new.getexif()
    assert (tags[Tag.Orientation], tags[Tag.Copyright].encode("latin-1")) == (6, credit)
    assert new.format == "TIFF" or set(tags) == {Tag.Orientation, Tag.Copyright}
    assert new.info["icc_profile"] == PROFILE
    if not {format, new.format} & {"WEBP", "AVIF"}:
        assert new.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    if format != "TIFF":
        assert b"<rdf:li>R&amp;D</rdf:li>" in new.info["xmp"]


def segment(marker, payload):
    return bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload


def test_a_jpeg_keeps_no_segment_that_it_does_not_know(copy_of):
    data = encoded(photo(), "JPEG", quality=95)
    jfif = segment(0xE0, b"JFIF\0\1\1\0\0\1\0\1\2\1SECRET")  # with a thumbnail of two pixels
    iptc = b"Photoshop 3.0\08BIM\4\4\0\0\0\0\0\x14\x1c\2\x74\0\4Mine\x1c\2\x5a\0\6SECRET"
    unknown = segment(0xEB, b"JP SECRET") + segment(0xE0, b"JFXX\0SECRET")
    copy = copy_of("a.jpg", data[:2] + jfif + unknown + segment(0xED, iptc) + data[20:])
    assert b"SECRET" not in copy
    assert b">Mine</rdf:li></rdf:Alt></dc:rights>" in opened(copy).info["xmp"]


def test_a_gif_keeps_no_comment(copy_of):
    assert b"SECRET" not in copy_of("a.gif", encoded(photo(), "GIF", comment="SECRET") + b"SECRET")


def test_adobe_rgb_without_a_profile(copy_of):
    tags = Image.Exif()
    tags[ExifTags.IFD.Exif] = {Tag.ColorSpace: 0xFFFF, ExifTags.IFD.Interop: {1: "R03"}}
    new = opened(copy_of("a.jpg", encoded(photo(), "JPEG", exif=tags))).getexif()
    assert new.get_ifd(ExifTags.IFD.Interop) == {1: "R03"}


def test_an_orientation_in_xmp_stays_there(copy_of):
    xmp = b'<rdf:Description tiff:Orientation="8"/>'
    new = opened(copy_of("a.jpg", encoded(photo(), "JPEG", xmp=xmp)))
    assert (new.getexif()[Tag.Orientation], "exif" in new.info) == (8, False)


def test_more_xmp_than_a_jpeg_can_hold(copy_of):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", XMP.replace(b"R&amp;D", b"&quot;" * 70_000))
    assert opened(copy_of("a.png", encoded(photo(), "PNG", pnginfo=text), format="jpeg")).size


def test_a_geotiff_keeps_its_place(copy_of):
    place = [
        (33550, "d", 3, (0.5, 0.5, 0.0)),
        (33922, "d", 6, (0.0, 0.0, 0.0, 4e5, 5e6, 0.0)),
        (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633)),
        (34737, "s", 0, "WGS 84|"),
    ]
    private = [(42112, "s", 0, "SECRET"), (34665, "I", 1, 999_999), (65000, "s", 0, "SECRET")]
    with tifffile.TiffWriter(buffer := io.BytesIO()) as file:
        file.write(photo(), extratags=place + private, metadata={"patient": "SECRET"})
        file.write(photo(1, (8, 8)), subfiletype=1, metadata=None)
    copy = copy_of("a.tif", buffer.getvalue())
    assert b"SECRET" not in copy
    with tifffile.TiffFile(io.BytesIO(copy)) as tiff:
        [page] = tiff.pages
        assert [page.tags[tag[0]].value for tag in place] == [tag[3] for tag in place]
        assert 34665 not in page.tags


@pytest.mark.parametrize("kind", ["imagej", "ome", "shaped"])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_stack_keeps_its_axes(copy_of, out, kind, compression):
    stack = np.stack([photo(n, channels=1)[..., 0] for n in range(6)]).reshape(2, 3, 32, 48)
    about = {"axes": "TZYX", "Name": "SECRET", "spacing": 2.5, "PhysicalSizeZ": 2.5}
    options = {"imagej": kind == "imagej", "ome": kind == "ome", "compression": compression}
    tifffile.imwrite(
        buffer := io.BytesIO(), stack, photometric="minisblack", metadata=about, **options
    )
    copy = copy_of("a.ome.tif", buffer.getvalue())
    assert (rows(out)[0]["output"], b"SECRET" in copy) == ("a_pca1.ome.tif", False)
    with tifffile.TiffFile(io.BytesIO(copy)) as tiff:
        [series] = tiff.series
        assert (series.kind, series.axes, series.shape) == (kind, "TZYX", (2, 3, 32, 48))
        expected = (stack + rows(out)[0]["shift"][0]).clip(0, 255)
        assert np.array_equal(series.asarray(), expected)
        assert ("2.5" in tiff.pages[0].description) == (kind != "shaped")
    go(out.with_name("source"), again := out.with_name("again"))
    assert (again / "a_pca1.ome.tif").read_bytes() == copy


def test_an_animated_avif_holds_no_time(copy_of):
    data = encoded(photo(), "AVIF", save_all=True, append_images=[as_image(photo(1))], duration=40)
    since_1904 = int(time.time()) + 2_082_844_800
    stamps = [struct.pack(">I", since_1904 + seconds) for seconds in range(-60, 60)]
    assert any(stamp in data for stamp in stamps)
    copy = copy_of("a.avif", data)
    assert not any(stamp in copy for stamp in stamps)
    assert opened(copy).n_frames == 2


def test_exif_orientation(source, out):
    (tags := Image.Exif())[274] = 6
    save(source / "a.jpg", photo(), exif=tags)
    run_augment(source, out)
    with Image.open(out / "a_pca1.jpg") as copy:
        assert (copy.size, copy.getexif()[274]) == ((48, 32), 6)
