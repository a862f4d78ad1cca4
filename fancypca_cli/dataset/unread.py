"""Decide about what the rules could not read: carry it, leave it behind, or doubt the result."""

from collections.abc import Iterable

from ..errors import Failure
from ..options import Options
from .dataset import Dataset
from .doubts import ABOUT_MASKS, Doubt, pattern_of
from .indexes.finder import Finder
from .pairing import Pairing
from .paths import folder_of, stem_of, suffix_of
from .series import Series
from .strays import Stray
from .words import LABELS, SPLITTING, TRAIN, has_word, split_of, splits_of_path


def doubt_unpaired_masks(dataset: Dataset, unpaired: Iterable[Series]) -> None:
    """Held-out ones leave no doubt, since they are carried unchanged whatever they are."""
    for series in unpaired:
        if any(dataset.labels.get(path) for path in series.paths):
            continue  # a table has paired them
        dataset.masks |= dict.fromkeys(series.paths, "like masks, but with no photos")
        if not all(path in dataset.held_out for path in series.paths):
            cause = "like masks in look and name, but no photo has the same name"
            dataset.doubts.append(Doubt(series.paths, cause, True, pattern_of(series), ABOUT_MASKS))


class Unread:
    """For the files that are not pictures."""

    def __init__(self, dataset: Dataset, options: Options, finder: Finder) -> None:
        self._dataset, self._options, self._finder = dataset, options, finder
        self._held_out_splits = {
            split for up in set(map(folder_of, dataset.held_out)) for split in splits_of_path(up)
        }
        self._is_labelled = bool(dataset.labels) or any(i.names_photos for i in dataset.indexes)

    def judge_indexes(self, broken: list[Failure]) -> None:
        dataset = self._dataset
        for path, cause in broken:
            is_about_photos = self._may_hold_out_more(Stray(path, self._finder))
            if self._options.skip_bad and not is_about_photos:
                dataset.failures.append(Failure(path, cause))
                dataset.unread.add(path)
            else:
                dataset.doubts.append(Doubt([path], cause, is_about_photos))

        for index in dataset.indexes:
            is_held_out = split_of(stem_of(index.path)) not in (None, TRAIN)
            if index.unclear_split and not self._options.hold_out:
                cause = f"{index.unclear_split}. --hold-out GLOB keeps it, and names the photos"
                dataset.doubts.append(Doubt([index.path], cause, not dataset.held_out))
            elif index.absent and not (self._is_labelled or is_held_out):
                dataset.doubts.append(Doubt([index.path], "names no photo in SOURCE", False))

    def judge_strays(self, paths: Iterable[str]) -> None:
        for path in paths:
            stray = Stray(path, self._finder)
            if stray.is_a_document():
                self._dataset.carried[path] = "class names, licence or README"
            elif cause := stray.doubt():
                self._dataset.doubts.append(Doubt([path], cause, self._may_hold_out_more(stray)))

    def judge_unpaired_labels(self, unpaired: Iterable[Series], pairing: Pairing) -> None:
        """Beside others that did pair, they are only those of photos that were left out."""
        dataset = self._dataset
        kinds_that_paired = set(map(suffix_of, dataset.labels))
        decided = {*dataset.labels, *dataset.carried, *dataset.unread}
        decided.update(index.path for index in dataset.indexes)
        decided.update(path for doubt in dataset.doubts for path in doubt.paths)
        for series in unpaired:
            if pairing.is_ambiguous(series):
                cause = "named after photos, but after those of many folders alike"
            elif series.role is LABELS and series.suffix not in kinds_that_paired:
                cause = "named like labels, but no photo has the same name"
            else:
                continue
            paths = [path for path in series.paths if path not in decided]
            paths = [path for path in paths if Stray(path, self._finder).may_be_data]
            is_in_a_folder_of_labels = has_word(series.folder, LABELS)
            if len(paths) > 1 or (paths and is_in_a_folder_of_labels and not self._is_labelled):
                dataset.doubts.append(Doubt(paths, cause, False, pattern_of(series)))

    def _may_hold_out_more(self, file: Stray) -> bool:
        """Could it hold out photos that nothing else does? Then `fit` must stop as well."""
        if self._options.hold_out or not file.may_hold_photos_out():
            return False
        stem = stem_of(file.path)
        if split_of(stem) in (None, TRAIN) or has_word(stem, SPLITTING):
            return not self._dataset.held_out
        return split_of(stem) not in self._held_out_splits
