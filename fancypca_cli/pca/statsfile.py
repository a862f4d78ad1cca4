"""The stats file: what it holds, and what is wrong with a bad one."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import files
from ..errors import BadFile
from ..options import Share
from .moments import Moments, Totals
from .white import FULL_SCALE

FORMAT = "fancypca-stats"
VERSION = 2  # only for a white level, which a release that reads version 1 would miss
SIZE_LIMIT = files.MEGABYTE
NESTING_LIMIT = 16

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Fitted:
    """What `fit` saw. The shares of one fit have the same `selection`."""

    moments: Moments
    images: int
    failed: int
    size: int
    shard: Share | None = None
    selection: str | None = None


def render(
    arrays: dict[str, Floats | None], fitted: Fitted | None, white: int | None, is_inferred: bool
) -> str:
    document: dict[str, object] = {"format": FORMAT, "version": 1}
    if white:
        document |= {"version": VERSION, "white": white, "white_is_inferred": is_inferred}
    document |= {name: array.tolist() for name, array in arrays.items() if array is not None}
    if fitted:
        moments = fitted.moments
        document |= {
            "images": fitted.images,
            "failed": fitted.failed,
            "pixels": moments.pixels,
            "size": fitted.size,
            "sums": {"channels": moments.scaled.channels, "products": moments.scaled.products},
        }
        if moments.needs_a_white:
            document["sums_16_bit"] = asdict(moments.raw) | {"peak": moments.peak}
        if fitted.shard:
            document |= {"shard": fitted.shard, "selection": fitted.selection}
    lines = (f'  "{key}": {json.dumps(value)}' for key, value in document.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def read(path: files.StrPath) -> bytes:
    """Read no further than the limit: the path may be a pipe, which has no size."""
    with files.open_input(path) as file:
        data = file.read(SIZE_LIMIT + 1)
    files.check_size(len(data), SIZE_LIMIT)
    return data


def check_replaceable(path: files.StrPath) -> None:
    files.check_replaceable(path, "stats file that fancypca wrote", _is_stats_file)


def _is_stats_file(path: files.StrPath) -> bool:
    try:
        return _document(read(path)).get("format") == FORMAT
    except BadFile:
        return False


def parse(data: bytes) -> tuple[Floats, Floats, Floats | None, Fitted | None, int | None, bool]:
    """Return the fields of `Stats`."""
    document = _document(data)
    if document.get("format", FORMAT) != FORMAT:
        raise BadFile(f"not a stats file: its format is {document['format']!r}")
    if (version := document.get("version", VERSION)) not in (1, VERSION):
        fix = "get a newer fancypca" if type(version) is int else "it must be a whole number"
        raise BadFile(f"has version {version!r}, and this release reads up to {VERSION}; {fix}")

    values = _numbers(document, "eigenvalues", (3,))
    vectors = _numbers(document, "eigenvectors", (3, 3))
    mean = _numbers(document, "mean", (3,)) if document.get("mean") else None
    fitted = _fitted(document) if "sums" in document else None
    white = document.get("white")
    if type(white) is not int and (white is not None or (fitted and fitted.moments.needs_a_white)):
        raise BadFile('"white" must be a whole number')
    return values, vectors, mean, fitted, white, document.get("white_is_inferred") is True


def _document(data: bytes) -> dict[str, Any]:
    if not data.strip():
        raise BadFile("empty; write it with `fancypca fit`")
    document = files.parse_json(data)
    if not isinstance(document, dict):
        raise BadFile('expected a JSON object with "eigenvalues" and "eigenvectors"')
    level: list[Any] = [document]
    for _ in range(NESTING_LIMIT):
        groups = (item.values() if isinstance(item, dict) else item for item in level)
        level = [item for group in groups for item in group if isinstance(item, dict | list)]
    if level:
        raise BadFile(f"nested deeper than the limit of {NESTING_LIMIT} levels")
    return document


def _numbers(document: dict[str, Any], key: str, shape: tuple[int, ...]) -> Floats:
    cells = np.array(document.get(key), dtype=object)
    if cells.shape != shape or not all(type(cell) in (int, float) for cell in cells.flat):
        raise BadFile(f'"{key}" must be {" rows of ".join(map(str, shape))} numbers')
    if not all(abs(cell) < 1e300 for cell in cells.flat):
        raise BadFile(f'"{key}" holds a number that is not finite')
    return cells.astype(np.float64)


def _fitted(document: dict[str, Any]) -> Fitted:
    damaged = BadFile('its counts or "sums" are damaged; fit again, or remove "sums"')
    try:
        pixels, *counts = (document[key] for key in ("pixels", "images", "failed", "size"))
        raw, peak = Totals(), 0
        if deep := document.get("sums_16_bit"):
            raw, peak = _totals(deep["pixels"], deep), deep["peak"]
        scaled = _totals(pixels - raw.pixels, document["sums"])
        shard = Share(*document["shard"]) if "shard" in document else None
    except KeyError, TypeError, ValueError:
        raise damaged from None
    if not (_are_counts(pixels, peak, *counts, *(shard or ())) and peak <= FULL_SCALE):
        raise damaged
    images, failed, size = counts
    moments = Moments(scaled, raw, peak)
    return Fitted(moments, images, failed, size, shard, str(document.get("selection")))


def _totals(pixels: int, sums: dict[str, Any]) -> Totals:
    channels, products = tuple(sums["channels"]), tuple(sums["products"])
    if (len(channels), len(products)) != (3, 6) or not _are_counts(pixels, *channels, *products):
        raise ValueError
    return Totals(pixels, channels, products)


def _are_counts(*numbers: object) -> bool:
    return all(type(number) is int and 0 <= number < 2**128 for number in numbers)
