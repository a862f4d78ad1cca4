"""The header of a JPEG that can be spliced; any other kind is declined."""

import math
import struct
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from . import segments
from .huffman import LARGEST_DC_SIZE, Declined, HuffmanTable, huffman_table, with_all_dc_codes

SEQUENTIAL_FRAMES = (0xC0, 0xC1)
HUFFMAN_TABLES = 0xC4
QUANTISATION_TABLES = 0xDB
RESTART_INTERVAL = 0xDD

FINE_QUANTISER = 3  # a step of 3/8 level, which rounds no shift visibly
_WEIGHTS_IN_RGB = (1, 1.09, 0.83)  # the mean square of a level of Y, Cb and Cr
_RIPPLES = 0.28  # their height in levels, over the mean of the quantisers, as measured


class Component(NamedTuple):
    """Y, Cb or Cr, with the number of blocks that it has in each group of the scan."""

    blocks: int
    dc_quantiser: int
    dc_table: HuffmanTable
    ac_table: HuffmanTable


class Header(NamedTuple):
    data: bytes  # the tables, the frame and the start of the scan
    pixels: int
    blocks: int
    runs: int  # the parts of the scan between restart markers
    components: list[Component]
    has_fine_steps: bool
    rounding_error: float  # the mean square, in levels of RGB, that these steps leave of a shift
    ripples: float  # how far the brightness overshoots beside a hard edge


@dataclass
class _Tables:
    frame: bytes = b""
    restart_interval: int = 0  # in groups of blocks
    huffman: dict[int, tuple[bytes, bytes]] = field(default_factory=dict)
    quantisers: dict[int, bytes] = field(default_factory=dict)


def read_header(data: bytes) -> tuple[Header, int]:
    """Accept one sequential, Huffman-coded, 8-bit scan in YCbCr or grey.

    Return its header, and where its scan starts.
    """
    found, scan_start = segments.read_segments(data)
    if segments.adobe_transform(found) not in (None, 1):
        raise Declined
    if scan_start != len(segments.START_OF_IMAGE) + sum(4 + len(body) for _, body in found):
        raise Declined  # stray bytes may be what is left of a segment
    header = _header_of(tuple(each for each in found if each[0] not in segments.METADATA_MARKERS))
    if header is None:
        raise Declined
    return header, scan_start


@lru_cache(maxsize=16)  # the files of a set often share theirs
def _header_of(coding: tuple[segments.Segment, ...]) -> Header | None:
    tables, written = _Tables(), []
    try:
        *before_scan, scan = coding
        if scan[0] != segments.START_OF_SCAN:
            return None
        for marker, payload in before_scan:
            if marker == HUFFMAN_TABLES:
                written.append((marker, _take_huffman_tables(tables, payload)))
            else:
                _take_tables(tables, marker, payload)
                written.append((marker, payload))
        return _header(segments.coding_segments([*written, scan]), tables, scan[1])
    except Declined, LookupError, ValueError, struct.error:
        return None


def _take_tables(tables: _Tables, marker: int, payload: bytes) -> None:
    if marker in SEQUENTIAL_FRAMES and not tables.frame:
        tables.frame = payload
    elif marker == QUANTISATION_TABLES:
        for number, table in struct.iter_unpack("B64s", payload):
            if number > 3:
                raise Declined
            tables.quantisers[number] = table
    elif marker == RESTART_INTERVAL:
        [tables.restart_interval] = struct.unpack(">H", payload)
    else:
        raise Declined


def _take_huffman_tables(tables: _Tables, payload: bytes) -> bytes:
    """Return them as a copy has them: a shifted difference may need a code that is missing."""
    rewritten = b""
    while payload:
        number, counts = payload[0], payload[1:17]
        end = 17 + sum(counts)
        symbols, is_dc = payload[17:end], number < 0x10
        if number & ~0x13 or end > len(payload) or (is_dc and max(symbols) > LARGEST_DC_SIZE):
            raise Declined
        if is_dc:
            counts, symbols = with_all_dc_codes(counts, symbols)
        tables.huffman[number] = counts, symbols
        rewritten += bytes([number]) + counts + symbols
        payload = payload[end:]
    return rewritten


def _header(data: bytes, tables: _Tables, scan: bytes) -> Header:
    precision, height, width, count = struct.unpack_from(">BHHB", tables.frame)
    names, samplings, quantisers = tables.frame[6::3], tables.frame[7::3], tables.frame[8::3]
    factors = [divmod(sampling, 16) for sampling in samplings]
    across, down = factors[0]
    if not (
        precision == 8
        and 0 < min(height, width) <= max(height, width) <= 65500
        and count in (1, 3)
        and count == len(set(names)) == scan[0]
        and len(scan) == 4 + 2 * count
        and scan[1:-3:2] == names != b"RGB"
        and scan[-3:] == b"\x00\x3f\x00"  # coefficients 0 to 63, at full precision
        and all(0 < h <= 4 and 0 < v <= 4 and across % h == down % v == 0 for h, v in factors)
    ):
        raise Declined
    if count == 1:  # a lone component is coded block by block, whatever its factors say
        across, down = factors[0] = 1, 1

    steps = [tables.quantisers[number][0] for number in quantisers]
    if not all(steps):
        raise Declined
    huffman = {number: huffman_table(*table) for number, table in tables.huffman.items()}
    components = [
        Component(h * v, step, huffman[pair >> 4], huffman[0x10 | pair & 15])
        for (h, v), step, pair in zip(factors, steps, scan[2:-3:2], strict=True)
        if pair >> 4 < 4
    ]
    per_group = sum(component.blocks for component in components)
    if len(components) != count or per_group > 10:
        raise Declined
    groups = math.ceil(width / (8 * across)) * math.ceil(height / (8 * down))
    runs = math.ceil(groups / (tables.restart_interval or groups))
    ripples = _RIPPLES * sum(tables.quantisers[quantisers[0]]) / 64
    pairs = zip(steps, _WEIGHTS_IN_RGB, strict=False)
    rounding = sum(weight * (step / 8) ** 2 / 12 for step, weight in pairs)
    size, is_fine = (width * height, groups * per_group, runs), max(steps) <= FINE_QUANTISER
    return Header(data, *size, components, is_fine, rounding, ripples)
