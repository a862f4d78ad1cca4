"""Held-out folders, known by their names."""

from collections import defaultdict
from collections.abc import Iterable

from .paths import folder_of, name_of, with_parents
from .words import HELD_OUT, TRAIN, kind_of, other_words, split_of


def held_out_folders(folders: Iterable[str]) -> dict[str, str]:
    """Map each held-out folder to the reason. `test` is one only beside a matching `train`."""
    families = defaultdict(list)
    for folder in sorted(with_parents(folders)):
        if split_of(name := name_of(folder)):
            families[folder_of(folder), () if kind_of(name) else other_words(name)].append(folder)

    held_out = {}
    for family in families.values():
        training = [name for name in map(name_of, family) if split_of(name) == TRAIN]
        for folder in family:
            if training and split_of(name_of(folder)) in HELD_OUT:
                held_out[folder] = f"{name_of(folder)} beside {training[0]}"
    return held_out
