"""GIF. A copy is its source's blocks with other colour tables."""

from collections.abc import Iterator
from functools import cached_property

from PIL import GifImagePlugin

from ...pca.shift import Pixels
from ..palette import Table, palette_copier
from ..picture import are_all_grey, to_pixels
from .base import Copier, Declared, ImageFormat, Wanted

_EXTENSION, _FRAME, _END = b"!,;"
# A frame's timing and transparency, the number of loops in two dialects, and a colour profile.
_ALLOWED_EXTENSIONS = (
    b"!\xf9",
    b"!\xff\x0bNETSCAPE2.0",
    b"!\xff\x0bANIMEXTS1.0",
    b"!\xff\x0bICCRGBG1",
)


class Format(ImageFormat):
    plugin = GifImagePlugin.GifImageFile
    ending = b"\0;"
    is_grey = False

    def declared(self) -> Declared:
        return Declared(1, 8)

    def current_pixels(self) -> Pixels:
        if self.image.mode == "L" and "transparency" in self.image.info:
            return to_pixels(self.image.convert("LA"))
        pixels = super().current_pixels()  # Pillow gives later frames as RGB or RGBA
        return pixels[..., 2:] if pixels.shape[2] > 2 and self._has_only_greys else pixels

    @cached_property
    def _has_only_greys(self) -> bool:
        tables = (part for part in _parts(self.data) if isinstance(part, Table))
        return all(are_all_grey(table.colours) for table in tables)

    def shortcut(self, wanted: Wanted) -> Copier | None:
        assert self.image  # the header is valid
        return palette_copier(self, list(_parts(self.data)))


def _parts(data: bytes) -> Iterator[bytes | Table]:
    """The file may have a table, and each frame one of its own."""
    position = 13 + _table_size(data[10])
    yield data[:13]
    if position > 13:
        yield Table(data[13:position])
    while position < len(data) and data[position] != _END:
        start = position
        if data[start] == _FRAME:
            pixels = start + 10 + _table_size(data[start + 9])
            position = _end_of_pieces(data, pixels + 1)
            yield data[start : start + 10]
            if pixels > start + 10:
                yield Table(data[start + 10 : pixels])
            yield data[pixels:position]
        elif data[start] == _EXTENSION:
            position = _end_of_pieces(data, start + 2)
            if data.startswith(_ALLOWED_EXTENSIONS, start):
                yield data[start:position]
        else:  # readers pass over stray bytes
            position += 1
    yield bytes([_END])


def _table_size(flags: int) -> int:
    return 3 * (2 << (flags & 7)) if flags & 0x80 else 0


def _end_of_pieces(data: bytes, position: int) -> int:
    """Data comes in pieces that give their length, and ends with an empty one."""
    while position < len(data) and data[position]:
        position += 1 + data[position]
    return position + 1
