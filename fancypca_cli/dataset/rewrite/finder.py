"""From the text in a column of an index to the files that it names, and on to their copies.

A column's pattern says which files it may name, and which part of their paths a cell gives. Cells
are written loosely, so letter case, backslashes, leading zeros and the folders of another machine
make no difference.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...errors import BadFile
from ...images.formats import SUFFIXES
from ..tree.listing import Group, Listing
from ..tree.paths import (
    folded,
    folder_of,
    is_a_picture,
    join,
    name_of,
    normalised,
    relative_to,
    shared_depth,
    stem_of,
    suffix_of,
)
from ..tree.patterns import EXT, Pattern, compiled, literal

CELL = "{cell}"
PICTURE_SUFFIX = re.compile(
    rf"(?:{'|'.join(map(re.escape, sorted(SUFFIXES)))})(?![a-z0-9])", re.IGNORECASE
)
_CELL_FOLDERS = "cell**"
_TAIL = re.compile(r"(?<=\.)([A-Za-z]{3,4})[#_]\d+$")  # `a.jpg#0` is the first caption of `a.jpg`

Candidates = dict[str, list[str]]  # the paths that a pattern matches, by what a cell would say


class MisfitLine(BadFile):
    """The fault lies with the layout, and not with the index."""


class Outputs(NamedTuple):
    """What OUT holds, or its `train` or `val` side where --val-fraction makes those."""

    side: str
    of: Callable[[str], dict[int, str]]  # a source's files by copy number; 0 keeps its name
    masks: Container[str] = ()


class Reference(NamedTuple):
    """A file that an index names, and how the index spells it."""

    paths: tuple[str, ...]  # several where a cell names each photo of a sample
    margins: tuple[tuple[int, int], ...]  # for each, what the index leaves off its stem's two ends
    prefix: str
    with_suffix: bool

    def names(self, outputs: Outputs) -> dict[int, str]:
        """The file's copies in OUT, spelled the same way."""
        for path, margins in zip(self.paths, self.margins, strict=True):
            if files := outputs.of(path):
                return {copy: self._spelled(name_of(f), *margins) for copy, f in files.items()}
        return {}

    def _spelled(self, name: str, start: int, ending: int) -> str:
        stem = stem_of(name)
        suffix = name[len(stem) :] if self.with_suffix else ""
        return self.prefix + stem[start : len(stem) - ending] + suffix


class Cell(NamedTuple):
    folder: str  # with its slash
    stem: str  # for a file that is no picture, its whole name
    suffix: str

    @classmethod
    def of(cls, text: str) -> Cell:
        folder, slash, name = text.replace("\\", "/").rstrip("/").rpartition("/")
        if is_a_number(name):
            name = name.removesuffix(".0")
        stem = stem_of(name) if is_a_picture(name) else name
        return cls(folder + slash, stem, name[len(stem) :])

    @property
    def key(self) -> str:
        """A spreadsheet saves `000017` as `17`."""
        return self.stem.lstrip("0") if self.stem.isdigit() else folded(self.stem)

    @property
    def folders(self) -> list[str]:
        """Innermost first."""
        return [name for name in folded(self.folder).split("/")[::-1] if name.strip(".")]


class _Fit(NamedTuple):
    merit: tuple[int, bool, bool]  # the folders that agree, the suffix, and the exact spelling
    pattern: Pattern
    path: str
    margins: tuple[int, int]


def name_in(value: str) -> str:
    return _TAIL.sub(r"\1", value) if value[-1:].isdigit() else value


def is_a_number(text: str) -> bool:
    """pandas saves whole numbers as `17.0` once a column has had a gap."""
    return text.removesuffix(".0").isdigit()


def pattern_of_column(text: str, home: str) -> Pattern:
    """`./` is the index's own folder, and a cell may hold folders of its own."""
    if text.startswith("./"):
        text = join(literal(home), text[2:])
    return compiled(re.sub(r"(^|/)(?:\*\*/)?(?=\{cell\})", r"\1{cell**}/", text.rstrip("/")))


def candidates_in(listing: Listing, pattern: Pattern, are_folders: bool) -> Candidates:
    listing = listing.through_links if listing.links else listing
    if are_folders:
        listing = Listing("", [Group(folder_of(f), "", [f]) for f in sorted(listing.folders)])
    paths, by_key = pattern.files(listing), defaultdict(list)
    for path, text in zip(paths, pattern.keys(paths, ["cell"]), strict=True):
        by_key[Cell.of(text).key].append(path)
    return by_key


