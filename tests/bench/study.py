"""Does the augmentation help? Train one small network with each, and test it in changed light.

The folder holds WebDataset shards, train-*.tar and test-*.tar, whose samples are an image and a
class number in `.cls`. See docs/strength.md for the method and the current figures.
"""

import argparse
import io
import multiprocessing
import os
import statistics
import sys
import tarfile
from collections import defaultdict
from functools import partial
from itertools import product
from pathlib import Path

import torch
from PIL import Image
from scipy.stats import t as student
from torch import nn
from torchvision.transforms import v2

from fancypca_cli import fit
from fancypca_cli.torch import FancyPCA

SIDE, PADDING, BATCH = 32, 4, 64
EXPOSURE, WHITE_BALANCE = 0.3, 0.15  # deviations of the logarithm of each gain
STRENGTHS = [("pca", 0.1), ("pca", 1), ("pca-sqrt", 0.1), ("pca-sqrt", 0.3), ("channel", 0.5)]


def read_split(folder, split):
    """Return PIL images and their classes."""
    samples = defaultdict(dict)
    for shard in sorted(folder.glob(f"{split}-*.tar")):
        with tarfile.open(shard) as members:
            for member in filter(tarfile.TarInfo.isfile, members):
                key, suffix = os.path.splitext(member.name)
                data = members.extractfile(member).read()
                if suffix == ".cls":
                    samples[shard, key]["class"] = int(data)
                elif suffix.lower() in (".jpg", ".jpeg", ".png", ".webp"):
                    image = Image.open(io.BytesIO(data)).convert("RGB")
                    samples[shard, key]["image"] = image.resize((SIDE, SIDE))
    if not samples or any(len(sample) < 2 for sample in samples.values()):
        sys.exit(f"{folder}: expected {split}-*.tar, with an image and a .cls for each sample")
    images = [sample["image"] for sample in samples.values()]
    return images, torch.tensor([sample["class"] for sample in samples.values()])


def as_floats(images):
    return torch.stack([v2.functional.pil_to_tensor(image) for image in images]) / 255


def relit(images):
    """The same lights for every run."""
    generator = torch.Generator().manual_seed(0)
    exposure = EXPOSURE * torch.randn(len(images), 1, 1, 1, generator=generator)
    balance = WHITE_BALANCE * torch.randn(len(images), 3, 1, 1, generator=generator)
    return (images * (exposure + balance).exp()).clamp(0, 1)


def each_alone(transform, batch):
    """ColorJitter would give a whole batch one draw."""
    return torch.stack([transform(image) for image in batch])


def augmentations(stats):
    chosen = {"none": nn.Identity()}
    for method, scale in STRENGTHS:
        chosen[f"`{method}` {scale}"] = FancyPCA(stats, scale, method)
    for amounts in (0.4, 0.4, 0.4), (0.4, 0.4, 0.4, 0.1):
        chosen[f"`ColorJitter{amounts}`"] = partial(each_alone, v2.ColorJitter(*amounts))
    return chosen


def network(classes):
    layers = []
    for before, after in (3, 32), (32, 64), (64, 128):
        convolution = nn.Conv2d(before, after, 3, padding=1, bias=False)
        layers += [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(after), nn.ReLU()]
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(128 * (SIDE // 8) ** 2, classes))
    return model.to(memory_format=torch.channels_last)


def cropped_and_flipped(batch, generator):
    padded = nn.functional.pad(batch, [PADDING] * 4, mode="reflect")
    corners = torch.randint(2 * PADDING + 1, (len(batch), 2), generator=generator).tolist()
    crops = [
        image[:, top : top + SIDE, left : left + SIDE]
        for image, (top, left) in zip(padded, corners, strict=True)
    ]
    crops = torch.stack(crops)
    flips = torch.rand(len(batch), 1, 1, 1, generator=generator) < 0.5
    return torch.where(flips, crops.flip(-1), crops)


def scores_of(model, images):
    return model((4 * (images - 0.5)).contiguous(memory_format=torch.channels_last))


def train(images, classes, colour, seed, epochs):
    """A seed gives the same weights, order and crops whatever `colour` is, so runs pair up."""
    torch.manual_seed(seed)
    model, generator = network(int(classes.max()) + 1), torch.Generator().manual_seed(seed)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    steps = epochs * -(-len(images) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    for _ in range(epochs):
        for chosen in torch.randperm(len(images), generator=generator).split(BATCH):
            batch = colour(cropped_and_flipped(images[chosen], generator))
            loss = nn.functional.cross_entropy(scores_of(model, batch), classes[chosen])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    return model.eval()


@torch.no_grad()
def accuracy(model, images, classes):
    guesses = torch.cat([scores_of(model, batch).argmax(1) for batch in images.split(BATCH)])
    return 100 * (guesses == classes).float().mean().item()


def trial(training, test, epochs, colour, seed):
    torch.set_num_threads(1)
    model = train(*training, colour, seed, epochs)
    images, classes = test
    return accuracy(model, images, classes), accuracy(model, relit(images), classes)


def interval(values, sign=""):
    """The mean, and its 95% confidence interval."""
    margin = student.ppf(0.975, len(values) - 1) * statistics.stdev(values) / len(values) ** 0.5
    return f"{statistics.mean(values):{sign}.1f} ± {margin:.1f}"


def print_table(results):
    print("| augmentation | clean | against none | relit | against none |\n|---|--:|--:|--:|--:|")
    for name, runs in results.items():
        cells = [name]
        for test in range(2):
            own = [run[test] for run in runs]
            plain = [run[test] for run in results["none"]]
            gains = [ours - theirs for ours, theirs in zip(own, plain, strict=True)]
            cells += [interval(own), "" if name == "none" else interval(gains, "+")]
        print(f"| {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if options.seeds < 2:
        parser.error("an interval needs two seeds")

    images, classes = read_split(options.shards, "train")
    test_images, test_classes = read_split(options.shards, "test")
    colours = augmentations(fit(images))
    training, test = (as_floats(images), classes), (as_floats(test_images), test_classes)
    run = partial(trial, training, test, options.epochs)
    with multiprocessing.get_context("spawn").Pool(options.workers) as pool:
        pending = {
            (name, seed): pool.apply_async(run, (colours[name], seed))
            for name, seed in product(colours, range(options.seeds))
        }
        results = defaultdict(list)
        for (name, seed), outcome in pending.items():
            results[name].append(outcome.get())
            print(name, f"seed {seed}:", *(f"{x:.2f}" for x in outcome.get()), file=sys.stderr)
    print_table(results)


if __name__ == "__main__":
    main()
