"""16-bit photos that use only a part of their range, from `fit` to the copies."""

import io
import json

import numpy as np
import pytest
import tifffile
from helpers import (
    MANIFEST,
    as_image,
    build,
    encoded,
    members_of,
    names,
    paper_shift,
    photo,
    read,
    read_by_ffmpeg,
    regions,
    rows,
    run,
    run_augment,
    samples,
    tar_of,
    tree,
)

from fancypca_cli import FancyPCA, FancyPCAError, FilesFailed, Stats, augment, fit, preview


def deep(seed=0, white=4095, channels=3):
    return np.rint(photo(seed, channels=channels) * (white / 255)).astype(np.uint16)


def tiff(pixels, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, pixels, **options)
    return buffer.getvalue()


def deep_set(folder, white=4095, count=3, first=0):
    return build(folder, {f"{n}.tif": tiff(deep(n, white)) for n in range(first, first + count)})


def moved(pixels, shift, white):
    """The formula in plain NumPy, with `shift` in levels of 255."""
    result = (pixels + np.rint(np.array(shift) * white / 255)).clip(0, white)
    return np.where(pixels > white, pixels, result)


def check_copies(source, out, stats, white):
    for row in rows(out):
        shift = paper_shift(row["alpha"], stats.eigenvalues, stats.eigenvectors)
        expected = moved(tifffile.imread(source / row["source"]), shift, white)
        assert np.array_equal(tifffile.imread(out / row["output"]), expected)
        assert row["shift"] == pytest.approx(shift, abs=128 / white)


@pytest.mark.parametrize(
    ("peak", "level"),
    [(0, 255), (255, 255), (256, 1023), (3000, 4095), (4095, 4095), (4096, 16383), (16384, 65535)],
)
def test_the_level_is_the_smallest_that_holds_every_sample(peak, level):
    pixels = np.zeros((600, 600, 3), np.uint16)
    pixels[301, 7, 2] = peak  # which the resize would lose
    assert fit([pixels]).white == level


@pytest.mark.parametrize("white", [255, 1023, 4095, 16383, 65535])
def test_a_deep_set_behaves_as_the_8_bit_set_does(source, out, white):
    stats, plain = fit(deep_set(source, white), size=0), fit(map(photo, range(3)), size=0)
    assert (stats.white, plain.white) == (white, None)
    assert np.allclose(stats.covariance, plain.covariance, atol=0.1 / white)  # the rounding
    summary = augment(source, out, stats=stats, alpha_scale=3, copies=4)
    assert (summary.white, summary.warnings) == (white, [])
    check_copies(source, out, stats, white)


def test_grey_pngs_of_12_bits(source, out, tmp_path):
    pixels = deep(channels=1)
    build(source, {"a.png": encoded(pixels, "PNG")})
    assert "White level of the 16-bit photos: 4095" in run("fit", source, cwd=tmp_path).stderr
    assert "4095" in run("show", cwd=tmp_path).stdout
    assert "white level 4095" in run("augment", source, "-o", out, cwd=tmp_path).stderr
    [row] = rows(out)
    copy = read_by_ffmpeg((out / row["output"]).read_bytes())[..., :1]
    assert np.array_equal(copy, moved(pixels, row["shift"][0], 4095))
    assert json.loads((out / MANIFEST).read_text().splitlines()[0])["settings"]["white"] == 4095


def test_only_training_photos_and_their_data_count(source, out):
    pixels, with_alpha = deep(), np.insert(deep(1), 3, 65535, axis=2)
    pixels[:4] = 65535
    with_alpha[0, 0] = 60000, 0, 0, 0
    mask = encoded(read(regions(), "L").astype(np.uint16) * 257, "PNG")
    files = {
        "train/images/a.tif": tiff(pixels, extratags=[(42113, 2, 0, "65535", False)]),
        "train/images/b.tif": tiff(with_alpha, extrasamples=[2]),
        "train/masks/a.png": mask,
        "train/masks/b.png": mask,
        "val/images/c.tif": tiff(deep(2, 65535)),
        "val/masks/c.png": mask,
    }
    stats = fit(build(source, files))
    assert stats.white == 4095
    augment(source, out, stats=stats, alpha_scale=3)
    copy = tifffile.imread(out / "train/images/a_pca1.tif")
    assert copy[:4].min() == 65535 and copy[4:].max() <= 4095
    assert np.array_equal(
        tifffile.imread(out / "train/images/b_pca1.tif")[..., 3], with_alpha[..., 3]
    )
    assert (out / "train/masks/a_pca1.png").read_bytes() == mask


def test_every_page_of_a_stack_counts(source, out):
    build(source, {"a.tif": tiff(np.stack([deep(0, 255), deep(1, 4095)]))})
    stats = fit(source)
    assert stats.white == 4095
    augment(source, out, stats=stats)
    check_copies(source, out, stats, 4095)


