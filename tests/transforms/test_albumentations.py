import json

import numpy as np
import pytest
from helpers import paper_shift, photo, shifted

from fancypca_cli import Stats, fit

pytestmark = pytest.mark.slow

A = pytest.importorskip("albumentations")
FancyPCA = pytest.importorskip("fancypca_cli.albumentations").FancyPCA


def pipeline(stats="imagenet", seed=1, targets=None, **options):
    steps = [FancyPCA(stats, 0.8, **options)]
    return A.Compose(steps, seed=seed, additional_targets=targets, strict=True)


def test_the_seed_gives_the_formula_and_masks_pass_through():
    first, mask = pipeline(), np.ones((32, 48), np.uint8)
    alphas = np.random.default_rng(1).normal(0, 0.8, (3, 3))
    for alpha in alphas:
        result = first(image=photo(), mask=mask)
        assert np.array_equal(result["image"], shifted(photo(), paper_shift(alpha)))
        assert np.array_equal(result["mask"], mask)


def test_all_images_of_a_sample_share_a_draw():
    result = pipeline(targets={"right": "image"})(image=photo(), right=photo())
    assert np.array_equal(result["image"], result["right"])
    assert not np.array_equal(result["image"], photo())
    clip = pipeline()(images=np.stack([photo()] * 2))["images"]
    assert np.array_equal(clip, [result["image"]] * 2)


def test_bgr():
    result = pipeline(bgr=True)(image=photo()[..., ::-1])["image"]
    assert np.array_equal(result[..., ::-1], pipeline()(image=photo())["image"])


@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 1), (8, 8, 4)])
def test_images_keep_their_shape(shape):
    result = pipeline()(image=np.full(shape, 0.5, np.float32))["image"]
    assert (result.shape, result.dtype) == (shape, np.float32)
    assert result.flat[0] != 0.5


def test_p():
    rarely = pipeline(p=0.3)
    moved = [rarely(image=np.full((1, 1, 3), 0.5))["image"].max() != 0.5 for _ in range(1000)]
    assert abs(np.mean(moved) - 0.3) < 0.05


def test_replay():
    first = A.ReplayCompose([FancyPCA("imagenet", 0.8, bgr=True)])(image=photo())
    again = A.ReplayCompose.replay(json.loads(json.dumps(first["replay"])), image=photo())
    assert np.array_equal(again["image"], first["image"])
    assert not np.array_equal(again["image"], photo())


def test_a_saved_pipeline_needs_no_stats_file(photos, tmp_path):
    fit(photos).save(path := tmp_path / "stats.json")
    saved = pipeline(path, method="pca-sqrt", bgr=True, p=0.99)
    text = json.dumps(A.to_dict(saved))
    path.unlink()
    loaded = A.from_dict(json.loads(text))
    loaded.set_random_seed(1)
    assert (
        A.to_dict(loaded)["transform"]["transforms"] == A.to_dict(saved)["transform"]["transforms"]
    )
    assert np.array_equal(loaded(image=photo())["image"], saved(image=photo())["image"])
    assert type(A.from_dict(A.to_dict(A.FancyPCA()))) is A.FancyPCA


@pytest.mark.parametrize(
    ("dtype", "given", "white"),
    [("uint16", None, 4095), ("uint16", 3000, 3000), ("float32", 255, 255)],
)
def test_a_saved_pipeline_keeps_its_white(dtype, given, white):
    stats = Stats(**Stats.imagenet().axes(), white=4095)
    loaded = A.from_dict(json.loads(json.dumps(A.to_dict(pipeline(stats, white=given)))))
    loaded.set_random_seed(1)
    pixels = photo().astype(dtype) * (16 if dtype == "uint16" else 1)
    shift = paper_shift(np.random.default_rng(1).normal(0, 0.8, 3))
    expected = np.where(pixels > white, pixels, (pixels + shift * white / 255).clip(0, white))
    assert np.abs(loaded(image=pixels)["image"] - expected).max() <= 0.5
