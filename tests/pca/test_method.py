"""The arithmetic, against the formula in plain NumPy."""

import numpy as np
import pytest
from helpers import (
    EIGENVALUES,
    EIGENVECTORS,
    RAMP,
    names,
    paper_shift,
    photo,
    read,
    rows,
    run_augment,
    save,
    shifted,
)

from fancypca_cli import Stats, augment, fit
from fancypca_cli.pca.draws import digest, draw_alpha
from fancypca_cli.pca.moments import Moments
from fancypca_cli.pca.shift import Basis, add_shift
from fancypca_cli.pca.stats import principal_axes

ALPHA = (0.11, -0.03, 0.08)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("count", [1, 255, 257, 70_001])
def test_sums_are_exact(dtype, count):
    white = np.iinfo(dtype).max
    planes = np.random.default_rng(count).integers(white - 3, white, (3, count), dtype, True)
    exact = planes.astype(object) * (65535 // white)
    moments = Moments.of(planes).scaled
    assert moments.pixels == count
    assert list(moments.channels) == exact.sum(axis=1).tolist()
    assert list(moments.products) == (exact @ exact.T)[np.triu_indices(3)].tolist()


def test_sums_outgrow_int64():
    total = Moments.of(np.array([[0, 255]] * 3, np.uint8))
    for _ in range(50):
        total += total
    assert total.scaled.products[0] > 2**63
    assert np.allclose(total.covariance(65535), 0.25, atol=1e-12, rtol=0)


def test_published_eigenvalues_come_back_from_their_covariance():
    """Those of fb.resnet.torch, whose four decimals limit the agreement."""
    covariance = EIGENVECTORS @ np.diag(EIGENVALUES) @ EIGENVECTORS.T
    values, vectors = principal_axes(covariance)
    assert np.allclose(values, [0.2175, 0.0188, 0.0045], atol=5e-5, rtol=0)
    assert np.allclose(vectors, EIGENVECTORS * [-1, 1, -1], atol=1e-4, rtol=0)


def test_the_axes_give_the_covariance_again():
    covariance = np.array(
        [
            [0.06814677, 0.06196288, 0.05043152],
            [0.06196288, 0.06608583, 0.06171048],
            [0.05043152, 0.06171048, 0.07004448],
        ]
    )
    values, vectors = principal_axes(covariance)
    assert np.allclose(vectors @ np.diag(values) @ vectors.T, covariance, atol=1e-15, rtol=0)
    assert values[0] > values[1] > values[2]
    assert values.sum() == pytest.approx(0.20427708, abs=1e-12)
    assert (vectors.max(axis=0) == np.abs(vectors).max(axis=0)).all()


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("pca", paper_shift(ALPHA)),
        ("pca-sqrt", 255 * EIGENVECTORS @ (ALPHA * np.sqrt(EIGENVALUES))),
        ("channel", 255 * np.array(ALPHA) * np.sqrt((EIGENVALUES**2).sum() / 3)),
    ],
)
def test_methods(method, expected):
    assert np.allclose(Basis(Stats.imagenet(), method).shift(ALPHA), expected, atol=1e-12, rtol=0)


def test_typical_shift_is_the_root_mean_square():
    alphas = np.random.default_rng(0).normal(0, 0.1, (20_000, 3))
    measured = np.sqrt(np.mean([paper_shift(alpha) ** 2 for alpha in alphas]))
    for method in "pca", "channel":
        assert Basis(Stats.imagenet(), method).typical_shift(0.1) == pytest.approx(measured, 0.02)


def test_draws_never_change():
    from_hashlib_and_scipy = (0.03400181965157325, -0.007063459090257482, 0.031803347455246066)
    assert draw_alpha(digest(0, "a/cat.jpg", 1), 0.1) == pytest.approx(
        from_hashlib_and_scipy, abs=1e-15
    )


def test_draws_ignore_the_unicode_form():
    assert (
        digest(0, "caf\u00e9.jpg", 1) == digest(0, "cafe\u0301.jpg", 1) != digest(0, "cafe.jpg", 1)
    )


def test_extreme_entropy_gives_finite_draws():
    assert np.isfinite([draw_alpha(bytes([byte]) * 24, 1) for byte in (0, 255)]).all()


