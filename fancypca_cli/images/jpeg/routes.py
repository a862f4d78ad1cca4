"""Choose how each JPEG copy of a picture is made: `splice`, `master` or `pixels`.

The choice rests on the source's bytes and the copy's own shift, so no copy depends on another.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, Protocol

from ...pca.draws import Triple
from ...pca.shift import Pixels, add_shift, brightness, nearest_step
from ..picture import Copy
from . import clipping
from .encoding import Encoding
from .huffman import Declined
from .splice import Splicer


class Original(Protocol):
    """What copies are made from. Each part is asked for only when a copy needs it."""

    @property
    def splicer(self) -> Splicer | None:
        """For the source's own bytes."""

    def sample(self) -> clipping.Sample: ...

    def master(self) -> Splicer:
        """Encode the picture once, for all its copies."""

    def for_shifting(self) -> tuple[Pixels, Encoding]: ...


class Decoded(NamedTuple):
    """A picture in another format."""

    pixels: Pixels
    encoding: Encoding
    splicer: None = None

    def sample(self) -> clipping.Sample:
        return clipping.Sample(self.pixels)

    def master(self) -> Splicer:
        return Splicer(self.encoding.encode(self.pixels), self.encoding.opening)

    def for_shifting(self) -> tuple[Pixels, Encoding]:
        return self.pixels, self.encoding


class Routes:
    def __init__(self, original: Original) -> None:
        self._original = original

    def copy(self, shift: Triple) -> Copy:
        if clipping.is_small(shift) or not self._sample.clipping_would_show(shift):
            for route, splicer in self._splicers():
                try:
                    chunks, taken = splicer.splice(_to_ycbcr(shift))
                except Declined:
                    continue
                return Copy(chunks, _to_rgb(taken), route)
        pixels, encoding = self._original.for_shifting()
        chunks = encoding.write(add_shift(pixels, shift))
        return Copy(chunks, nearest_step(shift), "pixels")

    def _splicers(self) -> Iterator[tuple[str, Splicer]]:
        if self._original.splicer:
            yield "splice", self._original.splicer
        if self._master:
            yield "master", self._master

    @cached_property
    def _sample(self) -> clipping.Sample:
        return self._original.sample()

    @cached_property
    def _master(self) -> Splicer | None:
        with suppress(Declined):
            return self._original.master()
        return None


def _to_ycbcr(shift: Triple) -> Triple:
    red, _, blue = shift
    luma = brightness(shift)
    return luma, (blue - luma) / 1.772, (red - luma) / 1.402


def _to_rgb(shift: Triple) -> Triple:
    luma, cb, cr = shift
    return luma + 1.402 * cr, luma - 0.344136 * cb - 0.714136 * cr, luma + 1.772 * cb