class Finder:
    """For one column of one index."""

    def __init__(
        self,
        texts: Sequence[str],
        home: str,
        listing: Listing,
        candidates: Callable[[Pattern, bool], Candidates],
    ) -> None:
        self._home, self.listing = home, listing
        self._patterns: list[tuple[str, Pattern, Candidates]] = []
        self.placeholders: set[str] = set()
        for text in texts:
            pattern = pattern_of_column(text, home)
            if not (own := candidates(pattern, text.endswith("/"))):
                raise MisfitLine(f"the pattern {text} matches no file")
            self._patterns.append((text, pattern, own))
            self.placeholders |= pattern.groups.keys() - {"cell", _CELL_FOLDERS, EXT}
        self.names_folders = any(text.endswith("/") for text in texts)
        self._found: dict[tuple[str, ...], Reference | None] = {}
        self._spellings: dict[str, str] = {}  # of the folders that some cell has given rightly

    def find(self, text: str, row: Mapping[str, str] = {}) -> Reference | None:
        """`row` has the cells of the columns that the pattern uses as placeholders."""
        key = (text, *row.values())
        if key not in self._found:
            self._found[key] = self._reference(Cell.of(text), row)
        return self._found[key]

    def knows(self, text: str) -> bool:
        return any(self._fits(Cell.of(text), {}))

    def texts(self) -> Iterator[tuple[str, Reference | None]]:
        """All that it has been asked to find."""
        return ((key[0], reference) for key, reference in self._found.items())

    def _reference(self, cell: Cell, row: Mapping[str, str]) -> Reference | None:
        if not (fits := list(self._fits(cell, row))):
            return None
        best = max(fits, key=lambda fit: fit.merit)
        margins, folders = {}, dict[Pattern, str]()
        for fit in (fit for fit in fits if fit.merit == best.merit):
            path = self.listing.resolve(fit.path)
            margins[path] = fit.margins
            if (other := folders.setdefault(fit.pattern, folder_of(path))) != folder_of(path):
                raise BadFile(
                    f"{''.join(cell)} could be in {other or '.'} or in {folder_of(path)}; "
                    'a layout can name the column that says which, as in "{class}/{cell}"'
                )
        is_whole = not is_a_picture(best.path) and best.path.endswith(cell.stem)
        prefix = self._prefix(cell, folder_of(best.path))
        return Reference(
            tuple(margins), tuple(margins.values()), prefix, is_whole or bool(cell.suffix)
        )

    def _fits(self, cell: Cell, row: Mapping[str, str]) -> Iterator[_Fit]:
        written = cell.folders
        for text, pattern, candidates in self._patterns:
            for path in candidates.get(cell.key, ()):
                is_elsewhere = written and folded(name_of(folder_of(path))) != written[0]
                if is_elsewhere and self._is_real(cell):  # a missing `cat/2.jpg` is not `dog/2.jpg`
                    continue
                match = pattern.match(path)
                assert match
                values = {name: pattern.value(match, name) for name in pattern.groups}
                if any(folded(values.get(name, own)) != folded(own) for name, own in row.items()):
                    continue
                agreeing = shared_depth(written, folded(path).split("/")[-2::-1]) if written else 0
                needed = values.get(_CELL_FOLDERS, "").count("/")
                if agreeing < (min(needed, len(written)) if "**/{cell}" in text else needed):
                    continue
                has_that_suffix = cell.suffix.lower() in ("", suffix_of(path))
                if has_that_suffix or not text.endswith(CELL):
                    first, last = match.span(pattern.groups["cell"])
                    margins = first - path.rfind("/") - 1, max(path.rfind(".") - last, 0)
                    merit = agreeing, has_that_suffix, cell.stem in name_of(path)
                    yield _Fit(merit, pattern, path, margins)

    def _is_real(self, cell: Cell) -> bool:
        folder = normalised(cell.folder.strip("/"))
        return not self.listing.folders.isdisjoint([folder, join(self._home, folder)])

    def _prefix(self, cell: Cell, folder: str) -> str:
        """A folder that would not lead to the copy, as one of another machine, is spelled anew."""
        tidy = normalised(cell.folder).strip("/")
        is_an_ending = not tidy or f"/{folder}".endswith(f"/{tidy}")
        if is_an_ending or normalised(join(self._home, cell.folder)) == folder:
            self._spellings.setdefault(folder, cell.folder)
            return cell.folder
        # Ultralytics starts from a list's folder only when a path starts with `./`.
        from_here = f"./{relative_to(folder, self._home)}/".replace("././", "./")
        return self._spellings.get(folder, from_here)
