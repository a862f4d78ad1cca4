"""JPEG copies, checked by a strict libjpeg and by FFmpeg, which shares no code with it."""

import numpy as np
import pytest
import simplejpeg
from helpers import encoded, ffmpeg_frames, photo, read, rms
from PIL import Image, JpegImagePlugin

from fancypca_cli.errors import BadFile
from fancypca_cli.images.copier import make_copies
from fancypca_cli.images.formats.base import Wanted
from fancypca_cli.images.jpeg.huffman import Declined
from fancypca_cli.images.jpeg.splice import Splicer
from fancypca_cli.images.opening import EncodedImage


def copies_of(data, shifts, grey=False):
    made = make_copies(EncodedImage(data, 10**7), shifts, Wanted(None, None, grey))
    return [(b"".join(copy.chunks), copy.shift, copy.route) for copy in made]


def stored_planes(data):
    """Y, Cb and Cr, before any upsampling or conversion."""
    [frame] = ffmpeg_frames(data, "mjpeg")
    lines = [np.frombuffer(p, np.uint8).reshape(-1, p.line_size) for p in frame.planes]
    return [a[: p.height, : p.width].astype(int) for a, p in zip(lines, frame.planes, strict=True)]


def random_jpeg(rng, kind):
    width, height = map(int, rng.integers(17, 90, 2))
    noise = rng.integers(40, 216, (height, width, 3), np.uint8)
    pixels = noise if kind == "noise" else photo(rng.integers(99), (width, height)) // 2 + 64
    if kind in ("flat", "noisy corner"):
        pixels[:] = pixels[0, 0]
    if kind == "noisy corner":  # a sparse scan whose last block is full
        pixels[-16:, -16:] = noise[-16:, -16:]
    return encoded(
        pixels[..., :1] if rng.random() < 0.15 else pixels,
        "JPEG",
        quality=int(rng.integers(91, 101)),
        subsampling=int(rng.integers(3)),
        optimize=bool(rng.integers(2)),
    )


@pytest.mark.parametrize("kind", ["photo", "flat", "noise", "noisy corner"])
def test_a_splice_moves_every_stored_value_by_the_shift(kind):
    rng, spliced = np.random.default_rng(len(kind)), 0
    for _ in range(150):
        data = random_jpeg(rng, kind)
        before = stored_planes(data)
        for _ in range(6):
            # Multiples of 6 levels are whole steps of every quantiser, and need no rounding.
            shift = tuple((6.0 * rng.integers(-2, 3, 3)).tolist())
            try:
                chunks, taken = Splicer(data, data[:20]).splice(shift)
            except Declined:
                continue
            copy, spliced = b"".join(chunks), spliced + 1
            simplejpeg.decode_jpeg(copy, strict=True)
            for old, new, level, wanted in zip(
                before, stored_planes(copy), taken, shift, strict=False
            ):
                assert level == wanted
                assert np.abs(new - old - level).max() <= 1
                assert abs((new - old).mean() - level) < 0.2
    assert spliced > 400


@pytest.mark.parametrize("kind", ["photo", "noise", "noisy corner"])
def test_shifting_back_restores_the_file_byte_for_byte(kind):
    """No bit is lost at the end of the scan, and no byte of padding is added."""
    rng, restored = np.random.default_rng(1), 0
    for _ in range(1000):
        data, shift = random_jpeg(rng, kind), rng.normal(0, 20, 3).tolist()
        try:
            chunks, taken = Splicer(data, data[:20]).splice(shift)
            chunks, _ = Splicer(b"".join(chunks), data[:20]).splice([-level for level in taken])
        except Declined:
            continue
        assert b"".join(chunks) == data
        restored += 1
    assert restored > 500


SMALL = (3.0, 3.4, 2.6)
PIXELS = photo(3, (96, 80))


