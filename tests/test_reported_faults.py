"""Faults that users of other tools have reported, each as a small input."""

import json
import tracemalloc

import numpy as np
import pytest
from helpers import (
    EIGENVALUES,
    EIGENVECTORS,
    build,
    encoded,
    mask,
    names,
    photo,
    read,
    read_by_ffmpeg,
    rows,
    run,
    run_augment,
    save,
    tree,
)
from PIL import Image

from fancypca_cli import augment, fit

RAMP = np.tile(np.arange(256, dtype=np.uint8), (256, 1))


def shifts_on_its_own_statistics(source, out):
    augment(source, out, stats=fit(source), copies=30, alpha_scale=1)
    return np.array([row["shift"] for row in rows(out)])


def test_shifts_are_parallel_to_a_line_of_colours(source, out):
    save(source / "a.png", (RAMP[..., None] % 51 * [4, 2, 1]).astype(np.uint8))
    shifts = shifts_on_its_own_statistics(source, out)
    assert np.abs(shifts).max() > 10
    assert np.abs(shifts - shifts[:, :1] * [1, 0.5, 0.25]).max() <= 0.75


def test_half_black_and_half_white(source):
    save(source / "a.png", RAMP // 128 * 255)
    assert fit(source).eigenvalues == pytest.approx([0.75, 0, 0], abs=2e-5)


def test_a_flat_set_is_pointed_out_with_a_scale_that_works(source, out, tmp_path):
    save(source / "a.png", RAMP // 16 + 120)
    fitted = run("fit", source, cwd=tmp_path).stderr
    assert "barely differ" in run("augment", source, "-o", out, cwd=tmp_path).stderr
    scale = float(fitted.split("--alpha-scale ")[1].split()[0])
    summary = augment(source, out, stats=fit(source), alpha_scale=scale, overwrite=True)
    assert (summary.typical_shift, summary.warnings) == (pytest.approx(3.2, abs=0.15), [])


def test_draws_are_independent_and_normal(source, out):
    save(source / "a.png", np.full((2, 2), 128, np.uint8))
    augment(source, out, stats="imagenet", copies=2000)
    alphas = np.array([row["alpha"] for row in rows(out)])
    assert np.abs(alphas.mean(axis=0)).max() < 0.008
    assert np.allclose(alphas.std(axis=0), 0.1, atol=0.006)
    assert np.allclose(np.corrcoef(alphas.T), np.eye(3), atol=0.08)


def test_a_strong_shift_clips_and_never_wraps(source, out):
    save(source / "a.png", RAMP)
    run_augment(source, out, "--alpha-scale", 3, "-n", 10)
    for name in names(out):
        assert np.diff(read(out / name).astype(int), axis=1).min() >= 0


def test_only_red_moves_if_only_red_varies(source, out):
    save(source / "a.png", np.dstack([RAMP, RAMP * 0 + 90, RAMP * 0 + 160]))
    assert shifts_on_its_own_statistics(source, out).any(axis=0).tolist() == [True, False, False]


def test_one_solid_colour(source, out):
    solid = encoded(np.full((4, 4, 3), (255, 51, 102), np.uint8), "PNG")
    stats = fit(build(source, {f"{n}.png": solid for n in range(600)}))
    assert stats.mean.tolist() == [1, 0.2, 0.4]
    assert not stats.covariance.any()
    assert "NaN" not in stats.to_json()
    assert "do not vary" in augment(source / "0.png", out, stats=stats).warnings[0]


def test_no_image_is_kept_in_memory(tmp_path):
    """Allocations are counted exactly. Only the list of names may grow: about 100 bytes each."""
    data, peaks = encoded(photo(size=(32, 32)), "PNG"), []
    for count in 200, 200, 5000:
        source = build(tmp_path / str(count), {f"{n}.png": data for n in range(count)})
        tracemalloc.start()
        fit(source, size=32, workers=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 4800 * 300 < 4800 * 32 * 32


def test_grey_and_colour_together(source, out):
    save(build(source, "colour.jpg") / "grey.jpg", photo(channels=1))
    assert fit(source).fitted.images == augment(source, out, stats="imagenet").copies == 2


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


def test_exif_orientation(source, out):
    (tags := Image.Exif())[274] = 6
    save(source / "a.jpg", photo(), exif=tags)
    run_augment(source, out)
    with Image.open(out / "a_pca1.jpg") as copy:
        assert (copy.size, copy.getexif()[274]) == ((48, 32), 6)


def test_half_a_jpeg_among_good_ones(photos, out):
    data = encoded(photo(size=(200, 200)), "JPEG", quality=95)
    build(photos, {"half.jpg": data[: len(data) // 2]})
    [failure] = json.loads(run_augment(photos, out, "--json", code=1).stdout)["failures"]
    assert (failure["path"], "truncated" in failure["cause"]) == ("half.jpg", True)
    assert len(names(out)) == 4


def test_a_resource_fork_is_passed_over(source, out):
    run_augment(build(source, "cat.jpg", {"._cat.jpg": "junk"}), out)
    assert names(out) == {"cat_pca1.jpg"}


def test_one_worker_against_four(photos, tmp_path):
    for workers in "14":
        run_augment(photos, tmp_path / workers, "-n", 3, "-j", workers)
        run("fit", photos, "-o", tmp_path / workers / "stats.json", "-j", workers)
    assert tree(tmp_path / "1") == tree(tmp_path / "4")


def test_sources_with_one_stem(source, out):
    build(source, "a.jpg", "a.png", "sub/a.jpg")
    assert "a.jpg and a.png" in run_augment(source, out, "--format", "png", code=2).stderr
    assert not out.exists()
    run_augment(source, out, "-n", 2)
    assert len(names(out)) == 6


def test_a_mask_keeps_its_bytes(source, out):
    run_augment(build(source, "images/a.jpg", {"masks/a.png": mask()}), out, "-n", 2)
    assert tree(out / "masks") == {"a_pca1.png": mask(), "a_pca2.png": mask()}


def test_a_label_per_copy(source, out):
    run_augment(build(source, "a.jpg", {"a.txt": "0 .5 .5 .1 .1"}), out, "-n", 2)
    assert [(out / f"a_pca{n}.txt").read_text() for n in (1, 2)] == ["0 .5 .5 .1 .1"] * 2


def test_the_numbers_in_bgr():
    exec(run("show", "imagenet", "--as", "numpy", "--bgr").stdout, printed := {})
    assert np.array_equal(printed["eigenvectors"], EIGENVECTORS[::-1])
    assert np.array_equal(printed["eigenvalues"], EIGENVALUES)
    assert printed["mean"].tolist() == [0.406, 0.456, 0.485]
    assert np.allclose(printed["shift"], (EIGENVECTORS @ (printed["alpha"] * EIGENVALUES))[::-1])
