"""What every kind of index provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence

from ...errors import BadFile
from ..layout.model import IndexRule
from ..tree.paths import join
from ..tree.splits import SplitColumn, stricter
from .finder import Finder, Reference
from .finder import Outputs as Outputs


class NoDatasetYaml(BadFile):
    pass


class Index(ABC):
    kind: str  # for the summary
    is_in_source = True

    def __init__(self, path: str, rule: IndexRule, finders: Mapping[str, Finder] = {}) -> None:
        self.path, self.rule, self.finders = path, rule, finders
        self.splits: dict[str, str] = {}  # for each file or folder that it names; may be empty
        self.rows: dict[tuple[str, ...], None] = {}  # those that name several files
        self.endings: dict[str, int] = {}  # file: how much of its stem the index leaves off
        self.other_files: list[str] = []  # that its loader reads too
        self.lists: dict[str, str] = {}  # other indexes that it names, each with its split
        self.names_nothing = False  # though it has rows
        self.absent = 0  # entries that name no file in SOURCE
        self.unknown_splits: set[str] = set()
        self.warnings: list[str] = []

    def add_row(self, references: Sequence[Reference | None], split_cell: str = "") -> None:
        split = self.rule.split_column.split_of(split_cell) if self.rule.split_column else ""
        if split is None:
            self.unknown_splits.add(split_cell[:40])
        paths: list[str] = []
        for reference in filter(None, references):
            paths += reference.paths
            for path, (_, ending) in zip(reference.paths, reference.margins, strict=True):
                if ending:
                    self.endings[path] = ending
        self.add_places(paths, split or self.rule.split)
        self.absent += not paths
        if len(paths) > 1:
            self.rows[tuple(paths)] = None

    def add_places(self, places: Iterable[str], split: str) -> None:
        for place in places:
            if self.splits.setdefault(place, split) != split:
                self.splits[place] = stricter(self.splits[place], split)

    def files(self, sides: Sequence[str]) -> dict[str, str]:
        """Its names in OUT, and the side that each describes."""
        return {join(side, self.path): side for side in sides}

    @abstractmethod
    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        """Return the index for OUT. One in which no entry changes keeps its bytes."""


def split_named(name: str) -> str:
    return SplitColumn("", {}).split_of(name) or ""
