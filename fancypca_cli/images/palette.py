"""Copy a palette picture by shifting its colour tables.

That keeps indices, depth, frames, timing and transparency exactly, and encodes nothing.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..pca.draws import Triple
from ..pca.shift import Pixels, add_shift, in_grey, nearest_step
from .formats.base import Copier, ImageFormat
from .picture import Copy, are_all_grey


class Table(NamedTuple):
    entries: bytes
    entry_size: int = 3
    bgr: bool = False
    framed: Callable[[bytes], bytes] = bytes  # what the file holds for these entries

    @property
    def colours(self) -> Pixels:
        return np.frombuffer(self.entries, np.uint8).reshape(1, -1, self.entry_size)

    def shifted(self, shift: Triple) -> bytes:
        return self.framed(add_shift(self.colours, shift[::-1] if self.bgr else shift).tobytes())


def palette_copier(source: ImageFormat, parts: Sequence[bytes | Table]) -> Copier | None:
    """`parts` make up the copy: its tables, and the bytes between them."""
    tables = [part for part in parts if isinstance(part, Table)]
    if not tables:
        return None
    for _ in source.frames():  # a damaged file must fail, though no pixel is needed
        pass
    is_grey = all(are_all_grey(table.colours) for table in tables)

    def copy(shift: Triple) -> Copy:
        taken = nearest_step(in_grey(shift) if is_grey else shift)
        data = b"".join(part.shifted(taken) if isinstance(part, Table) else part for part in parts)
        return Copy([data], taken, "pixels")

    return copy
