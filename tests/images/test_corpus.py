"""Real files that nobody here made."""

import re
import warnings
from contextlib import suppress

import av
import numpy as np
import pytest
import simplejpeg
from helpers import (
    CORPUS,
    EIGENVALUES,
    needs_corpus,
    paper_shift,
    read,
    read_by_ffmpeg,
    rms,
    rows,
    shifted,
)
from measures import BROAD, copy_errors
from PIL import Image, ImageSequence

from fancypca_cli import augment, fit

FFMPEG_CODECS = {"PNG": "png", "TIFF": "tiff", "BMP": "bmp"}


def passes_strictly(path):
    with suppress(ValueError):
        return simplejpeg.decode_jpeg(path.read_bytes(), strict=True) is not None
    return False


JPEG_SETS = ["imagenet", "products", "camera"]
JPEG_SETS += [f"datasets/{name}" for name in ("voc-boxes", "voc-masks", "yolo", "coco")]


def errors_of_sound_copies(name, out, lengths=EIGENVALUES, **options):
    augment(CORPUS / name, out, stats="imagenet", plain=True, exclude="*.png", **options)
    for row in rows(out):
        source = CORPUS / name / row["source"]
        assert passes_strictly(out / row["output"]) or not passes_strictly(source)
    return copy_errors(CORPUS / name, out, lengths)


@needs_corpus
@pytest.mark.parametrize("name", JPEG_SETS)
def test_jpeg_fidelity(name, out):
    errors, mean_errors, sizes, _ = errors_of_sound_copies(name, out, copies=5)
    assert np.median(errors) <= 0.9
    assert max(errors) <= 2.5
    assert np.median(mean_errors) <= 0.25
    assert np.median(sizes) <= 1.2


@needs_corpus
@pytest.mark.parametrize("name", JPEG_SETS)
def test_jpeg_fidelity_at_a_strong_setting(name, out):
    errors, _, _, shifts = errors_of_sound_copies(name, out, copies=2, alpha_scale=1)
    assert np.median(errors) <= 1
    # A route may be off by 1.5 levels, or by 5% of a shift of over 30.
    assert np.percentile(errors / np.maximum(shifts / 30, 1), 90) <= 1.8


@needs_corpus
def test_jpeg_fidelity_at_the_strongest_setting(out):
    options = {"copies": 2, "method": "pca-broad", "alpha_scale": 0.6}
    errors, _, sizes, _ = errors_of_sound_copies("imagenet", out, BROAD, **options)
    assert np.median(errors) <= 1.2
    assert np.percentile(errors, 90) <= 2.8
    assert np.mean(sizes) <= 1.1


@needs_corpus
@pytest.mark.parametrize("name", ["kodak", "cifar"])
def test_png_photos_are_exact(name, out):
    augment(CORPUS / name, out, stats="imagenet", copies=2)
    for row in rows(out):
        expected = shifted(read(CORPUS / name / row["source"], "RGBA"), paper_shift(row["alpha"]))
        assert np.array_equal(read_by_ffmpeg((out / row["output"]).read_bytes()), expected)


def read_by_pillow(path):
    """Return the format, the frames with their durations, and the metadata."""
    with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
        metadata = {key: image.info.get(key) for key in ("dpi", "icc_profile")}
        if image.mode not in ("RGB", "RGBA", "P"):
            del metadata["icc_profile"]
        if metadata["dpi"] == (1, 1):  # what Pillow makes up for a TIFF without one
            metadata["dpi"] = None
        metadata["orientation"] = image.getexif().get(274) or None  # 0 is not one
        frames = ImageSequence.Iterator(image)
        timed = [
            (np.asarray(frame.convert("RGBA")), frame.info.get("duration")) for frame in frames
        ]
        return image.format, timed, metadata


def check_copy(old, new, shift):
    format, old_frames, old_metadata = read_by_pillow(old)
    new_format, new_frames, new_metadata = read_by_pillow(new)
    assert new_format == format
    assert {key: new_metadata.get(key) for key in old_metadata} == old_metadata
    assert [duration for _, duration in new_frames] == [duration for _, duration in old_frames]
    if format == "JPEG":
        assert passes_strictly(new) or not passes_strictly(old)

    pairs = [(a, b) for (a, _), (b, _) in zip(old_frames, new_frames, strict=True)]
    if old.name == "tbbn0g04.png":  # its key is white, which both readers miss at 4 bits
        pairs[0] = (
            np.where(pairs[0][0][..., :1] == 255, np.uint8([255, 255, 255, 0]), pairs[0][0]),
            pairs[0][1],
        )
    elif (format == "PNG" and pairs[0][0].size > 4) or "16b" in old.name:  # Pillow sees only 8 bits
        pairs[0] = [read_by_ffmpeg(path.read_bytes(), FFMPEG_CODECS[format]) for path in (old, new)]
    elif format in FFMPEG_CODECS:
        with suppress(av.FFmpegError):
            assert np.array_equal(
                read_by_ffmpeg(new.read_bytes(), FFMPEG_CODECS[format]), pairs[0][1]
            )
    is_lossy = format in ("JPEG", "AVIF", "HEIF") or b"VP8 " in old.read_bytes()
    for before, after in pairs:
        assert (after.shape, after.dtype) == (before.shape, before.dtype)
        assert np.array_equal(after[..., 3], before[..., 3])
        error = (after - shifted(before, shift).astype(int))[before[..., 3] > 0][:, :3]
        if is_lossy:  # the small ones are hard-edged test cards
            assert np.abs(error.mean(axis=0)).max() < 2.5
            assert rms(error) < (12 if len(before) <= 100 else 4)
        else:
            assert not error.any()


@pytest.mark.parametrize(
    "name",
    ["pngsuite", "jpegsuite", "mozjpeg", "orientation", "image-rs", "avif", "tiff", "webp-heic"],
)
@needs_corpus
def test_every_file_gives_a_true_copy_or_fails_by_name(name, out, subtests):
    pytest.importorskip("pillow_heif").register_heif_opener()
    folder = CORPUS / "formats" / name
    failures = dict(augment(folder, out, stats="imagenet", plain=True, skip_bad=True).failures)
    files = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    assert sorted([*failures, *(row["source"] for row in rows(out))]) == sorted(files)

    for row in rows(out):
        with subtests.test(row["source"]):
            check_copy(folder / row["source"], out / row["output"], row["shift"])
    for path, cause in failures.items():
        if not re.search("10-bit|of its 4 bands", cause) and not path.startswith("corrupt/"):
            with pytest.raises((OSError, SyntaxError)):
                read_by_pillow(folder / path)
    if name == "pngsuite":
        assert sum(row["source"].startswith("valid/") for row in rows(out)) == 162
    # `fit` reads only the first frame, and checks no PNG checksum that Pillow does not.
    assert (
        len(failures) - 1 <= fit(folder, plain=True, skip_bad=True).fitted.failed <= len(failures)
    )
