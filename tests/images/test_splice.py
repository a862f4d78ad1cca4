"""JPEG copies, checked by a strict libjpeg and by FFmpeg, which shares no code with it."""

import re
from contextlib import suppress
from io import BytesIO

import numpy as np
import pytest
import simplejpeg
from helpers import encoded, ffmpeg_frames, in_grey, paper_shift, photo, read, rms, shifted
from PIL import Image, ImageDraw, ImageFont, JpegImagePlugin

from fancypca_cli.errors import BadFile
from fancypca_cli.images.copier import make_copies
from fancypca_cli.images.formats.base import Wanted
from fancypca_cli.images.jpeg.huffman import Declined
from fancypca_cli.images.jpeg.splice import Splicer
from fancypca_cli.images.opening import EncodedImage

START_OF_SCAN = b"\xff\xda"


def copies_of(data, shifts, format=None, quality=None):
    made = make_copies(EncodedImage(data, 10**7), shifts, Wanted(format, quality))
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
def test_shifting_back_restores_the_scan_byte_for_byte(kind):
    """No bit is lost at the end of the scan, and no byte of padding is added."""
    rng, restored = np.random.default_rng(1), 0
    for _ in range(1000):
        data, shift = random_jpeg(rng, kind), rng.normal(0, 20, 3).tolist()
        try:
            chunks, taken = Splicer(data, data[:20]).splice(shift)
            chunks, _ = Splicer(b"".join(chunks), data[:20]).splice([-level for level in taken])
        except Declined:
            continue
        assert b"".join(chunks).partition(START_OF_SCAN)[2] == data.partition(START_OF_SCAN)[2]
        restored += 1
    assert restored > 500


def with_long_runs(rng, quality, rows):
    """Noise at quality 100 ends its blocks with their last coefficient, and at 92 with a code."""
    pixels = rng.integers(60, 196, (16 * rows - 3, 1203, 3), np.uint8)
    subsampling = int(rng.integers(3))
    marker_rows = 1 if subsampling == 2 else 2
    options = {"quality": quality, "subsampling": subsampling, "restart_marker_rows": marker_rows}
    return encoded(pixels, "JPEG", **options)


@pytest.mark.parametrize(("quality", "rows"), [(92, 11), (100, 2)])
def test_long_runs_between_restart_markers_are_each_spliced(quality, rows):
    rng, spliced = np.random.default_rng(0), 0
    for _ in range(12):
        data = with_long_runs(rng, quality, rows)
        assert len(re.findall(rb"\xff[\xd0-\xd7]", data)) == rows - 1
        before = stored_planes(data)
        for shift in (6 * rng.integers(-3, 4, (4, 3))).tolist():
            with suppress(Declined):
                copy, spliced = b"".join(Splicer(data, data[:20]).splice(shift)[0]), spliced + 1
                simplejpeg.decode_jpeg(copy, strict=True)
                for old, new, level in zip(before, stored_planes(copy), shift, strict=True):
                    assert np.abs(new - old - level).max() <= 1
    assert spliced > 24


def test_a_missing_run_fails():
    data = with_long_runs(np.random.default_rng(0), 92, 4)
    assert copies_of(data, [SMALL])[0][2] == "splice"
    with pytest.raises(BadFile, match="damaged"):
        copies_of(data[: data.index(b"\xff\xd1")] + data[data.index(b"\xff\xd2") :], [SMALL])


SMALL = (3.0, 3.4, 2.6)
PIXELS = photo(3, (96, 80))
ON_WHITE = np.pad(PIXELS, [(48, 48), (48, 48), (0, 0)], constant_values=255)


