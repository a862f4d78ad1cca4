"""Read each index as its line of the layout says. A folder of photos need not wait for YAML."""

from collections.abc import Mapping
from functools import cache, lru_cache, partial

from ...errors import BadFile, FancyPCAError, cause_of
from ...shards import check_pyarrow
from ..doubts import Doubt
from ..layout.model import IndexRule
from ..tree.listing import HUB_SETTINGS, Listing
from ..tree.paths import folder_of, name_of, suffix_of
from ..tree.source import Source
from ..tree.splits import TRAIN, stricter
from . import coco
from .base import Index
from .finder import Finder, MisfitLine, candidates_in
from .tables import Table, text_of
from .timm import TIMM_FILES, TimmInfo


class UnknownSplits(BadFile):
    pass


class NeedsPyarrow(BadFile):
    pass


def is_a_card(path: str) -> bool:
    return name_of(path) in ("README.md", HUB_SETTINGS)


def is_a_yaml(path: str) -> bool:
    return suffix_of(path) in (".yaml", ".yml") and not is_a_card(path)


class IndexReader:
    """It remembers what it has read, since the guesser tries out the lines that it drafts."""

    def __init__(self, source: Source, listing: Listing, makes_splits: bool) -> None:
        self.source, self.listing, self._makes_splits = source, listing, makes_splits
        self._read: dict[str, Index] = {}
        self._candidates = cache(partial(candidates_in, listing))
        self.outline = lru_cache(1)(lambda path: coco.outline_of(source.read_index(path)))

    def read_all(self, rules: Mapping[str, IndexRule]) -> tuple[list[Index], list[Doubt]]:
        """A YAML comes first, because it says of which split a list is."""
        indexes, broken = [], []
        lists: dict[str, str] = {}
        for path in sorted(rules, key=lambda path: (not is_a_yaml(path), path)):
            rule = rules[path]
            rule = rule._replace(split=stricter(rule.split, lists.get(path, "")))
            try:
                indexes.append(self.read(path, rule))
                lists |= indexes[-1].lists
                if indexes[-1].names_nothing:
                    raise MisfitLine("no row names a file that its columns' patterns match")
            except BadFile as error:
                gives_splits = rule.split_column or rule.split not in ("", TRAIN) or is_a_yaml(path)
                cause = f"{error} (see {rule.files[0].why})"
                if isinstance(error, MisfitLine):
                    raise FancyPCAError(f"{path}: {cause}") from error
                broken.append(Doubt([path], cause, bool(gives_splits), is_broken=True))
        coco.share_strides(indexes)
        self.outline.cache_clear()
        # A card is written last, since it lists the other indexes that OUT has.
        return sorted(indexes, key=lambda index: (is_a_card(index.path), index.path)), broken

    def read(self, path: str, rule: IndexRule) -> Index:
        earlier = self._read.get(path)
        if earlier is None or _meaning(earlier.rule) != _meaning(rule):
            try:
                self._read[path] = self._parse(path, rule)
            except MemoryError as error:
                raise FancyPCAError(f"{path}: {cause_of(error)}") from None
        index = self._read[path]
        index.rule = rule
        if unknown := sorted(index.unknown_splits)[:5]:
            raise UnknownSplits(f"it has splits that are not known: {', '.join(unknown)}")
        return index

    def text(self, path: str) -> str:
        """Of a table."""
        data = self.source.read_index(path)
        if suffix_of(path) != ".parquet":
            return text_of(data)
        try:
            check_pyarrow("it may name photos")
        except FancyPCAError as error:
            raise NeedsPyarrow(str(error)) from error
        from .parquet import as_text

        return as_text(data)

    def is_coco(self, path: str) -> bool:
        """Any JSON file that is one object, in any encoding; a table is a list, or lines."""
        start = self.source.read_start(path, 1 << 16).translate(None, b"\0\r\xef\xbb\xbf\xfe\xff")
        return suffix_of(path) == ".json" and start.lstrip()[:1] == b"{" and b'}\n{"' not in start

    def _parse(self, path: str, rule: IndexRule) -> Index:
        if is_a_card(path):
            from .card import Card

            return Card(path, rule, self.listing, self.source.read_index(path))
        if is_a_yaml(path):
            from .yolo import DatasetYaml

            data = self.source.read_index(path)
            return DatasetYaml(path, rule, self.listing, data, self._makes_splits)

        if not rule.columns and name_of(path) in TIMM_FILES:
            return TimmInfo(path, rule, self.source.read_index(path))
        if not rule.columns:
            raise MisfitLine('it needs columns, such as {file_name: "images/{cell}"}')
        finders = {
            title: Finder(texts, folder_of(path), self.listing, self._candidates)
            for title, texts in rule.columns.items()
        }
        if self.is_coco(path):
            return coco.Coco(path, rule, finders, self.outline(path))
        text = self.text(path)
        if suffix_of(path) != ".parquet":
            return Table(path, rule, finders, text)
        from .parquet import ParquetTable

        return ParquetTable(path, rule, finders, text)


def _meaning(rule: IndexRule) -> object:
    return rule.columns, rule.split, rule.split_column
