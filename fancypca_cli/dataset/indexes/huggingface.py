"""Hugging Face's `metadata.csv` and `metadata.jsonl`: a row per image, named in `file_name`."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from ...errors import BadFile
from ...files import decode_text, encode_text, parse_json
from ..paths import folder_of, is_within, name_of, suffix_of
from ..words import words_of
from .base import Index, Outputs, Reference
from .locator import Locator

_MASK_WORDS = {"mask", "label", "annotation", "segmentation", "seg", "gt"}

# Keys are the column's name in JSON, and its position in CSV, where names can repeat.
Row = dict[Any, Any]


@dataclass
class Metadata(Index):
    references: dict[str, Reference] = field(default_factory=dict)
    columns: list[Any] = field(default_factory=list)  # those that name files, the photo's first

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        header, rows = _parse(self.path, data)
        if all(list(self._copies(row, outputs)) == [row] for row in rows):
            return [data]
        copies = (copy for row in rows for copy in self._copies(row, outputs))
        if suffix_of(self.path) == ".jsonl":
            return (f"{json.dumps(row)}\n".encode() for row in copies)
        return map(_csv_line, chain([header], copies))

    def _copies(self, row: Row, outputs: Outputs) -> Iterator[Row]:
        names = {}
        for column in self.columns:
            if (name := _file_in(row, column)) or column == self.columns[0]:
                names[column] = (
                    self.references[name].names(outputs) if name in self.references else {}
                )
        for copy in names[self.columns[0]]:
            cells = {column: files.get(copy) or files.get(0) for column, files in names.items()}
            if all(cells.values()):
                yield row | cells


def read(path: str, locator: Locator) -> Index | None:
    if name_of(path).lower() not in ("metadata.csv", "metadata.jsonl"):
        return None
    data = locator.read(path)
    if b"file_name" not in data.replace(b"\0", b""):
        return None
    header, rows = _parse(path, data)
    columns = [key for key, title in header.items() if f"_{title}".endswith("_file_name")]
    if not columns:
        if any(title.endswith("file_names") for title in header.values()):
            return None  # several images a row, which is left to the warning about tables
        raise BadFile("has no file_name column; a CSV needs commas, and its header on line 1")
    masks = [column for column in columns if _MASK_WORDS & {*words_of(header[column])}]
    columns.sort(key=lambda column: (column in masks, header[column] != "file_name"))

    index = Metadata(path, "Hugging Face", columns=columns)
    names = (_file_in(row, column) for row in rows for column in columns)
    located = locator.locate(filter(None, names), path).items()
    index.references = {n: found for n, found in located if is_within(found.path, folder_of(path))}
    for row in rows:
        photo = index.references.get(_file_in(row, columns[0]))
        index.absent += photo is None
        index.photos += [photo.path] if photo else []
        for column in masks:
            if column != columns[0] and (mask := index.references.get(_file_in(row, column))):
                index.masks.setdefault(mask.path, []).extend([photo.path] if photo else [])
    return index


def _file_in(row: Row, column: Any) -> str:
    cell = row.get(column)
    return cell.strip() if isinstance(cell, str) else ""


def _parse(path: str, data: bytes) -> tuple[Row, list[Row]]:
    text = decode_text(data)
    if suffix_of(path) == ".jsonl":
        lines = enumerate(text.replace("\r", "\n").split("\n"), 1)
        rows = [_json_row(number, line) for number, line in lines if line.strip()]
        return {key: key for row in rows for key in row}, rows
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    reader = csv.reader(io.StringIO(text, newline=""), strict=True)
    try:
        header, *rows = (dict(enumerate(cells)) for cells in reader if "".join(cells).strip())
    except csv.Error as error:
        raise BadFile(f"not valid CSV on line {reader.line_num}: {error}") from error
    return {position: title.strip() for position, title in header.items()}, rows


def _json_row(number: int, line: str) -> Row:
    try:
        row = parse_json(encode_text(line))
    except BadFile as error:
        raise BadFile(f"line {number}: {error}") from error
    if not isinstance(row, dict):
        raise BadFile(f"line {number} is not a JSON object")
    return row


def _csv_line(row: Row) -> bytes:
    line = io.StringIO()
    csv.writer(line).writerow(row.values())
    return encode_text(line.getvalue())
