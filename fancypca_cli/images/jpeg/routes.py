"""Choose how each JPEG copy of a picture is made: `splice`, `master` or `pixels`.

The choice rests on the source's bytes and the copy's own shift, so no copy depends on another.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from ...pca.draws import Triple
from ...pca.shift import Pixels, add_shift, brightness, in_grey, nearest_step
from ..picture import Copy
from .clipping import Probe, allowed_error, is_small, negligible_error
from .encoding import Encoding
from .header import Header
from .huffman import Declined
from .splice import Splicer

_ERROR_OF_A_MASTER = 0.8  # root mean square, in levels


class Routes(ABC):
    """Each part is made only when a copy needs it."""

    is_grey: bool
    header: Header | None = None  # of a source that can be spliced itself

    @cached_property
    def splicer(self) -> Splicer | None:
        return None

    @cached_property
    def glance(self) -> Probe:
        """The cheapest probe, which may miss detail."""
        return self.probe

    @property
    @abstractmethod
    def probe(self) -> Probe: ...

    @property
    @abstractmethod
    def to_encode(self) -> tuple[Pixels, Encoding]: ...

    def copy(self, shift: Triple) -> Copy:
        if self.is_grey:
            shift = in_grey(shift)
        for route, splicer in self._good_enough(shift):
            with suppress(Declined):
                chunks, taken = splicer.splice(_to_ycbcr(shift))
                return Copy(chunks, _to_rgb(taken), route)
        pixels, encoding = self.to_encode
        return Copy(encoding.write(add_shift(pixels, shift)), nearest_step(shift), "pixels")

    def _good_enough(self, shift: Triple) -> Iterator[tuple[str, Splicer]]:
        room = allowed_error(shift)
        if not is_small(shift):
            room -= self.glance.clipping_error(shift)
        if room < 0:
            return
        if (header := self.header) and self._suits(header, shift, room) and self.splicer:
            yield "splice", self.splicer
        if self._master:
            yield "master", self._master

    def _suits(self, header: Header, shift: Triple, room: float) -> bool:
        """Coarse steps would round a small shift away, and its colour first."""
        if header.has_fine_steps:
            return True
        error, limit = header.rounding_error, negligible_error(shift)
        if self.probe.is_harsh:  # its master is large, and so must be the better of the two
            error += self.probe.ripple_error(shift, header.ripples)
            limit = max(limit, _ERROR_OF_A_MASTER**2)
        return error <= min(limit, room)

    @cached_property
    def _master(self) -> Splicer | None:
        """The picture is encoded once, for all its copies."""
        pixels, encoding = self.to_encode
        with suppress(Declined):
            return Splicer(encoding.encode(pixels), encoding.opening)
        return None


class FromPixels(Routes):
    """A picture in another format."""

    def __init__(self, pixels: Pixels, encoding: Encoding) -> None:
        self._pixels, self._encoding, self.is_grey = pixels, encoding, pixels.shape[2] == 1

    @cached_property
    def probe(self) -> Probe:
        return Probe(self._pixels)

    @property
    def to_encode(self) -> tuple[Pixels, Encoding]:
        return self._pixels, self._encoding


def _to_ycbcr(shift: Triple) -> Triple:
    red, _, blue = shift
    luma = brightness(shift)
    return luma, (blue - luma) / 1.772, (red - luma) / 1.402


def _to_rgb(shift: Triple) -> Triple:
    luma, cb, cr = shift
    return luma + 1.402 * cr, luma - 0.344136 * cb - 0.714136 * cr, luma + 1.772 * cb
