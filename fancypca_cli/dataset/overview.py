"""What was recognised, in a form for people and for --json."""

from collections import Counter
from dataclasses import dataclass
from heapq import nsmallest
from typing import NamedTuple

from ..errors import NoUsableImage
from ..files import StrPath
from ..shards import is_an_archive, shard_suffix
from .dataset import Dataset
from .tree.listing import Listing
from .tree.paths import folder_of, join, suffix_of
from .tree.splits import TRAIN, splits_in

_LAYOUTS = {("labels", ".txt"): "YOLO", ("annotations", ".xml"): "Pascal VOC"}
_SHARD_LAYOUTS = {".parquet": "Parquet"}
_NAMES_SHOWN = 5


@dataclass
class Overview:
    layouts: list[str]  # the well-known forms that it has, such as YOLO
    layout_file: str | None  # None for a guess
    held_out: int
    labels: int
    masks: int
    indexes: int
    absent_entries: int
    unselected: int
    other_files: dict[str, int]
    left_behind: list[str]  # the first few of those, from the top of the tree
    archives: list[str]  # and the first few that may hold more photos
    shards: int  # to be fitted or augmented; then `held_out` counts shards too
    mask_fields: list[str]  # the members or columns of shards that are masks


class FolderRole(NamedTuple):
    folder: str
    role: str
    files: int
    reason: str


def overview(dataset: Dataset) -> Overview:
    suffixes = Counter(suffix_of(path) or "(no suffix)" for path in dataset.others)
    suffixes += Counter({"(earlier output folder)": dataset.listing.output_folders})
    return Overview(
        layouts=_layouts(dataset),
        layout_file=dataset.layout.file,
        held_out=len(dataset.held_out),
        labels=len(dataset.labels),
        masks=len(dataset.masks),
        indexes=len(dataset.indexes),
        absent_entries=sum(index.absent for index in dataset.indexes),
        unselected=len(dataset.unselected),
        other_files=dict(suffixes.most_common()),
        left_behind=nsmallest(_NAMES_SHOWN, dataset.others, key=lambda path: path.count("/")),
        archives=list(filter(is_an_archive, dataset.others))[:_NAMES_SHOWN],
        shards=len(dataset.shards),
        mask_fields=sorted({name for fields in dataset.shards.values() for name in fields.masks}),
    )


def _layouts(dataset: Dataset) -> list[str]:
    if dataset.is_sharded:
        return sorted({_SHARD_LAYOUTS.get(shard_suffix(p), "WebDataset") for p in dataset.shards})
    layouts = [index.kind for index in dataset.indexes]
    texts = (label for label in dataset.labels if label not in dataset.masks)
    for folder, suffix in sorted({(folder_of(text), suffix_of(text)) for text in texts}):
        known = (_LAYOUTS.get((name, suffix)) for name in folder.lower().split("/"))
        layouts.append(next(filter(None, known), "label files"))
    if dataset.masks and set(layouts) <= {"label files"}:
        layouts.append("masks")
    folders = {folder_of(photo) for photo in dataset.photos}
    if not layouts and len(folders) > 1 and not dataset.draws:
        layouts.append("class folders")
    return list(dict.fromkeys(layouts))


def folder_roles(dataset: Dataset) -> list[FolderRole]:
    augmented = dict.fromkeys(dataset.to_shift, "augmented")
    for photo in augmented.keys() & dataset.draws.keys():
        augmented[photo] = "augmented, one draw a scene"
    roles = {
        "shards" if dataset.is_sharded else "photos": augmented,
        "held out": dataset.held_out,
        "masks": dataset.masks,
        "labels": {p: "named after a photo" for p in dataset.labels if p not in dataset.masks},
        "indexes": {index.path: index.kind for index in dataset.indexes},
        "carried": dataset.carried,
        "other": dict.fromkeys(dataset.others, "not recognised, so not copied"),
        "left out": dict.fromkeys(dataset.unselected, "--exclude or --files-from"),
    }
    counts = Counter(
        (folder_of(path) or ".", role, reason)
        for role, reasons in roles.items()
        for path, reason in reasons.items()
    )
    for shard, fields in dataset.shards.items():
        for name in fields.masks:
            counts[join(folder_of(shard), f"*/*.{name}"), "masks", "a field of masks"] += 1
    return sorted(FolderRole(folder, role, n, why) for (folder, role, why), n in counts.items())


def check_has_photos(dataset: Dataset, source: StrPath) -> None:
    if not dataset.to_shift:
        reason = _why_no_photos(dataset)
        raise NoUsableImage(f"no usable image in {source}: {reason}", dataset.failures)


def _why_no_photos(dataset: Dataset) -> str:
    if dataset.held_out:
        why = next(iter(dataset.held_out.values()))
        if dataset.is_sharded:
            return f"every shard is held out ({why}); --plain takes them all"
        return (
            f"every photo is held out ({why}). If a YAML's val only repeats its train, pass "
            "--val-fraction 0.2; an --exclude of an index's own path overrules it"
        )
    if dataset.unselected:
        return "--exclude or --files-from leaves none"
    if dataset.masks:
        return "every picture is a mask; --photos or --plain takes them as photos"
    if dataset.listing.pictures:
        return "--carry leaves none"
    if archives := list(filter(is_an_archive, dataset.others)):
        return f"unpack {archives[0]}, and give the folder as SOURCE"
    if code := _to_parquet(dataset.listing):
        return f"save_to_disk wrote it; give `parquet` as SOURCE, after this in Python: {code}"
    if tables := list(filter(shard_suffix, dataset.listing.others)):
        return f"{tables[0]} has no column of encoded images"
    if dataset.source.only:
        return f"it is no image; if it describes a dataset, give {dataset.source.root} as SOURCE"
    return "it has no file with an image suffix"


def _to_parquet(listing: Listing) -> str:
    """Hugging Face's own code that turns a saved dataset, or all its splits, into shards."""
    marks = listing.matching("dataset_dict.json") or listing.matching("state.json")
    if not (marks and listing.matching("*.arrow")):
        return ""
    saved = f"datasets.load_from_disk({join(listing.root, folder_of(marks[0]))!r})"
    if marks[0].endswith("state.json"):
        return f"{saved}.to_parquet('parquet/data.parquet')"
    return f"for name, split in {saved}.items(): split.to_parquet(f'parquet/{{name}}.parquet')"


def label_warnings(dataset: Dataset) -> list[str]:
    warnings = [note for index in dataset.indexes for note in index.warnings]
    for index in dataset.indexes:
        if index.absent and not index.splits:
            warnings.append(f"{index.path} names no image in SOURCE")
    split_off = (photo for photo, reason in dataset.held_out.items() if reason == "--val-fraction")
    mirrored = folder_of(next(split_off, ""))
    if TRAIN in splits_in(mirrored) and not (dataset.labels or dataset.indexes):
        warnings.append(
            "OUT/val mirrors a folder that is named like a training split, which misleads "
            "loaders that go by names; give that folder as SOURCE"
        )
    if alone := dataset.unpaired_masks:
        warnings.append(
            f"{len(alone):,} mask(s), such as {alone[0]}, match no photo by name and are "
            "carried over once"
        )
    return warnings
