"""Parquet, as the Hugging Face Hub has it: a row is a sample, and a column a field.

A picture is encoded bytes, alone or as `{bytes, path}`, at any depth of lists and structs.
"""

import io
import json
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import BadFile, Failure, cause_of
from ..files import MEGABYTE
from ..images.formats import SUFFIXES, name_of_format
from .base import PIECE_BYTES, Picture, Record, RecordCopy, Shard, Writer

_BATCH_BYTES, _BATCH_ROWS = 4 * MEGABYTE, 512  # a batch becomes a row group of each copy
_FEW_ROWS = 64
_PLAIN_TYPES = "string", "large_string", "bool", "int", "uint", "dictionary<values=string"
_WORTH_COMPRESSING = 0.9  # of its plain size, in the source


class _Place(NamedTuple):
    """Where some bytes lie in a row, so that a copy's can be put there."""

    field: str
    holder: Any  # a dict or a list
    key: str | int
    data: bytes | None
    path: str | None


class _Row(NamedTuple):
    batch: Any
    number: int  # in the batch
    values: dict[str, Any]  # of the columns that hold bytes
    places: list[_Place]  # of the sample's pictures


@contextmanager
def reading_parquet() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError, TypeError, KeyError, OverflowError) as error:
        raise BadFile(f"cut off, damaged or unsupported Parquet: {cause_of(error)}") from error


