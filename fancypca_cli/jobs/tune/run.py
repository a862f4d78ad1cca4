"""Train a small network under each setting, and recommend the strongest that costs nothing."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ...errors import BadFile, Failure, FancyPCAError
from ...options import LADDER, TuneOptions
from ...pca.draws import digest
from ...pca.moments import Moments
from ...pca.shift import Basis
from ...pca.stats import Stats
from ...statistics import StatsSource, stats_of_a_set
from ...workers import start_local_workers
from ...workers.cpus import usable_cpus
from . import network, verdict
from .gather import SIDE, Gathered, Labelled, gather
from .network import Schedule, Shift, Split

SEEDS = 3
SCHEDULE = Schedule(steps=360, learning_rate=3e-3)

Rights = NDArray[np.float64]  # (settings, seeds, photos): 1 where a trial got the photo right


@dataclass
class Candidate:
    """Accuracies are balanced, in percent. Each uncertainty is one standard error."""

    method: str | None  # None for no augmentation
    alpha_scale: float
    typical_shift: float
    accuracy: float
    uncertainty: float
    cost: float  # against no augmentation; a gain is negative
    cost_uncertainty: float


@dataclass
class TuneSummary:
    classes: list[str]  # those that were sampled
    all_classes: int
    training_photos: int  # likewise
    all_training_photos: int
    held_out_photos: int
    judged_on: str
    failures: list[Failure]
    warnings: list[str]
    layout_file: str | None
    method: str | None = None
    alpha_scale: float | None = None
    typical_shift: float | None = None
    reason: str | None = None  # why nothing is recommended
    colour_is_the_label: bool = False
    candidates: list[Candidate] = field(default_factory=list)


def run_tune(
    source: Labelled, given_stats: StatsSource | None, options: TuneOptions
) -> TuneSummary:
    stats = None if given_stats is None else stats_of_a_set(given_stats)
    found = gather(source, options, SIDE, stats)
    labels, training, held_out = splits_of(found)
    summary = TuneSummary(
        labels,
        len(found.labels),
        len(training.classes),
        found.training_photos,
        len(held_out.classes),
        found.judged_on,
        sorted(found.failures),
        found.warnings,
        found.layout_file,
    )
    if (worth := round(verdict.effective_photos(held_out.classes))) < verdict.FEWEST_PHOTOS:
        summary.reason = (
            f"the held-out photos are too few to tell: small classes count for less, so they "
            f"count as {worth}, and {verdict.FEWEST_PHOTOS} are needed. A larger "
            "--val-fraction may give enough"
        )
    else:
        stats = stats or fitted(found)
        shifts = [Shift(Basis(stats, method), scale) for method, scale in LADDER]
        rights = _trials(training, held_out, [None, *shifts], options)
        summary.candidates = _candidates(shifts, rights, held_out.classes)
        _recommend(summary, held_out.classes)
    return summary


def splits_of(found: Gathered) -> tuple[list[str], Split, Split]:
    """The names of the classes, the training photos, and the held-out ones."""
    labels = sorted({each.label for each in found.examples})
    numbers = {label: number for number, label in enumerate(labels)}

    def split(is_held_out: bool) -> Split:
        chosen = [e for e in found.examples if e.is_held_out == is_held_out]
        pixels = np.array([each.image.pixels for each in chosen], np.uint8)
        return Split(pixels, np.array([numbers[each.label] for each in chosen], np.int64))

    return labels, split(is_held_out=False), split(is_held_out=True)


def fitted(found: Gathered) -> Stats:
    moments = (each.image.moments for each in found.examples if not each.is_held_out)
    return Stats.of(sum(moments, Moments()))


def _trials(
    training: Split, held_out: Split, shifts: list[Shift | None], options: TuneOptions
) -> Rights:
    trials = list(product(range(len(shifts)), range(SEEDS)))
    count = min(options.workers or usable_cpus(), len(trials))
    if network.device() != "cpu":  # processes cannot share it after a fork
        count = 1
    rights = np.zeros((len(shifts), SEEDS, len(held_out.classes)))
    task = partial(_trial, training, held_out, shifts, SCHEDULE, options.seed)
    with start_local_workers(replace(options, workers=count), is_small=False) as workers:
        for trial, right in workers.map(task, trials, stage="training", total=len(trials)):
            if isinstance(right, BadFile):
                raise FancyPCAError(f"training failed: {right}")
            rights[trial] = right
    return rights


def _trial(
    training: Split,
    held_out: Split,
    shifts: list[Shift | None],
    schedule: Schedule,
    seed: int,
    trial: tuple[int, int],
) -> NDArray[np.bool_]:
    place, repeat = trial
    own_seed = int.from_bytes(digest(seed, "tune", repeat)[:4])
    [right] = network.trial(training, [held_out], shifts[place], own_seed, schedule)
    return right


def _candidates(shifts: list[Shift], rights: Rights, classes: verdict.Classes) -> list[Candidate]:
    candidates = [Candidate(None, 0, 0, *verdict.score(rights[0], classes), 0, 0)]
    for (method, scale), shift, right in zip(LADDER, shifts, rights[1:], strict=True):
        accuracy, cost = verdict.score(right, classes), verdict.score(rights[0] - right, classes)
        typical_shift = shift.basis.typical_shift(scale)
        candidates.append(Candidate(method, scale, typical_shift, *accuracy, *cost))
    return candidates


def _recommend(summary: TuneSummary, classes: verdict.Classes) -> None:
    candidates = summary.candidates
    best = max(verdict.Score(each.accuracy, each.uncertainty) for each in candidates)
    if not verdict.has_learnt(best, classes):
        summary.reason = (
            f"the network did not learn: at best it got {best.value:.1f}% right, "
            f"where guessing gets {verdict.chance(classes):.1f}%"
        )
        return
    methods, accuracies = [c.method for c in candidates], [c.accuracy for c in candidates]
    summary.colour_is_the_label = verdict.colour_is_the_label(methods, accuracies)
    chosen = candidates[verdict.place_to_recommend(methods, accuracies, verdict.chance(classes))]
    summary.method, summary.alpha_scale = chosen.method, chosen.alpha_scale
    summary.typical_shift = chosen.typical_shift
