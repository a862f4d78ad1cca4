"""Walk SOURCE."""

import os
import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, starmap
from typing import NamedTuple

from ...errors import Failure, FancyPCAError, cause_of
from ...images.formats import SUFFIXES
from ...own_files import is_preview, listed_outputs, marks_output
from ...progress import Advance
from ...shards import is_an_archive, shard_suffix
from ...system import is_a_real_folder, real_path
from .paths import (
    by_folder,
    by_suffix,
    folded,
    folder_of,
    is_a_picture,
    is_within,
    join,
    matching,
    name_of,
    starting_with,
    stem_of,
    upwards,
    with_parents,
)

HUB_SETTINGS = ".huggingface.yaml"  # hidden, but a part of the dataset
_FEW_PNGS = 100
_OF_THE_SYSTEM = ("__MACOSX", "$RECYCLE.BIN", "System Volume Information")


class Group(NamedTuple):
    folder: str
    suffix: str
    paths: list[str]


@dataclass(eq=False)
class Listing:
    """Paths are relative to `root`, and sorted."""

    root: str
    groups: list[Group] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)  # to folders inside SOURCE
    trees: dict[str, str] = field(default_factory=dict)  # SOURCE and followed links: real path
    output_folders: int = 0
    failures: list[Failure] = field(default_factory=list)

    @cached_property
    def groups_of_pictures(self) -> list[Group]:
        return [group for group in self.groups if group.suffix in SUFFIXES]

    @cached_property
    def pictures(self) -> list[str]:
        return sorted(chain.from_iterable(group.paths for group in self.groups_of_pictures))

    @cached_property
    def folder_names(self) -> set[str]:
        """Folded, and with those above SOURCE."""
        return set(map(folded, chain(map(name_of, self.folders), self.root.split("/"))))

    @cached_property
    def others(self) -> list[str]:
        return sorted(chain.from_iterable(g.paths for g in self.groups if g.suffix not in SUFFIXES))

    @cached_property
    def folders(self) -> set[str]:
        """Those that hold files or links, however deep."""
        return with_parents([*(group.folder for group in self.groups), *map(folder_of, self.links)])

    def has(self, path: str) -> bool:
        paths = self.pictures if is_a_picture(path) else self.others
        return bisect_left(paths, path) < bisect_right(paths, path)

    def matching(self, glob: str) -> list[str]:
        return [*matching(glob, self.pictures), *matching(glob, self.others)]

    def under(self, place: str) -> list[str]:
        """The files that a loader finds in a folder, if it follows links; or the file itself."""
        real = self.resolve(place)
        if real not in self.folders:
            return [real]
        whole = self.through_links if self.links else self
        start, lists = real and f"{real}/", (whole.pictures, whole.others)
        return [self.resolve(path) for paths in lists for path in starting_with(start, paths)]

    @cached_property
    def through_links(self) -> Listing:
        """With each file that a link leads to under that name too."""
        groups = list(self.groups)
        for link, target in self.links.items():
            for folder, suffix, paths in self.groups if not is_within(link, target) else ():
                if is_within(folder, target):
                    aliases = [link + path[len(target) :] for path in paths]
                    groups.append(Group(folder_of(aliases[0]), suffix, aliases))
        return Listing(self.root, groups)

    def resolve(self, path: str) -> str:
        """The listed name of a path that may go through links."""
        if not self.links:
            return path
        resolved = ""
        for name in path.split("/"):
            resolved = join(resolved, name)
            resolved = self.links.get(resolved, resolved)
        return resolved


class _Outputs:
    """The files that earlier runs wrote inside SOURCE. The user's own may lie among them."""

    def __init__(self, root: str, known: set[str]) -> None:
        self._root = root
        self._paths = set(known)
        self._without_a_record: list[str] = []  # folders, in which the names have to do

    def add(self, folder: str, records: list[str]) -> None:
        for record in records:
            names = listed_outputs(f"{self._root}/{folder}/{record}")
            if names is None:
                self._without_a_record.append(folder)
            else:
                self._paths.update(f"{folder}/{name}" for name in names)

    def without(self, folder: str, paths: list[str]) -> list[str]:
        for top in self._without_a_record:
            if is_within(folder, top):
                paths = [path for path in paths if not self._is_named_as_one(path[len(top) + 1 :])]
        return [path for path in paths if path not in self._paths]

    def _is_named_as_one(self, name: str) -> bool:
        """As a copy, or as the file of SOURCE that it mirrors."""
        if re.search(r"_pca\d", name_of(name)):
            return True
        mirrored = name, re.sub(r"^(train|val)/", "", name)
        return any(os.path.lexists(f"{self._root}/{path}") for path in mirrored)


