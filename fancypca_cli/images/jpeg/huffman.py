"""JPEG's Huffman tables, and the way it writes a signed number."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from operator import mul

LONGEST_CODE = 16
AC_COEFFICIENTS = 63
END_OF_BLOCK, SIXTEEN_ZEROS = 0x00, 0xF0
LARGEST_DC_SIZE = 11  # in bits
_LENGTHS = [bytes([length]) for length in range(1, LONGEST_CODE + 1)]

Bits = tuple[int, int]  # a run of bits, most significant first, and its length


class Declined(Exception):
    """The file, or the wanted change, is not one that the splicer fully understands."""


class HuffmanTable:
    """Codes are dealt out in order, shortest first, so a count per length defines them."""

    def __init__(self, counts: bytes, symbols: bytes) -> None:
        self.symbols = symbols
        self._lengths = b"".join(map(mul, _LENGTHS, counts, strict=False))
        # Each code, padded with zeros to 16 bits, and lastly the first unused one.
        self._starts = list(accumulate([0x10000 >> n for n in self._lengths], initial=0))
        if not 0 < len(symbols) == len(self._lengths) <= 256 or self._starts[-1] > 0xFFFF:
            raise Declined

    def read(self, next_16_bits: int) -> tuple[int, int]:
        """Return the symbol that these bits start with, and the length of its code."""
        index = bisect_right(self._starts, next_16_bits) - 1
        if index == len(self.symbols):
            raise Declined
        return self.symbols[index], self._lengths[index]

    def end_of_ac(self, data: bytes, start: int) -> int:
        """Return the bit at which a block's AC coefficients end, if they begin at bit `start`.

        Each symbol gives a run of zeros and the size of the coefficient after it.
        """
        bits, last = int.from_bytes(data) << LONGEST_CODE, 8 * len(data)
        position, seen = start, 0
        while seen < AC_COEFFICIENTS:
            if position > last:
                raise Declined
            symbol, length = self.read(bits >> last - position & 0xFFFF)
            size = symbol & 15
            position += length + size
            if size == 0 and symbol != SIXTEEN_ZEROS:
                break
            seen += (symbol >> 4) + 1
        return position

    def code(self, symbol: int) -> Bits:
        """Return a symbol's code. An optimised table has only the codes that its file needed."""
        index = self.symbols.find(symbol)
        if index < 0:
            raise Declined
        length = self._lengths[index]
        return self._starts[index] >> (LONGEST_CODE - length), length

    def write_number(self, number: int) -> Bits:
        """A number is the code for its size in bits, then that many digits."""
        size = abs(number).bit_length()
        code, length = self.code(size)
        digits = number if number >= 0 else number + (1 << size) - 1
        return code << size | digits, length + size


def with_all_dc_codes(counts: bytes, symbols: bytes) -> tuple[bytes, bytes]:
    """The code of all 1-bits is never dealt out, so longer ones fit in and leave the rest alone."""
    missing = bytes(size for size in range(LARGEST_DC_SIZE + 1) if size not in symbols)
    length = len(counts.rstrip(b"\0")) + len(missing).bit_length()
    if not missing or length > LONGEST_CODE:
        return counts, symbols
    return counts[: length - 1] + bytes([len(missing)]) + counts[length:], symbols + missing


def read_number(digits: int, size: int) -> int:
    """Undo `write_number`: digits that start with 0 stand for a negative number."""
    return digits if digits.bit_length() == size else digits - (1 << size) + 1


# Most files use the standard's example tables.
huffman_table = lru_cache(maxsize=32)(HuffmanTable)