@pytest.mark.parametrize(
    ("pixels", "options", "shift", "route"),
    [
        (PIXELS, {"quality": 95}, SMALL, "splice"),
        (PIXELS, {"quality": 95}, (-1.0, 0.0, 9.0), "splice"),
        (PIXELS, {"quality": 75}, SMALL, "master"),
        (PIXELS, {"quality": 95, "progressive": True}, SMALL, "master"),
        (PIXELS, {"quality": 95, "restart_marker_rows": 1}, SMALL, "master"),
        (PIXELS, {"quality": 99, "keep_rgb": True}, SMALL, "master"),
        (PIXELS[..., :1], {"quality": 95}, SMALL, "master"),
        (Image.fromarray(PIXELS).convert("CMYK"), {"quality": 99}, SMALL, "master"),
        (PIXELS, {"quality": 95}, (17.0, 17.0, 17.0), "pixels"),
        (PIXELS, {"quality": 95}, (6.0, 2.0, 2.0), "pixels"),
    ],
)
def test_routes(pixels, options, shift, route):
    data = encoded(pixels, "JPEG", **options)
    [(copy, taken, taken_route)] = copies_of(data, [shift])
    assert taken_route == route
    assert np.allclose(taken, shift, atol=0.5 if route == "pixels" else 0.35)
    error = simplejpeg.decode_jpeg(copy, strict=True) - np.clip(
        read(data) + np.array(shift), 0, 255
    )
    assert rms(error) < 1.6
    assert np.abs(error.mean(axis=(0, 1))).max() < 0.9  # flat colour decodes to whole levels of Cb


def test_a_master_keeps_the_tables_and_the_subsampling(tmp_path):
    (tmp_path / "a.jpg").write_bytes(data := encoded(PIXELS, "JPEG", quality=60, subsampling=1))
    (tmp_path / "b.jpg").write_bytes(copies_of(data, [SMALL])[0][0])
    with Image.open(tmp_path / "a.jpg") as old, Image.open(tmp_path / "b.jpg") as new:
        assert JpegImagePlugin.get_sampling(new) == 1
        assert new.quantization == {n: [1, *table[1:]] for n, table in old.quantization.items()}


def test_grey_stays_grey_under_a_grey_shift():
    data = encoded(PIXELS[..., :1] // 2, "JPEG", quality=95)
    [(copy, _, route)] = copies_of(data, [(3.0, 3.0, 3.0)], grey=True)
    [plane] = stored_planes(copy)
    assert route == "splice"
    assert np.abs(plane - stored_planes(data)[0] - 3).max() <= 1


def test_no_copy_depends_on_another():
    data = encoded(PIXELS, "JPEG", quality=95, optimize=True)
    shifts = [tuple(row) for row in np.random.default_rng(0).normal(0, 1.5, (40, 3)).tolist()]
    assert copies_of(data, shifts) == [copies_of(data, [shift])[0] for shift in shifts]


@pytest.mark.parametrize("options", [{"quality": 95}, {"quality": 70}, {"progressive": True}])
def test_a_cut_off_file_always_fails(options):
    data = encoded(PIXELS, "JPEG", **options)
    for length in range(0, len(data) - 20, 13):
        with pytest.raises(BadFile):
            copies_of(data[:length], [SMALL])


@pytest.mark.parametrize("seed", range(4))
def test_a_mutated_file_fails_cleanly_or_gives_a_readable_copy(seed):
    rng, outcomes = np.random.default_rng(seed), set()
    data = encoded(PIXELS, "JPEG", quality=95, optimize=bool(seed % 2))
    for _ in range(500):
        mutated = bytearray(data)
        for position in rng.integers(
            2, 700 if rng.random() < 0.8 else len(data), rng.integers(1, 4)
        ):
            mutated[position] = rng.choice([0, 1, 255, rng.integers(256)])
        try:
            [(copy, _, route)] = copies_of(bytes(mutated), [SMALL])
        except BadFile:
            route = "failed"
        else:
            assert read(copy).shape == read(bytes(mutated)).shape
        outcomes.add(route)
    assert {"failed", "splice"} <= outcomes
