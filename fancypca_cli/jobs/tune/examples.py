"""Labelled photos, and which of them a trial of fixed size takes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ...dataset.selection import rank

BUDGET = 600  # photos to train on, and as many again to judge on
_ENOUGH_FOR_A_CLASS = 30  # so that twenty classes, or more if they are small, share the budget


class Example(NamedTuple):
    name: str
    label: str
    is_held_out: bool
    image: Any  # a file's path, its bytes, or a `Tile` once it is decoded


def choose(examples: Iterable[Example], seed: int) -> list[Example]:
    """As many classes as the budget feeds, and of each class as equal a share as it has."""
    examples = list(examples)
    classes = _classes(examples, seed)
    groups = defaultdict(list)
    for example in examples:
        if example.label in classes:
            groups[example.is_held_out, example.label].append(example)

    chosen = []
    for is_held_out in False, True:
        turns: list[tuple[int, Example]] = []
        for label in classes:
            members = sorted(groups[is_held_out, label], key=lambda each: rank(each.name, seed))
            turns += enumerate(members[:BUDGET])
        turns.sort(key=lambda turn: turn[0])
        chosen += [example for _, example in turns[:BUDGET]]
    return chosen


def _classes(examples: list[Example], seed: int) -> dict[str, None]:
    training = Counter(each.label for each in examples if not each.is_held_out)
    classes: dict[str, None] = {}
    photos = 0
    for label in sorted(training, key=lambda label: rank(label, seed)):
        if photos >= BUDGET:
            break
        classes[label] = None
        photos += min(training[label], _ENOUGH_FOR_A_CLASS)
    return classes


def choose_from_stream(
    examples: Iterable[Example], seed: int, shrink: Callable[[Example], Example]
) -> list[Example]:
    """Hold a few budgets at most. `shrink` is spent only on those that may still be chosen."""
    kept: list[Example] = []
    cutoffs: dict[tuple[bool, str], int] = {}  # the lowest rank that has lost its place
    for example in examples:
        cutoff = cutoffs.get((example.is_held_out, example.label))
        if cutoff is None or rank(example.name, seed) < cutoff:
            kept.append(shrink(example))
        if len(kept) >= 4 * BUDGET:
            chosen = choose(kept, seed)
            names = {each.name for each in chosen}
            for lost in (each for each in kept if each.name not in names):
                group, own = (lost.is_held_out, lost.label), rank(lost.name, seed)
                cutoffs[group] = min(cutoffs.get(group, own), own)
            kept = chosen
    return choose(kept, seed)
