"""From which photos each trial got right, the setting to recommend. Accuracies are in percent."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ALLOWED_COST = 3
FEWEST_PHOTOS = 50  # with fewer, two photos are more than the allowed cost
_DEFAULT = 1  # its place on the ladder
_LEAST_LEARNT = 10  # points above guessing

Classes = NDArray[np.int64]


class Score(NamedTuple):
    value: float
    uncertainty: float  # one standard error


def accuracy(right: NDArray[np.float64], classes: Classes) -> float:
    """Balanced: each class counts equally, however many photos it has."""
    return 100 * float(np.mean(right @ _weights(classes)))


def score(right: NDArray[np.float64], classes: Classes) -> Score:
    """The accuracy, from (seeds, photos) of 0 and 1; or its change, from their differences."""
    weights = _weights(classes)
    by_seed, by_photo = right @ weights, right.mean(axis=0)
    of_photos = np.square(weights * (by_photo - by_seed.mean())).sum()
    of_seeds = by_seed.var(ddof=1) / len(by_seed)
    return Score(accuracy(right, classes), 100 * math.sqrt(of_photos + of_seeds))


def effective_photos(classes: Classes) -> float:
    """How many photos in equal classes would say as much. A class of two is mostly noise."""
    return float(1 / np.square(_weights(classes)).sum()) if len(classes) else 0


def chance(classes: Classes) -> float:
    return 100 / len(np.unique(classes))


def has_learnt(best: Score, classes: Classes) -> bool:
    return best.value - chance(classes) >= max(_LEAST_LEARNT, 3 * best.uncertainty)


def place_to_recommend(methods: list[str | None], accuracies: list[float], guessing: float) -> int:
    """The strongest that is close to the best. Both lists start with no augmentation.

    The default is the least: its shift is so small that any cost that it shows is noise.
    """
    if colour_is_the_label(methods, accuracies):
        return _DEFAULT
    best = max(accuracies)
    allowed = min(ALLOWED_COST, (best - guessing) / 10)  # or a poor learner would allow anything
    return max(_DEFAULT, *(at for at, each in enumerate(accuracies) if each >= best - allowed))


def colour_is_the_label(methods: list[str | None], accuracies: list[float]) -> bool:
    """Then a model that tells colours apart more finely than ours may lose where ours does not."""
    with_colour = [each for m, each in zip(methods, accuracies, strict=True) if m == "pca-broad"]
    without = max(accuracies[: _DEFAULT + 1])
    return (
        without - max(with_colour) > 2 * ALLOWED_COST and max(accuracies) < without + ALLOWED_COST
    )


def _weights(classes: Classes) -> NDArray[np.float64]:
    counts = np.bincount(classes)
    weights: NDArray[np.float64] = 1 / (counts[classes] * np.count_nonzero(counts))
    return weights
