"""Held-out folders, known by their names."""

from collections.abc import Iterable

from .paths import by_folder, name_of, with_parents
from .words import HELD_OUT, TRAIN, kind_of, other_words, split_of


def held_out_folders(folders: Iterable[str]) -> dict[str, str]:
    """Map each held-out folder to the reason. `test` is one only beside a matching `train`."""
    siblings = by_folder(sorted(f for f in with_parents(folders) if split_of(name_of(f))))
    held_out = {}
    for family in siblings.values():
        training = {
            _rest(folder): folder for folder in family if split_of(name_of(folder)) == TRAIN
        }
        for folder in family:
            rest = _rest(folder)
            # `test_public` belongs with `train`, and `test_tube` does not with `train_station`.
            matches = (training.get(rest[:length]) for length in range(len(rest) + 1))
            if split_of(name_of(folder)) in HELD_OUT and (
                match := next(filter(None, matches), None)
            ):
                held_out[folder] = f"{name_of(folder)} beside {name_of(match)}"
    return held_out


def _rest(folder: str) -> tuple[str, ...]:
    return () if kind_of(name_of(folder)) else other_words(name_of(folder))
