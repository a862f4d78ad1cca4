import json
import tracemalloc

import numpy as np
import pytest
import tifffile
from demo_photos import copy_to
from helpers import (
    CORPUS,
    RAMP,
    build,
    encoded,
    needs_corpus,
    photo,
    read,
    run,
    save,
)
from measures import fit_errors, reference_recipe
from PIL import Image
from skimage.transform import resize

from fancypca_cli import FancyPCAError, FilesFailed, augment, fit


def check_against_the_reference_recipe(folder, tolerance):
    error, degrees = fit_errors(fit(folder), *reference_recipe(folder))
    assert error <= tolerance
    assert degrees <= 1


def test_demo_photos_agree_with_the_reference(source):
    check_against_the_reference_recipe(copy_to(source), 0.02)


@needs_corpus
@pytest.mark.parametrize(
    "name", ["imagenet", "products", "camera", "kodak", "cifar", "datasets/voc-boxes/JPEGImages"]
)
def test_real_sets_agree_with_the_reference(name):
    check_against_the_reference_recipe(CORPUS / name, 0.04 if name == "camera" else 0.02)


@pytest.mark.parametrize(("size", "shape"), [(256, (256, 256)), (20, (20, 20)), (0, (301, 7))])
def test_images_at_the_size_agree_with_numpy(source, size, shape):
    files = [save(source / name, photo(n, shape)) for n, name in enumerate(["a.png", "b.jpg"])]
    pixels = np.concatenate([read(path).reshape(-1, 3) for path in files]) / 255
    document = json.loads(run("fit", source, "--size", size, "-o", "-").stdout)
    assert np.allclose(document["covariance"], np.cov(pixels.T), atol=1e-12, rtol=0)
    assert np.allclose(document["mean"], pixels.mean(axis=0), atol=1e-12, rtol=0)
    assert np.allclose(document["std"], pixels.std(axis=0, ddof=1), atol=1e-12, rtol=0)
    assert (document["images"], document["pixels"], document["size"]) == (2, len(pixels), size)


@pytest.mark.parametrize(
    ("shape", "size", "error"), [((32, 32), 256, 1e-9), ((1, 7), 256, 1e-3), ((90, 50), 100, 1e-3)]
)
def test_a_small_image_counts_as_its_enlargement_does(shape, size, error):
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    large = resize(pixels, (size, size), order=1, mode="edge").reshape(-1, 3)
    stats = fit([Image.fromarray(pixels)], size=size)
    assert np.abs(stats.covariance - np.cov(large.T)).max() < error * stats.eigenvalues[0]
    assert np.abs(stats.mean - large.mean(axis=0)).max() < error


def test_the_sums_of_a_small_white_image_are_exact_at_the_largest_size():
    stats = fit([Image.new("RGB", (3, 5), "white")], size=8192)
    assert stats.fitted.moments.scaled.products == (8192**2 * 65535**2,) * 6
    assert not stats.eigenvalues.any()


def test_16_bit_colour_counts_in_full(source):
    source.mkdir()
    pixels = np.random.default_rng(0).integers(0, 200, (16, 16, 3), np.uint16)
    tifffile.imwrite(source / "dark.tif", pixels)
    expected = np.cov(pixels.reshape(-1, 3).T / 65535)
    assert np.allclose(fit(source, size=16, white=65535).covariance, expected, rtol=1e-12, atol=0)


@pytest.mark.parametrize("size", [0, 7, 256])
def test_transparent_pixels_do_not_count(source, size):
    pixels = np.full((40, 40, 4), (10, 20, 30, 1), np.uint8)
    pixels[:, 20:] = 255, 0, 255, 0
    save(source / "a.png", pixels)
    assert np.allclose(fit(source, size=size).mean * 255, [10, 20, 30])


def test_nothing_visible_is_an_error(source):
    save(source / "a.png", np.zeros((4, 4, 4), np.uint8))
    with pytest.raises(FancyPCAError, match="transparent"):
        fit(source)


def test_sample_is_seeded(source):
    build(source, *(f"{n}.png" for n in range(12)))
    first, again, other = (fit(source, sample=3, seed=seed) for seed in (0, 0, 1))
    assert first.fitted.images == 3
    assert first.to_json() == again.to_json() != other.to_json()
    assert fit(source, sample=99).to_json() == fit(source).to_json()


def test_a_bad_file_is_named_and_the_rest_are_fitted(photos, tmp_path):
    build(photos, {"cat/bad.jpg": "<html>"})
    done = run("fit", photos, code=1, cwd=tmp_path)
    assert "failed: cat/bad.jpg: not an image: it holds HTML" in done.stderr
    document = json.loads((tmp_path / "stats.json").read_text())
    assert (document["images"], document["failed"]) == (4, 1)
    run("fit", photos, "--skip-bad", cwd=tmp_path)

    with pytest.raises(FilesFailed, match=r"cat/bad\.jpg") as caught:
        fit(photos)
    assert caught.value.result.to_json() == fit(photos, skip_bad=True).to_json()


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
