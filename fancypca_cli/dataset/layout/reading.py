"""From the text of a layout file to a layout. Every mistake names its line."""

import difflib
from collections.abc import Callable, Sequence

import yaml

from ...errors import BadFile, FancyPCAError
from ...files import MEGABYTE
from ..rewrite.finder import CELL, pattern_of_column
from ..rewrite.yaml_nodes import as_list, compose, is_nothing
from ..tree.patterns import EXT, ID, compiled
from ..tree.splits import SPLITS, SplitColumn
from .model import GLOB_KEYS, ROLES, IndexRule, Layout, Line, SampleRule

SIZE_LIMIT = 2 * MEGABYTE
_MOST_VALUES = 100_000  # aliases could repeat a long list many times over
_TOP_KEYS = ("samples", "indexes", *GLOB_KEYS, "val_fraction", "undecided")
_SAMPLE_KEYS = (*ROLES, "except", "shards", "split_column", "splits", "plain")
_INDEX_KEYS = ("file", "columns", "split", "split_column", "splits", "shared_draw")

Node = yaml.Node | None


def parse_layout(data: bytes, file: str) -> Layout | None:
    """None for a file that says nothing."""
    try:
        document = compose(data)
    except BadFile as error:
        hint = "indent with spaces, and put patterns in quotes"
        raise FancyPCAError(f"{file}: {error}; {hint}") from error
    if is_nothing(document):
        return None
    return _Reader(file).layout(document)


class _Reader:
    def __init__(self, file: str) -> None:
        self._file, self._values = file, 0

    def layout(self, document: yaml.Node) -> Layout:
        top = self._mapping(document, _TOP_KEYS)
        for key, _ in document.value:
            if key.value.lower() == "undecided":
                raise self._mistake(key, "settle what is undecided, and then delete that key")
        held_out, validation, carry, exclude = (self._globs(top.get(key)) for key in GLOB_KEYS)
        return Layout(
            [self._sample(node) for node in as_list(top.get("samples"))],
            [self._index(node) for node in as_list(top.get("indexes"))],
            held_out,
            validation,
            carry,
            exclude,
            self._fraction(top.get("val_fraction")),
            file=self._file,
        )

    def _sample(self, node: yaml.Node) -> SampleRule:
        keys = self._mapping(node, _SAMPLE_KEYS)
        shards, split_column = self._globs(keys.get("shards")), self._split_column(keys)
        photos, masks, labels = (self._lines(keys.get(role), compiled) for role in ROLES)
        is_plain, lines = self._flag(keys.get("plain")), [*photos, *masks, *labels]
        if not (shards or photos or masks) or (labels and not (photos or shards)):
            raise self._mistake(node, "a sample needs photos")
        if not shards and (is_plain or split_column):
            raise self._mistake(node, "plain and split_column are for a sample with shards")
        if len(lines) > 1 and not shards:
            _check_placeholders(lines)
        excepted = self._globs(keys.get("except"))
        return SampleRule(photos, masks, labels, excepted, shards, split_column, is_plain)

    def _index(self, node: yaml.Node) -> IndexRule:
        if isinstance(node, yaml.ScalarNode):
            return IndexRule(self._globs(node))
        keys = self._mapping(node, _INDEX_KEYS)
        if not (files := self._globs(keys.get("file"))):
            raise self._mistake(node, "an index needs a file")
        columns = {}
        for title, patterns in self._mapping(keys.get("columns")).items():
            columns[title] = [line.text for line in self._lines(patterns, _check_column)]
        split = self._split(keys["split"]) if "split" in keys else ""
        shares_draws = self._flag(keys.get("shared_draw"))
        return IndexRule(files, columns, split, self._split_column(keys), shares_draws)

    def _split_column(self, keys: dict[str, yaml.Node]) -> SplitColumn | None:
        if "split_column" not in keys:
            if "splits" in keys:
                raise self._mistake(keys["splits"], "splits needs a split_column")
            return None
        cells = self._mapping(keys.get("splits")).items()
        meanings = {cell.lower(): self._split(split) for cell, split in cells}
        return SplitColumn(self._text(keys["split_column"]), meanings)

    def _split(self, node: yaml.Node) -> str:
        if (name := self._text(node).lower()) not in SPLITS:
            raise self._mistake(node, f"a split is train, val or test, not {name!r}")
        return SPLITS[name]

    def _fraction(self, node: Node) -> float | None:
        if node is None or is_nothing(node):
            return None
        try:
            if 0 < (fraction := float(self._text(node))) < 1:
                return fraction
        except ValueError:
            pass
        raise self._mistake(node, "val_fraction must be a number between 0 and 1, such as 0.2")

    def _flag(self, node: Node) -> bool:
        if node is None:
            return False
        if (word := self._text(node).lower()) not in ("true", "false"):
            raise self._mistake(node, f"expected true or false, not {word}")
        return word == "true"

    def _globs(self, node: Node) -> list[Line]:
        return self._lines(node, _check_glob)

    def _lines(self, node: Node, check: Callable[[str], object]) -> list[Line]:
        lines = []
        for item in as_list(node):
            text = self._text(item)
            try:
                check(text)
            except BadFile as error:
                raise self._mistake(item, f"{text[:200]} {error}") from error
            lines.append(Line(text, self._place(item)))
        return lines

    def _mapping(self, node: Node, known: Sequence[str] = ()) -> dict[str, yaml.Node]:
        if node is None or is_nothing(node):
            return {}
        if not isinstance(node, yaml.MappingNode):
            raise self._mistake(node, f"expected keys with values, such as {[*known, 'a'][0]}: ...")
        found = {}
        for key, value in node.value:
            name = self._text(key).lower() if known else self._text(key)
            if known and name not in known:
                likely = difflib.get_close_matches(name, known, 1) or known
                raise self._mistake(key, f"unknown key {name}; try {', '.join(likely)}")
            if name in found:
                raise self._mistake(key, f"{name} is given twice")
            found[name] = value
        return found

    def _text(self, node: yaml.Node) -> str:
        self._values += 1
        if self._values > _MOST_VALUES:
            raise self._mistake(node, f"a layout may have {_MOST_VALUES:,} values")
        if not isinstance(node, yaml.ScalarNode):
            raise self._mistake(node, "expected text; a pattern that starts with { needs quotes")
        return str(node.value)

    def _place(self, node: yaml.Node) -> str:
        return f"{self._file}, line {node.start_mark.line + 1}"

    def _mistake(self, node: yaml.Node, what: str) -> FancyPCAError:
        return FancyPCAError(f"{self._place(node)}: {what}")


def _check_placeholders(lines: list[Line]) -> None:
    """A misspelt one would pair the files of one folder with those of all."""
    first = compiled(lines[0].text).groups.keys() - {EXT}
    for line in lines:
        names = compiled(line.text).groups.keys() - {EXT}
        if ID not in names:
            raise line.mistake("needs {id}, to pair with the rest")
        if names - first and first - names:
            slip = f"has {{{min(names - first)}}} and lacks {{{min(first - names)}}}"
            raise line.mistake(f"{slip}; if they are not meant to be one, write * for it")


def _check_glob(text: str) -> None:
    if not text or text.startswith("/") or ".." in text.split("/"):
        raise BadFile("must be a path inside SOURCE, from its top")


def _check_column(text: str) -> None:
    if text.count(CELL) != 1:
        raise BadFile(f"needs one {CELL}, where the column's text goes")
    pattern_of_column(text, "")