@pytest.mark.parametrize("mode", ["RGB", "P"])
def test_deep_pages_after_an_8_bit_one_get_the_level_that_the_message_promises(source, out, mode):
    first = encoded(as_image(photo()).convert(mode), "TIFF")
    build(source, {"a.tif": first})
    alone = fit(source)
    tifffile.imwrite(source / "a.tif", deep(), append="force", metadata=None)
    with pytest.raises(FancyPCAError, match=r"reach only \d+.*fit again"):
        augment(source, out, stats=alone)

    fit(source).save(path := source.parent / "stats.json")
    stats = Stats.load(path)
    assert stats.white == 4095 and np.array_equal(stats.covariance, alone.covariance)
    augment(source, out, stats=stats, alpha_scale=3)
    [row] = rows(out)
    copy = tifffile.imread(out / "a_pca1.tif", key=1)
    assert np.array_equal(copy, moved(deep(), row["shift"], 4095))


def test_8_bit_photos_floats_and_stated_maxima_keep_their_own_white(source, out):
    ppm = b"P6 48 32 1023\n" + deep(2, 1023).astype(">u2").tobytes()
    given = [deep(0), photo(1), ppm, photo(3) / 255]
    stats = fit(given, size=0)
    scaled = [deep(0) / 4095, photo(1) / 255, deep(2, 1023) / 1023, photo(3) / 255]
    assert stats.white == 4095
    assert np.allclose(stats.covariance, np.cov(np.reshape(scaled, (-1, 3)).T), atol=1e-6)
    assert json.loads(fit(given[1:], white=4095).to_json())["version"] == 1

    build(source, {"a.png": encoded(photo(), "PNG"), "b.ppm": ppm})
    augment(source, out, stats=stats, alpha_scale=3)
    png, ppm = rows(out)
    assert np.array_equal(read(out / "a_pca1.png"), moved(photo(), png["shift"], 255))
    expected = moved(np.rint(deep(2, 1023) * (65535 / 1023)), ppm["shift"], 65535)
    copy = (out / "b_pca1.ppm").read_bytes()[-2 * expected.size :]
    assert np.array_equal(np.frombuffer(copy, ">u2"), expected.ravel())


def test_a_given_level_leaves_hot_pixels_alone(source, out, tmp_path):
    pixels = deep(0, 10_000)
    pixels[::8, ::8, 1] = 65535
    build(source, {"a.tif": tiff(pixels)})
    run("fit", source, "--white", 10_000, "--size", 0, cwd=tmp_path)
    stats = Stats.load(tmp_path / "stats.json")
    assert np.allclose(stats.covariance, np.cov(pixels.clip(0, 10_000).reshape(-1, 3).T / 10_000))
    run("augment", source, "-o", out, "-n", 4, "--alpha-scale", 5, cwd=tmp_path)
    check_copies(source, out, stats, 10_000)


def test_a_hot_pixel_that_weakens_the_shift_points_to_the_option(source, tmp_path):
    pixels = deep()
    pixels[0, 0, 0] = 65535
    build(source, {"a.tif": tiff(pixels)})
    assert "near 65535, fit with a lower --white" in run("fit", source, cwd=tmp_path).stderr


@pytest.mark.parametrize("white", [0, 65536, 4095.5])
def test_a_level_must_be_a_16_bit_value(white):
    with pytest.raises(FancyPCAError, match="--white"):
        fit([deep()], white=white)


def test_a_photo_above_an_inferred_level_fails_by_name(source, out, tmp_path):
    fit(deep_set(source)).save(tmp_path / "stats.json")
    build(source, {"late.tif": tiff(deep(9, 16383))})
    stderr = run("augment", source, "-o", out, cwd=tmp_path, code=1).stderr
    [line] = [line for line in stderr.splitlines() if line.startswith("failed")]
    assert "late.tif" in line and "--white" in line and len(names(out)) == 3

    again = ["augment", source, "-o", out, "--white", 16383]
    assert "--white 4095, not 16383; pass --overwrite" in run(*again, cwd=tmp_path, code=2).stderr
    run(*again, "--overwrite", cwd=tmp_path)
    check_copies(source, out, Stats.load(tmp_path / "stats.json"), 16383)


def test_a_merge_is_exact_and_takes_the_largest_level(source, tmp_path):
    deep_set(source / "ten", 1023)
    deep_set(source / "twelve", 4095, first=3)
    build(source / "eight", "a.png")
    for name in "ten", "twelve", "eight":
        fit(source / name).save(tmp_path / f"{name}.json")
    merged = run("merge", "ten.json", "eight.json", "twelve.json", "-o", "-", cwd=tmp_path).stdout
    assert merged == fit(source, plain=True).to_json()
    assert (json.loads(merged)["version"], json.loads(merged)["white"]) == (2, 4095)

    for share in 1, 2:
        fit(source, plain=True, white=2000, shard=(share, 2)).save(tmp_path / f"{share}.json")
    merged = run("merge", "1.json", "2.json", "-o", "-", cwd=tmp_path).stdout
    assert merged == fit(source, plain=True, white=2000).to_json()

    fit(source / "ten", white=500).save(tmp_path / "cut.json")
    assert "one --white" in run("merge", "cut.json", "twelve.json", cwd=tmp_path, code=2).stderr