class ParquetShard(Shard):
    keys_are_paths = False
    _rows_read = 0

    @cached_property
    def _parquet(self) -> Any:
        """Python opens the file, since pyarrow cannot take every name."""
        self._seekable = io.FileIO(self.path)
        return pq.ParquetFile(self._seekable, buffer_size=PIECE_BYTES, pre_buffer=False)

    def __exit__(self, *exception: object) -> None:
        with suppress(AttributeError):
            self._seekable.close()
        super().__exit__(*exception)

    @property
    def fraction_read(self) -> float:
        return self._rows_read / max(int(self._parquet.metadata.num_rows), 1)

    @cached_property
    def _binary_columns(self) -> list[str]:
        return [field.name for field in self._parquet.schema_arrow if "binary" in str(field.type)]

    def declared_fields(self) -> list[str]:
        with reading_parquet():
            return self._binary_columns

    def first_cells(self) -> dict[str, list[str]]:
        with reading_parquet():
            schema = self._parquet.schema_arrow
            plain = [f.name for f in schema if str(f.type).startswith(_PLAIN_TYPES)]
            batches = self._parquet.iter_batches(_BATCH_ROWS, columns=plain, use_threads=False)
            return {title: _cells(batch, title) for batch in islice(batches, 1) for title in plain}

    def check_is_whole(self, *, strictly: bool = False) -> None:
        self.declared_fields()  # that reads the footer, which comes last

    def writer(self, copy: int, suffix: str | None) -> Writer:
        with reading_parquet():
            return _ParquetWriter(self._parquet, copy, suffix)

    def batches(self, split_column: str | None = None) -> Iterator[list[Record]]:
        fields: dict[str, bool] = {}  # of bytes: whether each holds pictures
        with reading_parquet():
            for batch in self._parquet.iter_batches(self._rows_a_batch(), use_threads=False):
                samples = list(self._samples(batch, fields, split_column))
                self._rows_read += batch.num_rows
                yield samples

    def _rows_a_batch(self) -> int:
        metadata, largest_row = self._parquet.metadata, 1
        for number in range(metadata.num_row_groups):
            group = metadata.row_group(number)
            largest_row = max(largest_row, group.total_byte_size // max(group.num_rows, 1))
        if largest_row > self.limits.picture:
            raise BadFile(f"its rows are over the limit of {self.limits.picture // MEGABYTE:,} MB")
        if largest_row < _BATCH_BYTES // _FEW_ROWS:  # or it is one picture, stored once for many
            for batch in islice(self._parquet.iter_batches(_FEW_ROWS // 8, use_threads=False), 1):
                largest_row = max(largest_row, batch.nbytes // batch.num_rows)
        return max(min(_BATCH_BYTES // largest_row, _BATCH_ROWS), 1)

    def _samples(
        self, batch: Any, fields: dict[str, bool], split_column: str | None
    ) -> Iterator[Record]:
        rows = batch.select(self._binary_columns).to_pylist()
        found = [[place for title in row for place in _places(row, title, title)] for row in rows]
        _learn(fields, list(chain.from_iterable(found)))
        has_labels = batch.num_columns > len(self._binary_columns)
        splits = _cells(batch, split_column) if split_column else [""] * len(rows)
        for number, values in enumerate(rows):
            places = [place for place in found[number] if fields[place.field]]
            pictures = [Picture(place.field, place.data or b"") for place in places]
            key, row = str(self._rows_read + number), _Row(batch, number, values, places)
            yield Record(key, pictures, has_labels, splits[number], row, _fault(row))


def _learn(fields: dict[str, bool], places: list[_Place]) -> None:
    """Bytes may be sound or anything else, so the first batch that has a field shows its kind."""
    of_pictures = {p.field for p in places if fields.get(p.field) or _is_a_picture(p)}
    for field in {place.field for place in places}:
        if fields.setdefault(field, field in of_pictures) != (field in of_pictures):
            raise BadFile(f"its column {field} holds images, but not in its first rows")


def _is_a_picture(place: _Place) -> bool:
    if place.path and posixpath.splitext(place.path)[1].lower() in SUFFIXES:
        return True
    return name_of_format(place.data or b"") is not None


def _places(holder: Any, index: str | int, field: str) -> Iterator[_Place]:
    value = holder[index]
    if isinstance(value, bytes):
        yield _Place(field, holder, index, value, None)
    elif isinstance(value, dict) and value.keys() == {"bytes", "path"}:
        if value["bytes"] is not None or value["path"]:
            yield _Place(field, value, "bytes", value["bytes"], value["path"])
    elif isinstance(value, dict):
        for name in value:
            yield from _places(value, name, f"{field}.{name}")
    elif isinstance(value, list | tuple):
        for position in range(len(value)):
            yield from _places(value, position, field)


def _fault(row: _Row) -> Failure | None:
    for place in row.places:
        if place.data is None:
            return Failure(place.field, f"has no bytes, and only names the file {place.path}")
    return None


def _cells(batch: Any, title: str) -> list[str]:
    """Where Hugging Face has numbered a column's classes, their names."""
    about = json.loads((batch.schema.metadata or {}).get(b"huggingface", "{}"))
    feature = about.get("info", {}).get("features", {}).get(title, ())
    names = {None: ""} | dict(enumerate(feature["names"] if "names" in feature else ()))
    return [str(names.get(value, value)) for value in batch.column(title).to_pylist()]


class _ParquetWriter(Writer):
    def __init__(self, source: Any, copy: int, suffix: str | None) -> None:
        self._mark, self._suffix, self._sink = f"_pca{copy}", suffix, io.BytesIO()
        self._writer = pq.ParquetWriter(self._sink, source.schema_arrow, **_encodings(source))

    def add(self, batch: list[RecordCopy]) -> list[bytes]:
        if not batch:
            return []
        rows: list[_Row] = [copy.sample.stored for copy in batch]
        with reading_parquet():
            for row, copy in zip(rows, batch, strict=True):
                for number, chunks in copy.photos.items():
                    self._put(row.places[number], b"".join(chunks))

            table = rows[0].batch
            if len(rows) < table.num_rows:
                table = table.take([row.number for row in rows])
            for name in rows[0].values:
                position, field = table.schema.get_field_index(name), table.schema.field(name)
                column = _array([row.values[name] for row in rows], field.type)
                table = table.set_column(position, field, column)
            self._writer.write_batch(_with_small_dictionaries(table))
        return self._written()

    def _put(self, place: _Place, data: bytes) -> None:
        if isinstance(place.holder, tuple):
            raise BadFile(f"its images in {place.field} lie in a map; use a list or a struct")
        place.holder[place.key] = data
        if place.path:
            stem, suffix = posixpath.splitext(place.path)
            place.holder["path"] = stem + self._mark + (self._suffix or suffix)

    def finish(self) -> list[bytes]:
        self._writer.close()
        return self._written()

    def _written(self) -> list[bytes]:
        data = self._sink.getvalue()
        self._sink.truncate(self._sink.seek(0))  # pyarrow counts its own position
        return [data]


def _with_small_dictionaries(batch: Any) -> Any:
    """Each batch would store the whole dictionary again. A short one may be a list of classes."""
    for position, (field, column) in enumerate(zip(batch.schema, batch.columns, strict=True)):
        if pa.types.is_dictionary(field.type) and len(column.dictionary) > _BATCH_ROWS:
            import pyarrow.compute as pc  # slow to import, and seldom needed

            used = column.indices.unique().drop_null().sort()
            indices = pc.index_in(column.indices, used).cast(field.type.index_type)
            values = column.dictionary.take(used)
            column = pa.DictionaryArray.from_arrays(indices, values, ordered=field.type.ordered)
            batch = batch.set_column(position, field, column)
    return batch


def _array(values: list[Any], type: Any) -> Any:
    """As `pa.array`, which copies bytes twice, and spends half a second on importing pandas."""
    if None in values and not pa.types.is_string(type):
        return pa.array(values, type)
    if pa.types.is_struct(type):
        children = [_array([value[field.name] for value in values], field.type) for field in type]
        return pa.StructArray.from_arrays(children, fields=list(type))
    if pa.types.is_string(type):
        pieces = [(value or "").encode() for value in values]
    elif pa.types.is_binary(type):
        pieces = values
    else:
        return pa.array(values, type)
    is_valid = np.packbits([value is not None for value in values], bitorder="little")
    offsets = np.array([0, *accumulate(map(len, pieces))], np.int32)
    buffers = [pa.py_buffer(each) for each in (is_valid, offsets, b"".join(pieces))]
    return pa.Array.from_buffers(type, len(values), buffers)


def _encodings(source: Any) -> dict[str, Any]:
    """Dictionaries, statistics and compression would only cost time on encoded pictures."""
    compression, plain_values = {}, []
    if not source.metadata.num_row_groups:
        return {}
    for number in range(source.metadata.num_columns):
        leaf, chunk = source.schema.column(number), source.metadata.row_group(0).column(number)
        is_binary = leaf.physical_type == "BYTE_ARRAY" and leaf.logical_type.type == "NONE"
        shrank = chunk.total_compressed_size < _WORTH_COMPRESSING * chunk.total_uncompressed_size
        compression[leaf.path] = "snappy" if shrank or not is_binary else "none"
        if not is_binary:
            plain_values.append(leaf.path)
    return {
        "compression": compression,
        "use_dictionary": plain_values,
        "write_statistics": plain_values,
    }
