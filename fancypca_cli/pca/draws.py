"""Random values that are a pure function of a seed and a key.

NumPy's generators may change between versions; a hash and the inverse normal CDF do not.
"""

import struct
from hashlib import blake2b
from statistics import NormalDist
from unicodedata import normalize

Triple = tuple[float, float, float]

ENTROPY_BYTES = 24
_inverse_cdf = NormalDist().inv_cdf
_three_integers = struct.Struct(">3Q").unpack


def digest(*key: object) -> bytes:
    """Hash a key. Names count as equal in any Unicode form, since macOS decomposes them."""
    text = normalize("NFC", "\0".join(map(str, key)))
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=ENTROPY_BYTES).digest()


def draw_alpha(entropy: bytes, scale: float) -> Triple:
    """Turn random bytes into three independent values from N(0, scale)."""
    # The midpoints of 2**52 steps are exact floats, and never 0 or 1.
    a, b, c = _three_integers(entropy)
    return (
        scale * _inverse_cdf(((a >> 12) + 0.5) / 2**52),
        scale * _inverse_cdf(((b >> 12) + 0.5) / 2**52),
        scale * _inverse_cdf(((c >> 12) + 0.5) / 2**52),
    )


def draw_chance(entropy: bytes) -> float:
    """A value from 0 up to 1, which is independent of what `draw_alpha` makes of the same bytes."""
    return int.from_bytes(blake2b(entropy, digest_size=6).digest()) / 2**48