@pytest.mark.parametrize(
    ("pixels", "options", "shift", "route"),
    [
        (PIXELS, {"quality": 95}, SMALL, "splice"),
        (PIXELS, {"quality": 95}, (-1.0, 0.0, 9.0), "splice"),
        (PIXELS, {"quality": 75}, SMALL, "master"),
        (PIXELS, {"quality": 95, "progressive": True}, SMALL, "master"),
        (PIXELS, {"quality": 95, "restart_marker_rows": 1}, SMALL, "master"),
        (PIXELS, {"quality": 99, "keep_rgb": True}, SMALL, "master"),
        (PIXELS[..., :1], {"quality": 95}, (3.0, 3.0, 3.0), "splice"),
        (Image.fromarray(PIXELS).convert("CMYK"), {"quality": 99}, SMALL, "master"),
        (PIXELS, {"quality": 95}, (17.0, 17.0, 17.0), "splice"),
        (PIXELS, {"quality": 95}, (6.0, 2.0, 2.0), "splice"),
        (PIXELS, {"quality": 75}, (30.0, 20.0, 10.0), "splice"),
        (PIXELS, {"quality": 75}, (9.0, 8.0, 7.0), "master"),
        (ON_WHITE, {"quality": 95}, (-30.0, -20.0, -10.0), "splice"),
        (ON_WHITE, {"quality": 95}, (30.0, 20.0, 10.0), "pixels"),
        (ON_WHITE, {"quality": 75}, (30.0, 20.0, 10.0), "pixels"),
        (255 - ON_WHITE, {"quality": 95}, (-12.0, -8.0, 1.0), "pixels"),
        (PIXELS * 0 + 128, {"quality": 95, "optimize": True}, (40.0, 20.0, -30.0), "splice"),
    ],
)
def test_routes(pixels, options, shift, route):
    data = encoded(pixels, "JPEG", **options)
    [(copy, taken, taken_route)] = copies_of(data, [shift])
    assert taken_route == route
    assert np.allclose(taken, shift, atol=0.5 if route == "pixels" else 0.35) or (
        options["quality"] == 75 and rms(np.subtract(taken, shift)) <= 0.05 * rms(shift)
    )
    error = simplejpeg.decode_jpeg(copy, strict=True) - np.clip(
        read(data) + np.array(shift), 0, 255
    )
    assert rms(error) < 1.6
    assert np.abs(error.mean(axis=(0, 1))).max() < 0.9  # flat colour decodes to whole levels of Cb


@pytest.mark.parametrize("origin", ["JPEG", "PNG"])
@pytest.mark.parametrize(("colour", "level"), [((0, 0, 40), -15), ((255, 250, 225), 20)])
def test_navy_and_cream_take_a_grey_shift_in_every_channel(colour, level, origin):
    data = encoded(np.full((64, 64, 3), colour, np.uint8), origin, quality=95)
    [(copy, _, _)] = copies_of(data, [(level,) * 3], format="jpeg")
    assert np.abs(read(copy) - shifted(read(data), [level] * 3).astype(int)).max() <= 1


def test_a_master_keeps_the_tables_and_the_subsampling(tmp_path):
    (tmp_path / "a.jpg").write_bytes(data := encoded(PIXELS, "JPEG", quality=60, subsampling=1))
    (tmp_path / "b.jpg").write_bytes(copies_of(data, [SMALL])[0][0])
    with Image.open(tmp_path / "a.jpg") as old, Image.open(tmp_path / "b.jpg") as new:
        assert JpegImagePlugin.get_sampling(new) == 1
        assert new.quantization == {n: [1, *table[1:]] for n, table in old.quantization.items()}


@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("tables", [{"quality": 85}, {"qtables": [[*range(4, 68)], [9] * 64]}])
def test_shifted_pixels_keep_the_tables_and_the_subsampling(tables, subsampling):
    pale = photo(3, (256, 192)) // 4 + 190  # with no hard edge, such as ON_WHITE has
    data, shift = encoded(pale, "JPEG", subsampling=subsampling, **tables), (70, 40, 20)
    [(copy, _, route)] = copies_of(data, [shift])
    old, new = Image.open(BytesIO(data)), Image.open(BytesIO(copy))
    assert (route, JpegImagePlugin.get_sampling(new)) == ("pixels", subsampling)
    assert [t[1:] for t in new.quantization.values()] == [t[1:] for t in old.quantization.values()]
    assert rms(read(copy) - shifted(read(data), shift).astype(int)) <= 0.05 * rms(shift)
    assert len(copy) <= 1.1 * len(data)


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize(("size", "lines"), [(12, 4), (12, 40), (20, 25), (40, 3)])
def test_black_text_stays_clean(mode, size, lines):
    page = Image.new(mode, (500, 640), "white")
    text = "The quick brown fox jumps over the lazy dog. " * 2 + "\n"
    ImageDraw.Draw(page).text((9, 9), text * lines, "black", ImageFont.load_default(size))
    data = encoded(page, "JPEG", quality=75)
    shifts = [paper_shift(alpha) for alpha in np.random.default_rng(0).normal(0, 0.1, (20, 3))]
    shifts = [tuple(in_grey(s) if mode == "L" else s) for s in [*shifts, np.full(3, -30.0)]]
    for shift, (copy, _, _) in zip(shifts, copies_of(data, shifts), strict=True):
        assert rms(read(copy) - np.clip(read(data) + np.array(shift), 0, 255)) < 1


