"""Copy a palette picture by shifting its colour tables.

That keeps indices, depth, frames, timing and transparency exactly, and encodes nothing.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..pca.draws import Triple
from ..pca.shift import add_shift, nearest_step
from .formats.base import Copier, ImageFormat
from .picture import Copy


class Table(NamedTuple):
    entries: bytes
    entry_size: int = 3
    bgr: bool = False
    framed: Callable[[bytes], bytes] = bytes  # what the file holds for these entries

    def shifted(self, shift: Triple) -> bytes:
        colours = np.frombuffer(self.entries, np.uint8).reshape(1, -1, self.entry_size)
        return self.framed(add_shift(colours, shift[::-1] if self.bgr else shift).tobytes())


def palette_copier(source: ImageFormat, parts: Sequence[bytes | Table]) -> Copier | None:
    """`parts` make up the copy: its tables, and the bytes between them."""
    if not any(isinstance(part, Table) for part in parts):
        return None
    for _ in source.frames():  # a damaged file must fail, though no pixel is needed
        pass

    def copy(shift: Triple) -> Copy:
        data = b"".join(part.shifted(shift) if isinstance(part, Table) else part for part in parts)
        return Copy([data], nearest_step(shift, np.dtype(np.uint8)), "pixels")

    return copy
