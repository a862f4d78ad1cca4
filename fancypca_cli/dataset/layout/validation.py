"""--val-fraction: hold out whole samples before anything is augmented."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise

from ...errors import FancyPCAError
from ...pca.draws import digest
from ..dataset import Dataset
from ..tree.paths import folder_of, join, name_of, shared_depth, upwards
from ..tree.splits import TRAIN, splits_in
from .samples import groups_of

_MARK_OF_A_COPY = re.compile(r"(_pca\d+|\.rf\.[0-9a-f]{32})(?=[^/]*$)")  # ours, and Roboflow's


def classes_of(photos: list[str]) -> dict[str, list[str]]:
    """Classes are the folders just below the one that holds all the photos."""
    # Beside a training folder there may be unlabelled photos, which are no class.
    in_training = [p for p in photos if TRAIN in splits_in(folder_of(folder_of(p)))]
    photos = in_training or photos
    depth = shared_depth(*{tuple(photo.split("/")[:-1]) for photo in photos})
    classes = defaultdict(list)
    for photo in photos:
        if folders := photo.split("/")[depth:-1]:
            classes[folders[0]].append(photo)
    return classes


def hold_out_a_fraction(dataset: Dataset, fraction: float) -> Dataset:
    if dataset.is_sharded:
        raise FancyPCAError(
            "--val-fraction does not work on shards, which are copied whole; "
            "hold some out with --hold-out GLOB"
        )
    if dataset.held_out:
        photo, reason = min(dataset.held_out.items())
        raise FancyPCAError(
            f"--val-fraction: {photo} is held out already ({reason}); leave the option out, "
            "or --exclude the held-out photos"
        )
    if not dataset.photos:
        return dataset
    _check_no_folder_says_train(dataset)
    held_out = dict.fromkeys(choose_fraction(dataset, fraction), "--val-fraction")
    photos = [photo for photo in dataset.photos if photo not in held_out]
    dataset = dataset._replace(photos=photos, held_out=held_out, validation=set(held_out))
    return _with_a_yolo_yaml(dataset)


def choose_fraction(dataset: Dataset, fraction: float) -> list[str]:
    photos, firsts = dataset.photos, groups_of(_together(dataset))
    sample_of = {photo: firsts.get(photo, photo) for photo in photos}
    places = {sample: _place(sample) for sample in sample_of.values()}
    if len(places) < 2:
        raise FancyPCAError("--val-fraction needs two or more samples, and these photos make one")

    chosen = {sample for sample, place in places.items() if place < fraction}
    for members in [*classes_of(photos).values(), photos]:
        samples = {sample_of[photo] for photo in members}
        if len(samples) > 1 and samples <= chosen:
            chosen.remove(max(samples, key=places.__getitem__))
        elif len(samples) > 1 and samples.isdisjoint(chosen):
            chosen.add(min(samples, key=places.__getitem__))
    return [photo for photo in photos if sample_of[photo] in chosen]


def _together(dataset: Dataset) -> Iterator[tuple[str, str]]:
    """Photos that share a draw, a label or a row; and an earlier copy with its original's name."""
    yield from dataset.draws.items()
    photos = set(dataset.photos)
    for group in chain(dataset.labels.values(), *(index.rows for index in dataset.indexes)):
        yield from pairwise(path for path in group if path in photos)
    for photo in filter(_MARK_OF_A_COPY.search, photos):
        yield _MARK_OF_A_COPY.sub("", photo), photo


def is_in_fraction(name: str, fraction: float) -> bool:
    return _place(name) < fraction


def _check_no_folder_says_train(dataset: Dataset) -> None:
    """Hugging Face's loader would put the photos of `OUT/val/train` in both splits."""
    for index in dataset.indexes:
        if name_of(index.path).startswith("metadata.") and TRAIN in splits_in(index.path):
            folder = join(dataset.source.root, folder_of(index.path))
            raise FancyPCAError(
                f"--val-fraction: load_dataset would take OUT/val/{folder_of(index.path)} for "
                f"training photos, by its name; give {folder} as SOURCE"
            )


def _with_a_yolo_yaml(dataset: Dataset) -> Dataset:
    class_lists = [path for path in dataset.carried if name_of(path) == "classes.txt"]
    if not class_lists or any(index.kind == "YOLO" for index in dataset.indexes):
        return dataset
    from ..rewrite.yolo import ClassList

    labelled = (photos[0] for label, photos in dataset.labels.items() if label.endswith(".txt"))
    folders = set(map(folder_of, labelled))
    # Ultralytics searches each folder to any depth.
    tops = [top for top in sorted(folders) if folders.isdisjoint(list(upwards(top))[1:])]
    if not tops:
        return dataset
    carried = {path: why for path, why in dataset.carried.items() if path != class_lists[0]}
    indexes = [*dataset.indexes, ClassList(class_lists[0], tops)]
    return dataset._replace(carried=carried, indexes=indexes)


def _place(path: str) -> float:
    """A number from 0 to 1 that depends on the path alone."""
    return int.from_bytes(digest("validation", path)[:8]) / 2**64
