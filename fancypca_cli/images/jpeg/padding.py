"""How many bits at the end of a scan are only padding?

A scan is filled up to a whole byte with at most seven 1-bits, but its data may end in 1-bits
too. Decoding from the start would settle it and cost as much as a re-encode. Instead we list
every way in which the last block can end, of which there are two kinds: with the end-of-block
code, or with its 63rd AC coefficient. The true ending is always on the list, and nearly always
alone.
"""

from .huffman import (
    AC_COEFFICIENTS,
    END_OF_BLOCK,
    LONGEST_CODE,
    SIXTEEN_ZEROS,
    Declined,
    HuffmanTable,
)

_LONGEST_SYMBOL = LONGEST_CODE + 10
LONGEST_BLOCK_BYTES = 64 * (LONGEST_CODE + 11) // 8


def padding_after_end_of_block(ending: bytes, table: HuffmanTable) -> set[int]:
    """The padding, if the scan ends with that code. The code holds a 0, so it fits one way."""
    if END_OF_BLOCK not in table.symbols:
        return set()
    code, length = table.code(END_OF_BLOCK)
    bits = int.from_bytes(ending[-3:])
    return {n for n in range(_trailing_ones(ending) + 1) if bits >> n & (1 << length) - 1 == code}


def padding_after_full_block(ending: bytes, table: HuffmanTable) -> set[int]:
    """The paddings that leave 63 coefficients, and no end-of-block code, before them."""
    bits = int.from_bytes(ending[-LONGEST_BLOCK_BYTES - 1 :]) << LONGEST_CODE
    # Working backwards: from this many bits before the end, (coefficients to come, padding).
    runs = {n: (0, n) for n in range(_trailing_ones(ending) + 1)}
    paddings: set[int] = set()
    distance, furthest = 0, max(runs)
    while distance < min(furthest + _LONGEST_SYMBOL, 8 * len(ending)):
        distance += 1
        try:
            symbol, length = table.read(bits >> distance & 0xFFFF)
        except Declined:
            continue
        zeros, size = divmod(symbol, 16)
        following = runs.get(distance - length - size)
        if following is None or (size == 0 and symbol != SIXTEEN_ZEROS):
            continue
        coefficients, padding = following[0] + zeros + 1, following[1]
        if coefficients == AC_COEFFICIENTS:
            paddings.add(padding)
        elif coefficients < AC_COEFFICIENTS:
            runs[distance], furthest = (coefficients, padding), distance
    return paddings


def _trailing_ones(ending: bytes) -> int:
    last = ending[-1]
    return min((~last & last + 1).bit_length() - 1, 7)
