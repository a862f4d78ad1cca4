"""Find the pictures that an index names. Its paths are often partial, or from another machine."""

import posixpath
from collections.abc import Callable, Iterable
from functools import cached_property
from unicodedata import normalize

from ...files import read_file
from ...images.opening import SUFFIXES
from ..listing import Listing
from ..paths import (
    folder_of,
    join,
    name_of,
    shared_depth,
    stem_of,
    suffix_of,
    upwards,
    with_parents,
)
from ..words import LABELS, kind_of_path, split_of_path
from .base import SIZE_LIMIT, Reference


class Locator:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.list_splits: dict[str, str | None] = {}  # text files that a YAML names as splits

    def read(self, path: str) -> bytes:
        return read_file(f"{self.listing.root}/{path}", SIZE_LIMIT)

    @cached_property
    def pictures(self) -> dict[str, str]:
        """From every spelling of a picture's path to the listed one."""
        listing = self.listing
        return {
            name: picture for picture in listing.pictures for name in listing.spellings(picture)
        }

    @cached_property
    def folders(self) -> set[str]:
        return with_parents(map(folder_of, self.pictures))

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        """Keys are "stem" and "folder/stem"."""
        endings: dict[str, list[str]] = {}
        for path in self.pictures:
            stem = normalize("NFC", stem_of(path))
            endings.setdefault(stem, []).append(path)
            endings.setdefault(f"{name_of(folder_of(path))}/{stem}", []).append(path)
        return endings

    def has_stem(self, name: str) -> bool:
        return _parse(name)[1] in self._by_ending

    def locate(
        self,
        names: Iterable[str],
        index: str,
        respell: Callable[[str], str] = lambda folder: folder,
    ) -> dict[str, Reference]:
        """Return a reference for each name that is found.

        A folder that would not lead to the picture inside OUT is replaced by `respell` of the
        true one. Doubtful matches count only if there are no others, since a missing `cat/1.jpg`
        is not `dog/1.jpg`.
        """
        sure: dict[str, Reference] = {}
        doubtful: dict[str, Reference] = {}
        home = folder_of(index)
        for name in dict.fromkeys(names):
            written, stem, suffix = _parse(name)
            path, is_sure = self._best(written, stem, suffix, index)
            if path is None:
                continue
            folder = folder_of(path)
            tidy = posixpath.normpath(written).strip("/")
            leads_there = tidy == "." or f"/{folder}".endswith(f"/{tidy}")
            if not (leads_there or posixpath.normpath(join(home, written)) == folder):
                written = respell(folder) and respell(folder) + "/"
            found = sure if is_sure else doubtful
            found[name] = Reference(self.pictures[path], written, bool(suffix))
        return sure or doubtful

    def _best(self, written: str, stem: str, suffix: str, index: str) -> tuple[str | None, bool]:
        home = folder_of(index)
        for base in [*upwards(home), join(home, "images")] if suffix else []:
            path = posixpath.normpath(join(base, written.lstrip("/") + stem + suffix))
            if path in self.pictures:
                return path, True

        parent = name_of(written.rstrip("/").rstrip("."))
        in_parent = self._by_ending.get(f"{parent}/{stem}") if parent else None
        candidates = in_parent or self._by_ending.get(stem, [])
        said = split_of_path(written)
        candidates = [
            path
            for path in candidates
            if suffix.lower() in ("", suffix_of(path))
            and (not said or split_of_path(folder_of(path)) in (None, said))
        ]
        if not candidates:
            return None, False
        split = said or split_of_path(index)

        def likelihood(path: str) -> tuple[int, ...]:
            folders = path.split("/")[:-1]
            return (
                shared_depth(folders[::-1], written.split("/")[-2::-1]),
                split_of_path(folder_of(path)) == split,
                shared_depth(folders, home.split("/")),
                kind_of_path(folder_of(path)) != LABELS,
                suffix_of(path) != ".png",
            )

        path = max(candidates, key=likelihood) if candidates[1:] else candidates[0]
        in_its_split = not split or split_of_path(folder_of(path)) in (None, split)
        return path, bool(in_parent) or (in_its_split and not parent)


def _parse(name: str) -> tuple[str, str, str]:
    """Split a name into its folder, with the slash, its stem, and its image suffix if any."""
    folder, slash, last = name.replace("\\", "/").rpartition("/")
    cut = len(stem_of(last)) if suffix_of(last) in SUFFIXES else len(last)
    return folder + slash, normalize("NFC", last[:cut]), last[cut:]
