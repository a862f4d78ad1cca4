"""Time one call of each FancyPCA transform, beside its peers, in one thread."""

import os
import statistics
import timeit
from functools import partial
from itertools import product

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "NO_ALBUMENTATIONS_UPDATE": "1"}

import albumentations
import cv2
import kornia
import numpy as np
import torch
from PIL import Image
from torchvision.transforms import v2

from fancypca_cli import FancyPCA, Stats
from fancypca_cli.albumentations import FancyPCA as AlbumentationsFancyPCA
from fancypca_cli.torch import FancyPCA as TorchFancyPCA

SIZES = [(32, 32), (224, 224), (1000, 1000), (3000, 4000)]
STATS, RNG = Stats.imagenet(), np.random.default_rng(0)


def plain_numpy(image):
    if isinstance(image, Image.Image):
        return Image.fromarray(plain_numpy(np.asarray(image)))
    shift = STATS.eigenvectors @ (RNG.normal(0, 0.1, 3) * STATS.eigenvalues)
    if image.dtype == np.uint8:
        return np.clip(image + np.rint(255 * shift).astype(np.int16), 0, 255).astype(np.uint8)
    return np.clip(image + shift.astype(image.dtype), 0, 1)


def race(calls):
    timers = [timeit.Timer(call) for call in calls]
    counts = [int(0.1 / timer.timeit(1)) + 1 for timer in timers]
    rounds = [[t.timeit(n) / n for t, n in zip(timers, counts, strict=True)] for _ in range(5)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def arrays():
    ours, theirs = FancyPCA(STATS), albumentations.FancyPCA(alpha=0.1, p=1)
    print(f"\n{'transform':<22}{'us':>10}{'x NumPy':>10}{'x Albumentations':>18}")
    for height, width in SIZES:
        pixels = RNG.integers(0, 256, (height, width, 3), np.uint8)
        kinds = {
            "uint8": pixels,
            "float32": pixels / np.float32(255),
            "PIL": Image.fromarray(pixels),
        }
        for kind, image in kinds.items():
            calls = [partial(ours, image), partial(plain_numpy, image)]
            calls += [] if kind == "PIL" else [partial(theirs, image=image)]
            own, *others = race(calls)
            ratios = "".join(
                f"{other / own:{w}.1f}" for other, w in zip(others, (10, 18), strict=False)
            )
            print(f"{f'{width}x{height} {kind}':<22}{1e6 * own:10.0f}{ratios}", flush=True)


def strengths():
    """Large shifts seldom repeat, so nothing can be kept from one call for the next."""
    print("\npca-broad 0.6, against the default")
    for side in 32, 224:
        pixels = RNG.integers(0, 256, (side, side, 3), np.uint8)
        tensor = torch.from_numpy(pixels).movedim(-1, 0).contiguous()
        for kind, given in [
            (FancyPCA, {"image": pixels}),
            (AlbumentationsFancyPCA, {"image": pixels}),
            (TorchFancyPCA, {}),
        ]:
            inputs = [] if given else [tensor]
            strong, mild = (
                partial(kind(STATS, *setting), *inputs, **given)
                for setting in [(0.6, "pca-broad"), ()]
            )
            compare(f"{side}x{side} uint8, {kind.__module__}", strong, "default", mild)


def compare(title, ours, peer_name, theirs):
    own, other = race([ours, theirs])
    print(f"{title:<44}{1e6 * own:10.0f} us{other / own:8.1f} x {peer_name}", flush=True)


def tensors():
    ours, jitter = TorchFancyPCA(STATS), v2.ColorJitter(brightness=0.2)
    rgb_shift = kornia.augmentation.RandomRGBShift(p=1)
    layouts = {"planar": torch.contiguous_format, "interleaved": torch.channels_last}
    print("\nfancypca_cli.torch")
    for side, (layout, format) in product([32, 224], layouts.items()):
        batch = torch.rand(64, 3, side, side).contiguous(memory_format=format)
        images = {"uint8": (255 * batch[0]).byte(), "float32": batch[0]}
        for kind, image in images.items():
            title = f"{side}x{side} {kind}, {layout}"
            compare(title, partial(ours, image), "ColorJitter", partial(jitter, image))
        title = f"64 of {side}x{side} float32, {layout}"
        compare(title, partial(ours, batch), "RandomRGBShift", partial(rgb_shift, batch))


def samples():
    ours = albumentations.Compose([AlbumentationsFancyPCA(STATS)])
    print("\nfancypca_cli.albumentations")
    for side, peer in product([32, 224, 640], [albumentations.FancyPCA, albumentations.RGBShift]):
        image = RNG.integers(0, 256, (side, side, 3), np.uint8)
        theirs = partial(albumentations.Compose([peer(p=1)]), image=image)
        compare(f"{side}x{side} uint8", partial(ours, image=image), peer.__name__, theirs)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    arrays()
    tensors()
    samples()
    strengths()
