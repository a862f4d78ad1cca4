"""What was recognised, in a form for people and for --json."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import NoUsableImage
from ..files import StrPath
from .paths import folder_of, name_of, stem_of, suffix_of
from .roles import Dataset
from .words import PHOTOS, kind_of_path

_LAYOUTS = {("labels", ".txt"): "YOLO", ("annotations", ".xml"): "Pascal VOC"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xml")
_TABLES_SNIFFED, _BYTES_SNIFFED = 200, 1 << 16


@dataclass
class Overview:
    layouts: list[str]
    held_out: int
    labels: int
    masks: int
    indexes: int
    absent_entries: int
    unselected: int
    other_files: dict[str, int]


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
        held_out=len(dataset.held_out),
        labels=len(dataset.labels),
        masks=len(dataset.masks),
        indexes=len(dataset.indexes),
        absent_entries=sum(index.absent for index in dataset.indexes),
        unselected=len(dataset.unselected),
        other_files=dict(suffixes.most_common()),
    )


def _layouts(dataset: Dataset) -> list[str]:
    layouts = [index.layout for index in dataset.indexes]
    texts = (label for label in dataset.labels if label not in dataset.masks)
    for folder, suffix in sorted({(folder_of(text), suffix_of(text)) for text in texts}):
        names = folder.lower().split("/")
        layouts.append(
            next(filter(None, (_LAYOUTS.get((n, suffix)) for n in names)), "label files")
        )
    if dataset.masks and set(layouts) <= {"label files"}:
        layouts.append("masks")
    folders = {folder_of(photo) for photo in dataset.photos}
    if not layouts and len(folders) > 1 and any(kind_of_path(f) != PHOTOS for f in folders):
        layouts.append("class folders")
    return list(dict.fromkeys(layouts))


def folder_roles(dataset: Dataset) -> list[FolderRole]:
    roles = {
        "photos": dict.fromkeys(dataset.photos, "augmented"),
        "held out": dataset.held_out,
        "masks": dataset.masks,
        "labels": {p: "named after a photo" for p in dataset.labels if p not in dataset.masks},
        "indexes": {index.path: index.layout for index in dataset.indexes},
        "carried": dict.fromkeys(dataset.documents, "class names, licence or README"),
        "other": dict.fromkeys(dataset.others, "not recognised, so not copied"),
        "left out": dict.fromkeys(dataset.unselected, "--exclude or --files-from"),
    }
    counts = Counter(
        (folder_of(path) or ".", role, reason)
        for role, reasons in roles.items()
        for path, reason in reasons.items()
    )
    return sorted(FolderRole(folder, role, n, why) for (folder, role, why), n in counts.items())


def check_has_photos(dataset: Dataset, source: StrPath) -> None:
    if dataset.photos:
        return
    reason = "it has no file with an image suffix"
    if dataset.held_out:
        why = next(iter(dataset.held_out.values()))
        reason = f"every photo is held out ({why}); --exclude an index by its path to overrule it"
    elif dataset.unselected:
        reason = "--exclude or --files-from leaves none"
    elif dataset.masks:
        reason = "every picture is a mask; --plain takes them as photos"
    raise NoUsableImage(f"no usable image in {source}: {reason}", dataset.failures)


def label_warnings(dataset: Dataset) -> list[str]:
    """Point out labels that the copies will lack."""
    warnings = [note for index in dataset.indexes for note in index.warnings]
    if alone := dataset.unpaired_masks:
        warnings.append(
            f"{len(alone):,} mask(s), such as {alone[0]}, match no photo by name and are "
            "carried over once"
        )
    stems = set(map(stem_of, dataset.photos)) if dataset.others else set()
    if namesakes := [path for path in dataset.others if stem_of(path) in stems]:
        warnings.append(
            f"{len(namesakes):,} file(s), such as {namesakes[0]}, are named after photos but are "
            "not labels of a known kind or in a known place, so they are not copied"
        )
    tables = [path for path in dataset.others if suffix_of(path) in _TABLE_SUFFIXES]
    tables = sorted(tables, key=lambda path: path.count("/"))[:_TABLES_SNIFFED]
    listing = [path for path in tables if _names_any(f"{dataset.listing.root}/{path}", stems)]
    listing += [path for path in dataset.others if name_of(path) == "metadata.parquet"]
    if listing:
        more = f" (and {len(listing) - 1:,} more)" if listing[1:] else ""
        warnings.append(
            f"{listing[0]}{more} lists images in a layout that is not known, so it is not copied; "
            "the manifest gives each copy's source"
        )
    return warnings


def _names_any(table: str, stems: set[str]) -> bool:
    """A bare number counts only at the start of a line, where ids are."""
    with suppress(OSError), open(table, encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_BYTES_SNIFFED)
        cells = {cell.strip() for cell in re.split(r"""[\n,;\t"'<>/\\]""", text)} | {*text.split()}
        names = {cell for cell in cells if not cell.replace(".", "").isdigit()}
        return not stems.isdisjoint(
            [*map(stem_of, names), *re.findall(r"(?m)^\d+(?=[,;\t])", text)]
        )
    return False
