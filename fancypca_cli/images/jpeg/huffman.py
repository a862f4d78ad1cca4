"""JPEG's Huffman tables, and the way it writes a signed number."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from operator import mul

LONGEST_CODE = 16
_LENGTHS = [bytes([length]) for length in range(1, LONGEST_CODE + 1)]

Bits = tuple[int, int]  # a run of bits, most significant first, and its length


class Declined(Exception):
    """The file, or the wanted change, is not one that the splicer fully understands."""


class HuffmanTable:
    """Codes are dealt out in order, shortest first, so a count per length defines them."""

    def __init__(self, counts: bytes, symbols: bytes) -> None:
        self.symbols = symbols
        self._lengths = b"".join(map(mul, _LENGTHS, counts))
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


def read_number(digits: int, size: int) -> int:
    """Undo `write_number`: digits that start with 0 stand for a negative number."""
    return digits if digits.bit_length() == size else digits - (1 << size) + 1


# Most files use the standard's example tables.
huffman_table = lru_cache(maxsize=32)(HuffmanTable)
