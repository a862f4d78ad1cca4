"""A Parquet file that names photos. Its rows are read as JSON Lines, so a table's rules apply."""

import json
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import BadFile
from ...shards.parquet import reading_parquet
from ..layout.model import IndexRule
from .base import Outputs
from .finder import Finder
from .tables import Table

_ROW = ""  # the key of a row's number, which is nested so that it is never taken for an id


class ParquetTable(Table):
    def __init__(self, path: str, rule: IndexRule, finders: dict[str, Finder], text: str) -> None:
        super().__init__(path, rule, finders, text)
        first_row = json.loads(text.partition("\n")[0] or "{}")
        if any(isinstance(first_row.get(title), int) for title in finders):
            raise BadFile("it names photos in a column of numbers, which cannot name their copies")

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        text = as_text(data).encode()
        rewritten = b"".join(super().rewrite(text, outputs))
        if rewritten == text:
            return [data]
        rows = [json.loads(line) for line in rewritten.splitlines()]
        with reading_parquet():
            table = _parse(data).take(pa.array([row[_ROW][_ROW] for row in rows], pa.int64()))
            for position, field in enumerate(table.schema):
                if _holds_text(field.type):
                    values = [row[field.name] for row in rows]
                    column = _with_texts(table.column(position).combine_chunks(), values)
                    table = table.set_column(position, field, column)
            sink = pa.BufferOutputStream()
            pq.write_table(table, sink)
            return [sink.getvalue().to_pybytes()]


def as_text(data: bytes) -> str:
    columns = {}
    with reading_parquet():
        table = _parse(data)
        for field, column in zip(table.schema, table.columns, strict=True):
            if _holds_text(field.type) or str(field.type).startswith(("int", "uint", "bool")):
                columns[field.name] = column.to_pylist()
    lines = []
    for number, values in enumerate(zip(*columns.values(), strict=True)):
        row = dict(zip(columns, values, strict=True)) | {_ROW: {_ROW: number}}
        lines.append(json.dumps(row, default=lambda value: None))
    return "\n".join(lines)


def _parse(data: bytes) -> Any:
    return pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)


def _holds_text(type: Any) -> bool:
    return "string" in str(type) and not str(type).startswith("map")


def _with_texts(array: Any, values: list[Any]) -> Any:
    """Only the strings come from `values`. All else, such as bytes and times, stays as stored."""
    if not _holds_text(array.type):
        return array
    if pa.types.is_struct(array.type):
        children = [
            _with_texts(child, [value and value[field.name] for value in values])
            for field, child in zip(array.type, array.flatten(), strict=True)
        ]
        return pa.StructArray.from_arrays(children, fields=list(array.type), mask=array.is_null())
    if not pa.types.is_nested(array.type):
        return array if values == array.to_pylist() else pa.array(values, array.type)
    items = _with_texts(array.flatten(), [item for value in values for item in value or ()])
    offsets = [0, *accumulate(len(value or ()) for value in values)]
    return pa.LargeListArray.from_arrays(offsets, items, mask=array.is_null()).cast(array.type)