@pytest.mark.parametrize("stats", ["imagenet", "per-image"])
@pytest.mark.parametrize("packed", [False, True])
def test_statistics_without_a_level_stop_for_a_low_range(source, out, stats, packed):
    if packed:
        members = samples(range(3), png=None, tif=lambda n: tiff(deep(n)))
        build(source, {"train.tar": tar_of(members)})
    else:
        build(deep_set(source), "a.jpg")
    for more in [], ["--dry-run"]:
        stderr = run_augment(source, out, "-s", stats, *more, code=2).stderr
        assert "fit again, or pass --white, such as 4095" in stderr and not out.exists()

    run_augment(source, out, "-s", stats, "--white", 4095, "--alpha-scale", 2, "-n", 3)
    files = members_of(out / "train_pca1.tar") if packed else tree(out)
    copies = [tifffile.imread(io.BytesIO(data)) for n, data in files.items() if n.endswith("tif")]
    assert copies and np.max(copies) <= 4095


def test_statistics_without_a_level_mean_65535_for_a_set_that_uses_it(source, out):
    augment(deep_set(source, 65535), out, stats="imagenet")
    augment(deep_set(source, 1023, count=1, first=3), out, stats="imagenet")  # one is dark
    augment(source, out, stats="imagenet", white=65535)
    check_copies(source, out, Stats.imagenet(), 65535)


def test_a_low_range_photo_that_the_sample_misses_fails_by_name(source, out):
    build(source, {f"{n:02}.png": encoded(photo(n), "PNG") for n in range(70)})
    build(source, {"99.tif": tiff(deep())})
    with pytest.raises(FilesFailed, match=r"99\.tif.*--white"):
        augment(source, out, stats="imagenet")


@pytest.mark.parametrize("format", ["jpeg", "webp"])
def test_8_bit_formats_take_the_level_for_255(source, out, format):
    augment(deep_set(source, count=1), out, stats=fit(source), format=format)
    [row] = rows(out)
    assert np.abs(read(out / row["output"]) - moved(photo(), row["shift"], 255)).mean() < 2


@pytest.mark.parametrize("options", [{"white": 4095}, {}])
def test_a_preview_shows_a_deep_set_as_the_8_bit_one(source, options):
    build(source, {"deep/a.tif": tiff(deep()), "plain/a.tif": tiff(photo())})
    shown = preview(source / "deep", stats="imagenet", **options)
    assert shown == preview(source / "plain", stats="imagenet")
    assert shown != preview(source / "deep", stats="imagenet", white=16383)


SHIFT = (60.0, -40.0, 10.0)


def test_the_sample_reaches_the_end_of_a_set(source, out):
    dark = {f"a{n}.tif": tiff(deep(n, 255)) for n in range(40)}
    build(source, dark, {f"b{n}.tif": tiff(deep(n)) for n in range(20)})
    with pytest.raises(FancyPCAError, match="such as 4095"):
        augment(source, out, stats="imagenet")


def test_x_rays_that_count_down_from_white(source, out):
    pixels = deep(channels=1)[..., 0]
    stats = fit(build(source, {"a.tif": tiff(pixels, photometric="miniswhite")}))
    augment(source, out, stats=stats, alpha_scale=3)
    [row] = rows(out)
    shift = paper_shift(row["alpha"], stats.eigenvalues, stats.eigenvectors)
    with tifffile.TiffFile(out / row["output"]) as copy:
        assert (stats.white, copy.pages[0].photometric.name) == (4095, "MINISWHITE")
        assert np.array_equal(copy.asarray(), moved(pixels, -np.mean(shift), 4095))


def test_the_plain_transform_follows_the_level():
    stats = fit([deep()])
    assert np.array_equal(FancyPCA(stats).apply(deep(), SHIFT), moved(deep(), SHIFT, 4095))
    assert np.array_equal(FancyPCA(stats).apply(photo(), SHIFT), moved(photo(), SHIFT, 255))
    with pytest.raises(ValueError, match="before ToDtype"):
        FancyPCA(stats)(deep() / 65535)
    floats = FancyPCA(stats, white=1).apply(photo() / 255, SHIFT)
    assert np.allclose(255 * floats, moved(photo(), SHIFT, 255))
    assert np.allclose(stats.project(deep()), stats.project(deep() / 4095))
    with pytest.raises(ValueError, match="white="):
        FancyPCA(stats)(deep(0, 16383))


def test_the_plain_transform_takes_a_level():
    transform = FancyPCA("imagenet", white=3000)
    assert np.array_equal(transform.apply(deep(), SHIFT), moved(deep(), SHIFT, 3000))
    assert np.array_equal(transform.apply(photo(), SHIFT), moved(photo(), SHIFT, 255))
    floats = FancyPCA("imagenet", white=255).apply(np.float32(photo()), SHIFT)
    assert floats.dtype == np.float32 and np.allclose(floats, moved(photo(), SHIFT, 255))