def test_shift_at_the_limits():
    pixels = np.array([[[0, 0, 0, 7], [254, 3, 128, 0]]], np.uint8)
    assert add_shift(pixels, (2.4, -3.6, 900)).tolist() == [[[2, 0, 255, 7], [255, 0, 255, 0]]]
    deep = np.array([[[65535], [1000]]], np.uint16)
    assert add_shift(deep, (0.5, 0.5, 0.5)).ravel().tolist() == [65535, 1128]


@pytest.mark.parametrize("seed", range(10))
def test_shift_of_any_layout(seed):
    rng = np.random.default_rng(seed)
    dtype = [np.uint8, np.uint16][seed % 2]
    shape = *rng.integers(1, 700, 2), rng.integers(3, 5)
    pixels = rng.integers(0, np.iinfo(dtype).max, shape, dtype, True)[::-1, ::2]
    shift = rng.normal(0, 100, 3)
    assert np.array_equal(add_shift(pixels, shift.tolist()), shifted(pixels, shift))


def test_projection_is_centred_and_uncorrelated():
    pixels = photo(size=(64, 64))
    stats = Stats.of(Moments.of(pixels.reshape(-1, 3).T))
    projected = stats.project(pixels).reshape(-1, 3)
    assert np.allclose(projected.mean(axis=0), 0, atol=1e-12, rtol=0)
    assert np.allclose(np.cov(projected.T), np.diag(stats.eigenvalues), atol=1e-12, rtol=0)
    assert np.allclose(
        stats.project(pixels / 255), stats.project(pixels * np.uint16(257)), atol=1e-12, rtol=0
    )
    with pytest.raises(ValueError, match=r"\(3, 64, 64\)"):
        stats.project(pixels.transpose(2, 0, 1))


def shifts_on_its_own_statistics(source, out):
    augment(source, out, stats=fit(source), copies=30, alpha_scale=1)
    return np.array([row["shift"] for row in rows(out)])


def test_shifts_are_parallel_to_a_line_of_colours(source, out):
    save(source / "a.png", (RAMP[..., None] % 51 * [4, 2, 1]).astype(np.uint8))
    shifts = shifts_on_its_own_statistics(source, out)
    assert np.abs(shifts).max() > 10
    assert np.abs(shifts - shifts[:, :1] * [1, 0.5, 0.25]).max() <= 0.75


def test_only_red_moves_if_only_red_varies(source, out):
    save(source / "a.png", np.dstack([RAMP, RAMP * 0 + 90, RAMP * 0 + 160]))
    assert shifts_on_its_own_statistics(source, out).any(axis=0).tolist() == [True, False, False]


def test_draws_are_independent_and_normal(source, out):
    save(source / "a.png", np.full((2, 2), 128, np.uint8))
    augment(source, out, stats="imagenet", copies=2000)
    alphas = np.array([row["alpha"] for row in rows(out)])
    assert np.abs(alphas.mean(axis=0)).max() < 0.008
    assert np.allclose(alphas.std(axis=0), 0.1, atol=0.006, rtol=0)
    assert np.allclose(np.corrcoef(alphas.T), np.eye(3), atol=0.08, rtol=0)


def test_a_strong_shift_clips_and_never_wraps(source, out):
    save(source / "a.png", RAMP)
    run_augment(source, out, "--alpha-scale", 3, "-n", 10)
    for name in names(out):
        assert np.diff(read(out / name).astype(int), axis=1).min() >= 0


def test_pca_broad_gives_each_axis_a_floor(photos, out):
    augment(photos, out, stats="imagenet", method="pca-broad", alpha_scale=0.6, format="png")
    for row in rows(out):
        expected = paper_shift(row["alpha"], np.sqrt(EIGENVALUES + 0.01))
        assert row["shift"] == expected.round().tolist()


def test_pca_broad_never_tints_grey_photos_that_are_stored_as_rgb(source, out):
    save(source / "a.png", photo(channels=1).repeat(3, axis=2))
    stats = fit(source)
    augment(source, out, stats=stats, method="pca-broad", alpha_scale=0.6, copies=4)
    for row in rows(out):
        assert not np.ptp(read(out / row["output"]), axis=2).any()
        level = 255 * row["alpha"][0] * np.sqrt((stats.eigenvalues[0] + 0.01) / 3)
        assert row["shift"] == [round(level)] * 3
