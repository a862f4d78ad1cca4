"""A layout as the text of a layout file, with comments that say what each line does."""

from collections.abc import Iterator, Sequence
from itertools import islice

from ..dataset import Dataset
from ..tree.listing import Listing
from ..tree.paths import name_of, split_for_number
from ..tree.splits import SplitColumn
from .model import GLOB_KEYS, ROLES, IndexRule, Line, SampleRule
from .samples import Members, members_of


def layout_text(dataset: Dataset) -> str:
    layout, listing = dataset.layout, dataset.listing
    lines = ["# A draft by `fancypca layout`. Check it, and keep it as fancypca.yaml in SOURCE."]
    if layout.samples:
        lines.append("samples:")
        lines += (line for rule in layout.samples for line in _item(_sample(rule, dataset)))
    if layout.indexes:
        lines.append("indexes:")
        lines += (line for rule in layout.indexes for line in _item(_index(rule, listing)))
    for key in GLOB_KEYS:
        lines += _globs(key, getattr(layout, key), listing)
    if layout.val_fraction:
        lines.append(f"val_fraction: {layout.val_fraction}")
    if dataset.doubts:
        lines.append("undecided:  # give these files their lines above, and then delete this key")
    for doubt in dataset.doubts:
        lines += [f"  - files: {_list(doubt.globs)}", f"    why: {_quoted(doubt.cause)}"]
        choices = (_quoted(choice.in_a_layout) for choice in doubt.choices)
        lines += ["    choices:", *(f"      - {choice}" for choice in choices)]
    return "\n".join(lines)


def _item(lines: Iterator[str]) -> Iterator[str]:
    yield from (f"  - {line}" for line in islice(lines, 1))
    yield from (f"    {line}" for line in lines)


def _sample(rule: SampleRule, dataset: Dataset) -> Iterator[str]:
    listing = dataset.listing
    yield from _globs("shards", rule.shards, listing)
    members = [] if rule.shards else members_of(rule, listing)
    comments = {each.line: _about_files(each, dataset.endings) for each in members}
    for role in ROLES:
        yield from _values(role, {n.text: comments.get(n, n.why) for n in getattr(rule, role)})
    yield from _globs("except", rule.excepted, listing)
    yield from _split_column(rule.split_column)
    if rule.plain:
        yield "plain: true"


def _about_files(members: Members, endings: dict[str, int]) -> str:
    start, end = split_for_number(path := members.paths[0], endings.get(path, 0))
    example = f"{name_of(path)} -> {name_of(start)}_pca1{end}"
    return f"{_files(len(members.paths))}, {members.line.why}: {example}"


def _index(rule: IndexRule, listing: Listing) -> Iterator[str]:
    yield from _globs("file", rule.files, listing)
    if rule.columns:
        columns = (f"{_quoted(title)}: {_list(texts)}" for title, texts in rule.columns.items())
        yield f"columns: {{{', '.join(columns)}}}"
    if rule.split:
        yield f"split: {rule.split}"
    yield from _split_column(rule.split_column)
    if rule.shares_draws:
        yield "shared_draw: true"


def _split_column(column: SplitColumn | None) -> Iterator[str]:
    if column:
        yield f"split_column: {_quoted(column.name)}"
    if column and column.meanings:
        meanings = (f"{_quoted(cell)}: {split}" for cell, split in column.meanings.items())
        yield f"splits: {{{', '.join(meanings)}}}"


def _globs(key: str, lines: Sequence[Line], listing: Listing) -> Iterator[str]:
    return _values(key, {t: f"{_files(len(listing.matching(t)))}, {why}" for t, why in lines})


def _values(key: str, comments: dict[str, str]) -> Iterator[str]:
    values = [f"{_quoted(text)}  # {_escaped(comment)}" for text, comment in comments.items()]
    if len(values) == 1 and key not in GLOB_KEYS:
        yield f"{key}: {values[0]}"
    elif values:
        yield f"{key}:"
        yield from (f"  - {value}" for value in values)


def _files(count: int) -> str:
    return "1 file" if count == 1 else f"{count:,} files"


def _list(texts: Sequence[str]) -> str:
    quoted = ", ".join(map(_quoted, texts))
    return quoted if len(texts) == 1 else f"[{quoted}]"


def _quoted(text: str) -> str:
    return '"' + _escaped(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _escaped(text: str) -> str:
    """Python's escapes are YAML's too."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
