"""The header of a JPEG that can be spliced; any other kind is declined."""

import math
import struct
from dataclasses import dataclass, field
from typing import NamedTuple

from . import segments
from .huffman import Declined, HuffmanTable, huffman_table

SEQUENTIAL_FRAMES = (0xC0, 0xC1)
HUFFMAN_TABLES = 0xC4
QUANTISATION_TABLES = 0xDB
RESTART_INTERVAL = 0xDD

COARSEST_QUANTISER = 3  # a step of 3/8 level; coarser ones would round the shift visibly


class Component(NamedTuple):
    """Y, Cb or Cr, with the number of blocks that it has in each group of the scan."""

    blocks: int
    dc_quantiser: int
    dc_table: HuffmanTable
    ac_table: HuffmanTable


class Header(NamedTuple):
    data: bytes  # the tables, the frame and the start of the scan
    scan_start: int  # where the source's scan starts
    pixels: int
    blocks: int
    components: list[Component]


@dataclass
class _Tables:
    frame: bytes = b""
    huffman: dict[int, tuple[bytes, bytes]] = field(default_factory=dict)
    dc_quantisers: dict[int, int] = field(default_factory=dict)


def read_header(data: bytes) -> Header:
    """Accept one sequential, Huffman-coded, 8-bit scan in YCbCr or grey, with no restarts."""
    try:
        return _read(data)
    except (LookupError, ValueError, struct.error):
        raise Declined from None


def _read(data: bytes) -> Header:
    found, scan_start = segments.read_segments(data)
    if found[-1][0] != segments.START_OF_SCAN or segments.adobe_transform(found) not in (None, 1):
        raise Declined
    if scan_start != len(segments.START_OF_IMAGE) + sum(4 + len(body) for _, body in found):
        raise Declined  # stray bytes may be what is left of a segment
    tables = _Tables()
    for marker, payload in found[:-1]:
        if marker not in segments.METADATA_MARKERS:
            _take_tables(tables, marker, payload)
    layout = _layout(tables, found[-1][1])
    return Header(segments.coding_segments(found), scan_start, *layout)


def _take_tables(tables: _Tables, marker: int, payload: bytes) -> None:
    if marker in SEQUENTIAL_FRAMES and not tables.frame:
        tables.frame = payload
    elif marker == QUANTISATION_TABLES:
        for number, dc_quantiser in struct.iter_unpack("BB63x", payload):
            if number > 3:
                raise Declined
            tables.dc_quantisers[number] = dc_quantiser
    elif marker == HUFFMAN_TABLES:
        while payload:
            number, counts = payload[0], payload[1:17]
            end = 17 + sum(counts)
            symbols = payload[17:end]
            if number & ~0x13 or (number < 0x10 and max(symbols) > 11):
                raise Declined
            tables.huffman[number] = counts, symbols
            payload = payload[end:]
    elif (marker, payload) != (RESTART_INTERVAL, b"\0\0"):
        raise Declined


def _layout(tables: _Tables, scan: bytes) -> tuple[int, int, list[Component]]:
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

    if not all(0 < tables.dc_quantisers[number] <= COARSEST_QUANTISER for number in quantisers):
        raise Declined
    huffman = {number: huffman_table(*table) for number, table in tables.huffman.items()}
    components = [
        Component(h * v, tables.dc_quantisers[q], huffman[pair >> 4], huffman[0x10 | pair & 15])
        for (h, v), q, pair in zip(factors, quantisers, scan[2:-3:2], strict=True)
        if pair >> 4 < 4
    ]
    per_group = sum(component.blocks for component in components)
    if len(components) != count or per_group > 10:
        raise Declined
    groups = math.ceil(width / (8 * across)) * math.ceil(height / (8 * down))
    return width * height, groups * per_group, components
