"""Read a source once, then make any number of colour-shifted copies of it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from ..pca.draws import Triple
from ..pca.shift import nearest_step
from . import palette
from .decode import frames_of, stored_frames
from .encode import Encoder
from .jpeg.routes import JpegSource
from .opening import JPEG_SIGNATURE, EncodedImage
from .picture import Copy, Frame

_REUSED_BYTES = 8_000_000


class Wanted(NamedTuple):
    """What the copies of a source are to be like."""

    format: str | None  # as Pillow names it; None for the source's own
    quality: int | None
    grey_shifts: bool


class _Source(Protocol):
    def copy(self, shift: Triple) -> Copy: ...


def make_copies(encoded: EncodedImage, shifts: Iterable[Triple], wanted: Wanted) -> Iterator[Copy]:
    """Yield `clip(source + shift)` as a file, for each shift in 8-bit levels."""
    with encoded.decoding():
        source = _open_source(encoded, wanted)
        for shift in shifts:
            yield source.copy(shift)


def _open_source(encoded: EncodedImage, wanted: Wanted) -> _Source:
    data = encoded.data
    if data.startswith(JPEG_SIGNATURE) and wanted.format in (None, "JPEG") and not wanted.quality:
        return JpegSource(encoded, wanted.grey_shifts)

    image = encoded.open()
    assert image.format
    target = wanted.format or image.format
    if target == image.format and (tables := palette.find_tables(target, data)):
        for _ in frames_of(image, data):  # a damaged file must fail, though no pixel is needed
            pass
        return palette.PaletteSource(data, tables)

    encoder = Encoder(image.format, target, wanted.quality, data)
    is_apng = target == image.format == "PNG" and getattr(image, "is_animated", False)
    frames = encoder.fit_to_format(list((stored_frames if is_apng else frames_of)(image, data)))
    return _PixelSource(frames if wanted.grey_shifts else [f.in_colour() for f in frames], encoder)


class _PixelSource:
    def __init__(self, frames: list[Frame], encoder: Encoder) -> None:
        self._frames, self._encoder = frames, encoder
        self._made: dict[Triple, Copy] = {}  # small shifts often round to the same one
        self._room = _REUSED_BYTES // sum(frame.pixels.nbytes for frame in frames)

    def copy(self, shift: Triple) -> Copy:
        taken = nearest_step(shift, self._frames[0].pixels.dtype)
        if not (made := self._made.get(taken)):
            chunks = self._encoder.encode([frame.shifted(taken) for frame in self._frames])
            made = Copy(chunks, taken, "pixels", self._encoder.losses)
            if len(self._made) < self._room:
                self._made[taken] = made
        return made
