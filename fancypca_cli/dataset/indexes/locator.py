"""Find the pictures that an index names. Its paths are often partial, or from another machine."""

import posixpath
from collections.abc import Callable, Iterable
from functools import cached_property
from unicodedata import normalize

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
from ..source import Source
from ..words import LABELS, kind_of_path, split_of_path
from .base import Reference


class Locator:
    def __init__(self, source: Source, listing: Listing) -> None:
        self.source, self.listing = source, listing
        self.list_splits: dict[str, str | None] = {}  # text files that a YAML names as splits

    def read(self, path: str) -> bytes:
        return self.source.read_index(path)

    @cached_property
    def pictures(self) -> dict[str, str]:
        """From every spelling of a picture's path to the listed one."""
        listing = self.listing
        return {
            name: picture for picture in listing.pictures for name in listing.spellings(picture)
        }

    @cached_property
    def others(self) -> set[str]:
        return set(self.listing.others)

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
        true one. Doubtful matches count only if there are no surer ones, since a missing
        `cat/1.jpg` is not `dog/1.jpg`.
        """
        tiers: list[dict[str, Reference]] = [{}, {}, {}]
        home = folder_of(index)
        for name in dict.fromkeys(names):
            written, stem, suffix = _parse(name)
            path, doubt = self._exact(written, stem + suffix, home) if suffix else None, 0
            if path is None:
                path, doubt = self._likeliest(written, stem, suffix, index)
            if path is None:
                continue
            folder = folder_of(path)
            tidy = posixpath.normpath(written).strip("/")
            leads_there = tidy == "." or f"/{folder}".endswith(f"/{tidy}")
            if not (leads_there or posixpath.normpath(join(home, written)) == folder):
                written = respell(folder) and respell(folder) + "/"
            tiers[doubt][name] = Reference(self.pictures[path], written, bool(suffix))
        return next(filter(None, tiers), {})

    def _exact(self, written: str, name: str, home: str) -> str | None:
        """From the index's folder or one above it, perhaps without another machine's folders."""
        parts = written.strip("/").split("/")
        for start in range(max(len(parts) - 1, 1)):
            for base in [*upwards(home), join(home, "images")]:
                path = posixpath.normpath(join(base, join("/".join(parts[start:]), name)))
                if path in self.pictures:
                    return path
        return None

    def _likeliest(
        self, written: str, stem: str, suffix: str, index: str
    ) -> tuple[str | None, int]:
        """Return a picture of that name, and the doubt about it, from 0 to 2."""
        home, parent = folder_of(index), name_of(written.rstrip("/").rstrip("."))
        in_parent = self._by_ending.get(f"{parent}/{stem}") if parent else None
        said = split_of_path(written) or split_of_path(home)
        candidates = [
            path
            for path in in_parent or self._by_ending.get(stem, [])
            if suffix.lower() in ("", suffix_of(path))
            and (not said or split_of_path(folder_of(path)) in (None, said))
        ]
        if not candidates:
            return None, 0
        split = said or split_of_path(index)

        def likelihood(path: str) -> tuple[int, ...]:
            folders = path.split("/")[:-1]
            return (
                shared_depth(folders[::-1], written.split("/")[-2::-1]),
                kind_of_path(folder_of(path)) != LABELS,
                split_of_path(folder_of(path)) == split,
                shared_depth(folders, home.split("/")),
                suffix_of(path) != ".png",
            )

        path = max(candidates, key=likelihood) if candidates[1:] else candidates[0]
        if in_parent or (not parent and folder_of(path) in (home, join(home, "images"))):
            return path, 0
        in_its_split = not split or split_of_path(folder_of(path)) in (None, split)
        return path, 1 if in_its_split and not parent else 2


def _parse(name: str) -> tuple[str, str, str]:
    """Split a name into its folder, with the slash, its stem, and its image suffix if any."""
    folder, slash, last = name.strip().replace("\\", "/").rpartition("/")
    cut = len(stem_of(last)) if suffix_of(last) in SUFFIXES else len(last)
    return folder + slash, normalize("NFC", last[:cut]), last[cut:]