def card(rng, colours, quality):
    squares = rng.integers(0, 256, (16, 16, 3), np.uint8)
    if colours == "corners of RGB":
        squares = 255 * (squares % 2)
    elif colours == "hues":
        squares[..., 1:] = 255
        squares = np.asarray(Image.frombytes("HSV", (16, 16), squares.tobytes()).convert("RGB"))
    return encoded(squares.repeat(8, axis=0).repeat(8, axis=1), "JPEG", quality=quality)


@pytest.mark.parametrize("quality", [75, 95])
@pytest.mark.parametrize(
    ("colours", "shift"), [("corners of RGB", (60, 50, 45)), ("any", (90, 50, 10))]
)
def test_a_strong_shift_keeps_the_edges_of_a_card(colours, shift, quality):
    data = card(np.random.default_rng(0), colours, quality)
    [(copy, _, _)] = copies_of(data, [shift])
    assert rms(read(copy) - shifted(read(data), shift).astype(int)) <= 1.5


@pytest.mark.parametrize("colours", ["corners of RGB", "hues", "any"])
def test_a_card_of_saturated_squares_stays_sharp(colours):
    rng = np.random.default_rng(0)
    data = card(rng, colours, 75)
    shifts = [tuple(paper_shift(alpha)) for alpha in rng.normal(0, 0.1, (30, 3))]
    for shift, (copy, _, _) in zip(shifts, copies_of(data, shifts), strict=True):
        assert rms(read(copy) - np.clip(read(data) + np.array(shift), 0, 255)) <= 1.5


@pytest.mark.parametrize("origin", ["JPEG", "PNG"])
def test_copies_at_a_quality_are_as_good_as_that_encode_of_the_shifted_pixels(origin):
    data, shifts = encoded(ON_WHITE, origin, quality=98, subsampling=0), [SMALL, (30, 20, 10)]
    copies = copies_of(data, shifts, format="jpeg", quality=70)
    assert [route for _, _, route in copies] == ["master", "pixels"]
    for shift, (copy, _, _) in zip(shifts, copies, strict=True):
        exact = shifted(read(data), shift)
        plain = encoded(exact, "JPEG", quality=70, subsampling=0)
        assert rms(read(copy) - exact.astype(int)) < rms(read(plain) - exact.astype(int)) + 0.2
        ours, theirs = (Image.open(BytesIO(each)).quantization for each in (copy, plain))
        assert ours == {n: [3, *table[1:]] for n, table in theirs.items()}


def test_a_small_shift_decodes_nothing(monkeypatch):
    data = encoded(ON_WHITE, "JPEG", quality=95)
    monkeypatch.delattr(simplejpeg, "decode_jpeg")
    assert copies_of(data, [SMALL])[0][2] == "splice"


def test_grey_stays_grey():
    data = encoded(PIXELS[..., :1] // 2, "JPEG", quality=95)
    [(copy, _, route)] = copies_of(data, [(5.0, 2.0, 3.0)])
    [plane] = stored_planes(copy)
    assert route == "splice"
    assert np.abs(plane - stored_planes(data)[0] - 3).max() <= 1


@pytest.mark.parametrize(("quality", "deviation"), [(95, 1.5), (95, 9), (75, 9)])
def test_no_copy_depends_on_another(quality, deviation):
    data = encoded(ON_WHITE, "JPEG", quality=quality, optimize=True)
    shifts = list(map(tuple, np.random.default_rng(0).normal(0, deviation, (40, 3)).tolist()))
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