def list_tree(path: str, advance: Advance, passed_over: set[str]) -> Listing:
    listing = Listing(path, trees={"": real_path(path)})
    pending, outputs = [""], _Outputs(path, passed_over)
    while pending:
        folder = pending.pop()
        try:
            pending += _list_folder(listing, folder, outputs, advance)
        except OSError as error:
            if not folder:
                raise FancyPCAError(f"{path}: {cause_of(error)}") from error
            listing.failures.append(Failure(folder, f"cannot list the folder: {cause_of(error)}"))
    listing.groups.sort()
    if sys.getfilesystemencoding() != "utf-8" and not all(map(str.isascii, listing.pictures)):
        raise FancyPCAError("file names are not being read as UTF-8; set PYTHONUTF8=1")
    listing.links = dict(sorted(listing.links.items()))
    return listing


def listing_of(paths: Iterable[str]) -> Listing:
    """Of names alone."""
    folders = by_folder(dict.fromkeys(paths))
    return Listing("", sorted(chain.from_iterable(starmap(_groups, folders.items()))))


def list_one(root: str, name: str) -> Listing:
    """One shard; or one image, and the files beside it that have its stem."""
    trees = {"": real_path(f"{root}/{name}")}
    if shard_suffix(name) or is_an_archive(name):
        return Listing(root, _groups("", [name]), trees=trees)
    stem, beside = folded(stem_of(name)), []
    with suppress(OSError), os.scandir(root) as entries:
        beside = [e.name for e in entries if folded(e.name).startswith(stem) and e.is_file()]
    if name not in beside:  # some disks find a file in any letter case
        name = next((each for each in beside if folded(each) == folded(name)), name)
    namesakes = (each for each in beside if stem_of(each) in (stem_of(name), name) and each != name)
    labels = [each for each in namesakes if not is_a_picture(each)]
    return Listing(root, _groups("", [name, *labels]), trees=trees)


def _groups(folder: str, files: list[str]) -> list[Group]:
    return [Group(folder, *each) for each in by_suffix(sorted(files)).items()]


def _list_folder(listing: Listing, folder: str, outputs: _Outputs, advance: Advance) -> list[str]:
    """Add the folder's files to the listing, and return its subfolders."""
    prefix = f"{folder}/" if folder else ""
    files, subfolders, links, records = [], [], [], []
    with os.scandir(f"{listing.root}/{folder}") as entries:
        for count, entry in enumerate(entries, 1):
            name = entry.name
            if count % 10_000 == 0:
                advance(10_000)
            if name[0] in "._$Sf":  # one cheap test in front of several
                if marks_output(name) and folder and entry.is_file(follow_symlinks=False):
                    records.append(name)
                if _is_hidden(name) or marks_output(name):
                    continue
            if entry.is_file(follow_symlinks=False):
                files.append(prefix + name)
            elif is_a_real_folder(entry):
                subfolders.append(prefix + name)
            elif os.path.isdir(entry):
                links.append(prefix + name)
            elif os.path.isfile(entry) or not os.path.exists(entry):  # a dead link fails by name
                files.append(prefix + name)
    advance(len(files) % 10_000)
    if records:
        listing.output_folders += 1
        outputs.add(folder, records)
    files, links = outputs.without(folder, files), outputs.without(folder, links)
    if not folder:
        files = _without_previews(listing.root, files)
    listing.groups += _groups(folder, files)
    return subfolders + [link for link in links if _follow(listing, link)]


def _without_previews(root: str, names: list[str]) -> list[str]:
    """Only a file's start shows that it is one, so among many PNGs the name has to help."""
    suspects = [name for name in names if name.endswith(".png")]
    if len(suspects) > _FEW_PNGS:
        suspects = [name for name in suspects if "preview" in name]
    previews = {name for name in suspects if is_preview(f"{root}/{name}")}
    return [name for name in names if name not in previews]


def _follow(listing: Listing, link: str) -> bool:
    target, root = real_path(f"{listing.root}/{link}"), listing.trees[""]
    inside = target[len(root) :].lstrip("/")
    if is_within(target, root) and not any(map(_is_hidden, inside.split("/"))):
        listing.links[link] = inside
        return False
    above = list(upwards(link))[1:]
    if any(is_within(real_path(f"{listing.root}/{path}"), target) for path in above):
        return False  # it leads back up, round and round
    listing.trees[link] = target
    return True


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != HUB_SETTINGS) or name in _OF_THE_SYSTEM
