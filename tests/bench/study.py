"""Does the setting that `tune` chooses give a better model? See docs/strength.md for the method.

Each set is a folder with `source/` (class folders under `train` and `val`) and `shifted/` (the same
classes, from other cameras, stains or light).
"""

import argparse
import multiprocessing
import os
import sys
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import timm
import torch
from torch import nn
from torchvision.transforms import v2

from fancypca_cli import FancyPCA, tune
from fancypca_cli.jobs.tune import network, verdict
from fancypca_cli.jobs.tune.gather import SIDE, gather
from fancypca_cli.jobs.tune.run import SCHEDULE, fitted, splits_of
from fancypca_cli.options import TuneOptions
from fancypca_cli.pca.shift import Basis

JITTER = "`ColorJitter(0.4, 0.4, 0.4, 0.1)`"


class Frozen(nn.Module):
    """Only the last layer learns, and the statistics of the batch norms stay ImageNet's."""

    def __init__(self, classes):
        super().__init__()
        self.body = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0)
        self.body.requires_grad_(False)
        self.head = nn.Linear(self.body.num_features, classes)

    def forward(self, batch):
        return self.head(self.body.eval()(batch))


def fine_tuned(classes):
    return timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=classes)


class Model(NamedTuple):
    build: object
    side: int
    schedule: network.Schedule
    seeds: int


MODELS = {
    "small": Model(network.small_network, SIDE, SCHEDULE, 5),
    "fine-tuned": Model(fine_tuned, 80, network.Schedule(160, 2e-3), 2),
    "frozen": Model(Frozen, 80, network.Schedule(160, 1e-2), 2),
}


class Setting(NamedTuple):
    method: str | None
    alpha_scale: float = 0
    fixed_copies: int = 0  # with the originals, in place of a new draw each time


def settings_of(model, chosen):
    rows = {"none": Setting(None)}
    if model == "small":
        rows["`pca` 0.1, the default"] = Setting("pca", 0.1)
        rows["`pca` 1"] = Setting("pca", 1)
    rows[JITTER] = Setting(JITTER)
    rows["`pca-broad` 0.6"] = Setting("pca-broad", 0.6)
    rows["chosen by `tune`"] = chosen
    if model == "small":
        rows["the same, as `-n 5 --keep-originals`"] = chosen._replace(fixed_copies=5)
    return rows


@cache
def load(folder, side):
    own = gather(folder / "source", TuneOptions(workers=1), side)
    other = gather(folder / "source", TuneOptions(workers=1, validate_on=folder / "shifted"), side)
    _, training, validation = splits_of(own)
    return fitted(own), training, [validation, splits_of(other)[2]]


def each_alone(transform, batch):
    """ColorJitter would give a whole batch one draw."""
    return torch.stack([transform(image) for image in batch])


def trial(folder, name, setting, seed):
    model, colour = MODELS[name], None
    stats, training, tests = load(folder, model.side)
    if setting.method == JITTER:
        colour = partial(each_alone, v2.ColorJitter(0.4, 0.4, 0.4, 0.1))
    elif setting.method and setting.fixed_copies:
        shift = FancyPCA(stats, setting.alpha_scale, setting.method, seed)
        copies = [shift(training.pixels, key=copy) for copy in range(setting.fixed_copies)]
        classes = np.tile(training.classes, len(copies) + 1)
        training = network.Split(np.concatenate([training.pixels, *copies]), classes)
    elif setting.method:
        colour = network.Shift(Basis(stats, setting.method), setting.alpha_scale)
    return network.trial(training, tests, colour, seed, model.schedule, model.build)


def study(pool, name, choices):
    """For each row, the accuracy by set, seed and test. `tune` itself used other seeds."""
    seeds, pending = range(1, MODELS[name].seeds + 1), {}
    for (folder, chosen), seed in product(choices.items(), seeds):
        for setting in settings_of(name, chosen).values():
            if (folder, setting, seed) not in pending:
                job = folder, name, setting, seed
                pending[folder, setting, seed] = pool.apply_async(trial, job)

    rows = {}
    for folder, chosen in choices.items():
        tests = load(folder, SIDE)[2]
        for row, setting in settings_of(name, chosen).items():
            rights = [pending[folder, setting, seed].get() for seed in seeds]
            accuracies = [
                [
                    verdict.accuracy(right, test.classes)
                    for right, test in zip(each, tests, strict=True)
                ]
                for each in rights
            ]
            rows.setdefault(row, []).append(accuracies)
    return rows


def print_table(name, rows, folders):
    print(f"\n| {name} | {' | '.join(folder.name for folder in folders)} | mean |")
    print("|---" + "|--:" * (len(folders) + 1) + "|")
    for row, accuracies in rows.items():
        cells = ["{:.1f} / {:.1f}".format(*each) for each in np.mean(accuracies, axis=1)]
        by_seed = np.mean(accuracies, axis=0)
        errors = by_seed.std(axis=0, ddof=1) / len(by_seed) ** 0.5
        mean = [f"{m:.1f} ± {e:.1f}" for m, e in zip(by_seed.mean(axis=0), errors, strict=True)]
        print(f"| {row} | {' | '.join(cells)} | {' / '.join(mean)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, help="a folder of such sets")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    folders = [path.parent for path in sorted(options.sets.glob("*/shifted"))]
    if not folders:
        sys.exit(f"{options.sets}: expected folders with source/ and shifted/")

    choices = {}
    for folder in folders:
        summary = tune(folder / "source", workers=options.workers)
        choices[folder] = Setting(summary.method, summary.alpha_scale or 0)
        print(f"{folder.name}: {summary.method} {summary.alpha_scale}", flush=True)
    with multiprocessing.get_context("spawn").Pool(options.workers) as pool:
        for name in options.models:
            print_table(name, study(pool, name, choices), folders)


if __name__ == "__main__":
    main()
