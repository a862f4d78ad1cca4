import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from helpers import as_image, build, paper_shift, photo, read, rows, save, shifted
from PIL import Image

from fancypca_cli import FancyPCA, Stats, augment, fit
from fancypca_cli.pca.draws import digest, draw_alpha

TRANSFORM = FancyPCA(Stats.imagenet(), alpha_scale=0.5, seed=3)
KEY = (2, 7)
SHIFT = paper_shift(draw_alpha(digest(3, *KEY), 0.5))


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
def test_arrays_follow_the_formula_and_the_input_is_untouched(dtype, channels):
    pixels = photo(channels=channels)
    if np.issubdtype(dtype, np.floating):
        pixels = (pixels / 255).astype(dtype)
        expected = np.clip(pixels + np.append(SHIFT / 255, 0)[:channels], 0, 1)
    else:
        pixels = pixels.astype(dtype) * (np.iinfo(dtype).max // 255)
        expected = shifted(pixels, SHIFT)
    pixels.flags.writeable = False
    result = TRANSFORM(pixels, key=KEY)
    assert result.dtype == dtype
    assert np.allclose(result, expected, atol=1e-6, rtol=0)
    assert np.array_equal(result[..., 3:], pixels[..., 3:])


@pytest.mark.parametrize(
    ("mode", "result_mode"),
    [("RGB", "RGB"), ("RGBA", "RGBA"), ("L", "RGB"), ("LA", "RGBA"), ("P", "RGB"), ("CMYK", "RGB")],
)
def test_pil_images(mode, result_mode):
    image = as_image(photo(channels=4 if "A" in mode else 3)).convert(mode)
    before = image.tobytes()
    result = TRANSFORM(image, key=KEY)
    assert (result.mode, image.tobytes()) == (result_mode, before)
    assert np.array_equal(result, shifted(np.asarray(image.convert(result_mode)), SHIFT))


def test_grey_statistics_keep_grey_input_grey(source):
    grey = photo(channels=1)
    as_image(grey).save(build(source, {"note": ""}) / "a.png")
    transform = FancyPCA(fit(source), alpha_scale=1)
    for pixels in grey, grey[..., 0]:
        assert transform(pixels).shape == pixels.shape
    assert transform(as_image(grey)).mode == "L"


def test_a_batch_gets_a_draw_each():
    batch = np.full((5, 2, 2, 3), 0.5)
    for key in None, KEY:
        assert len(np.unique(TRANSFORM(batch, key=key)[:, 0, 0, 0])) == 5
    assert np.array_equal(TRANSFORM(batch, key=KEY), TRANSFORM(batch, key=KEY))


def test_keys():
    def colour(transform=TRANSFORM, **options):
        return tuple(transform(np.full((1, 1, 3), 0.5), **options).ravel())

    assert colour(key=KEY) == colour(key=[np.int64(2), np.uint8(7)])
    other_seed = FancyPCA("imagenet", alpha_scale=0.5, seed=4)
    assert (
        len({colour(), colour(), colour(key=KEY), colour(key=0), colour(other_seed, key=KEY)}) == 5
    )


def test_it_shares_its_arithmetic_with_augment(source, out):
    augment(build(source, "a.png"), out, stats="imagenet", alpha_scale=0.5, seed=3, copies=3)
    for row in rows(out):
        result = TRANSFORM(read(source / "a.png"), key=(row["source"], row["copy"]))
        assert np.array_equal(result, read(out / row["output"]))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((3, 32, 32), np.uint8), "channels-first"),
        (np.zeros((8, 3, 32, 32), np.float32), "channels-first"),
        (np.full((4, 4, 3), 255.0), "divide by 255"),
        (np.full((4, 4, 3), -2.1), "normalisation"),
        (np.full((4, 4, 3), np.nan), "0-1"),
        (np.zeros((4, 4, 3), np.int64), "int64"),
        (np.zeros(3, np.uint8), r"\(3,\)"),
        (Image.new("I;16", (4, 4)), "pass an array"),
        ([[1, 2, 3]], "list"),
    ],
)
def test_clear_errors(image, message):
    with pytest.raises((ValueError, TypeError), match=message):
        TRANSFORM(image)


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_loader_workers_never_repeat_each_other(method):
    pixels, fresh, keyed = np.full((1, 1, 3), 0.5), set(), set()
    for _ in range(3):
        with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as worker:
            fresh.add(worker.submit(TRANSFORM, pixels).result().tobytes())
            keyed.add(worker.submit(TRANSFORM, pixels, key=KEY).result().tobytes())
    assert len(fresh) == 3
    assert keyed == {TRANSFORM(pixels, key=KEY).tobytes()}


@pytest.mark.parametrize("order", "<>")
def test_16_bit_grey_images_under_grey_statistics(source, order):
    ramp = np.arange(0, 64000, 10, np.uint16).reshape(80, 80)
    transform = FancyPCA(fit(save(source / "a.png", ramp)))
    result = transform(Image.fromarray(ramp.astype(f"{order}u2")), key=source)
    assert np.array_equal(result, transform(ramp, key=str(source)))


def test_a_label_is_never_taken_for_a_key():
    with pytest.raises(TypeError, match="positional"):
        TRANSFORM(photo(), 3)


def test_one_draw_can_be_applied_to_a_pair_and_to_a_clip():
    shift = TRANSFORM.draw(key=KEY)
    assert np.allclose(shift, SHIFT, atol=1e-9, rtol=0)
    clip = np.stack([photo(1), photo(2)])
    assert np.array_equal(TRANSFORM.apply(clip, shift), shifted(clip, SHIFT))
    assert np.array_equal(TRANSFORM.apply(as_image(photo()), shift), shifted(photo(), SHIFT))


@pytest.mark.parametrize("order", [[2, 1, 0], [2, 1, 0, 3]])
def test_bgr_is_for_arrays_alone(order):
    transform, pixels = FancyPCA("imagenet", 0.5, seed=3, bgr=True), photo(channels=len(order))
    expected = shifted(pixels, SHIFT)
    assert np.array_equal(transform(pixels[..., order], key=KEY), expected[..., order])
    assert np.array_equal(transform(as_image(pixels), key=KEY), expected)


def test_p_skips_some_draws_and_leaves_the_others_as_they_were():
    rarely = FancyPCA("imagenet", 0.5, seed=3, p=0.3)
    drawn = {key: shift for key in range(3000) if any(shift := rarely.draw(key=key))}
    assert abs(len(drawn) / 3000 - 0.3) < 0.03
    assert all(shift == TRANSFORM.draw(key=key) for key, shift in drawn.items())
    assert np.abs(np.mean(list(drawn.values()), axis=0)).max() < 1.5
    assert np.array_equal(FancyPCA("imagenet", 9, p=0)(photo()), photo())


@pytest.mark.parametrize(
    ("adapter", "package"), [("torch", "torchvision"), ("albumentations", "albumentations")]
)
def test_only_an_adapter_needs_its_framework_and_it_says_so(adapter, package):
    script = f"import sys; sys.modules['{adapter}'] = None; from fancypca_cli import *; "
    script += f"import fancypca_cli.{adapter}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.strip().endswith(f"pip install {package}")
