"""Walk SOURCE."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..errors import Failure, FancyPCAError, cause_of
from ..images.opening import SUFFIXES
from ..own_files import DEFAULT_PREVIEW, is_preview, marks_output
from ..progress import Advance
from .paths import is_within, join, stem_of, suffix_of, upwards

SIDECAR_SUFFIXES = (".txt", ".xml", ".json", ".caption")


@dataclass
class Listing:
    """Paths are relative to `root`, and sorted."""

    root: str
    pictures: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)  # to folders inside SOURCE
    trees: dict[str, str] = field(default_factory=dict)  # SOURCE and followed links: real path
    output_folders: int = 0
    failures: list[Failure] = field(default_factory=list)

    def spellings(self, path: str) -> Iterator[str]:
        """The path, and its other names through links."""
        yield path
        for link, target in self.links.items():
            if is_within(path, target) and not is_within(link, target):
                yield join(link, path[len(target) :].lstrip("/"))


def list_tree(path: str, advance: Advance) -> Listing:
    listing = Listing(path, trees={"": os.path.realpath(path)})
    pending = [""]
    while pending:
        folder = pending.pop()
        try:
            pending += _list_folder(listing, folder, advance)
        except OSError as error:
            if not folder:
                raise FancyPCAError(f"{path}: {cause_of(error)}") from error
            listing.failures.append(Failure(folder, f"cannot list the folder: {cause_of(error)}"))
    if DEFAULT_PREVIEW in listing.pictures and is_preview(os.path.join(path, DEFAULT_PREVIEW)):
        listing.pictures.remove(DEFAULT_PREVIEW)
    if sys.getfilesystemencoding() != "utf-8" and not all(map(str.isascii, listing.pictures)):
        raise FancyPCAError("file names are not being read as UTF-8; set PYTHONUTF8=1")
    listing.pictures.sort()
    listing.others.sort()
    listing.links = dict(sorted(listing.links.items()))
    return listing


def list_one(root: str, name: str) -> Listing:
    beside = (stem_of(name) + suffix for suffix in sorted(SIDECAR_SUFFIXES))
    labels = [label for label in beside if label != name and os.path.isfile(f"{root}/{label}")]
    return Listing(root, [name], labels, trees={"": os.path.realpath(f"{root}/{name}")})


def _list_folder(listing: Listing, folder: str, advance: Advance) -> list[str]:
    """Add the folder's files to the listing, and return its subfolders."""
    prefix = f"{folder}/" if folder else ""
    files, subfolders, links = [], [], []
    with os.scandir(f"{listing.root}/{folder}") as entries:
        for count, entry in enumerate(entries, 1):
            name = entry.name
            if count % 10_000 == 0:
                advance(10_000)
            if name[0] in "._f":  # one cheap test in front of three
                if marks_output(name) and folder:
                    listing.output_folders += 1
                    return []
                if _is_hidden(name) or marks_output(name):
                    continue
            if entry.is_file(follow_symlinks=False):
                files.append(prefix + name)
            elif entry.is_dir(follow_symlinks=False):
                subfolders.append(prefix + name)
            elif os.path.isdir(entry):
                links.append(prefix + name)
            elif os.path.isfile(entry) or not os.path.exists(entry):  # a dead link fails by name
                files.append(prefix + name)
    advance(len(files) % 10_000)
    for path in files:
        (listing.pictures if suffix_of(path) in SUFFIXES else listing.others).append(path)
    return subfolders + [link for link in links if _follow(listing, link)]


def _follow(listing: Listing, link: str) -> bool:
    target, root = os.path.realpath(f"{listing.root}/{link}"), listing.trees[""]
    inside = target[len(root) :].lstrip("/")
    if is_within(target, root) and not any(map(_is_hidden, inside.split("/"))):
        listing.links[link] = inside
        return False
    above = list(upwards(link))[1:]
    if any(is_within(os.path.realpath(f"{listing.root}/{path}"), target) for path in above):
        return False  # it leads back up, round and round
    listing.trees[link] = target
    return True


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"
