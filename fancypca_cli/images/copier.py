"""Read a source once, then make any number of colour-shifted copies of it."""

from collections.abc import Iterable, Iterator

from ..pca.draws import Triple
from ..pca.shift import in_grey, nearest_step
from .formats import format_named, open_image
from .formats.base import Copier, ImageFormat, Wanted
from .opening import EncodedImage
from .picture import Copy, Frame

_REUSED_BYTES = 8_000_000

FLATTENED = "flattened on white"
FIRST_FRAME = "cut to the first frame"
EIGHT_BITS = "reduced to 8 bits"
NO_EXTRAS = "left without a fourth band, a mask or a no-data value"


def make_copies(encoded: EncodedImage, shifts: Iterable[Triple], wanted: Wanted) -> Iterator[Copy]:
    """Yield `clip(source + shift)` as a file, for each shift in 8-bit levels."""
    with encoded.decoding():
        source = open_image(encoded)
        target = type(source)
        if wanted.format:
            target = format_named(wanted.format)
        copier = None
        if target is type(source):
            copier = source.shortcut(wanted)
        yield from map(copier or _pixel_copier(source, target, wanted), shifts)


def _pixel_copier(source: ImageFormat, target: type[ImageFormat], wanted: Wanted) -> Copier:
    is_own_format = target is type(source)
    decoded = source.stored_frames() if is_own_format else source.frames()
    frames = [frame.with_white(wanted.white) for frame in decoded]
    is_grey = all(frame.has_no_colour for frame in frames)
    losses: tuple[str, ...] = ()
    if not is_own_format:
        frames, losses = _fit_to(target, frames, source.has_pages)

    metadata = source.metadata()
    if source.is_cmyk:
        metadata = metadata._replace(profile=b"")  # it describes inks
    if shortcut := target.shortcut_from(frames[0], metadata, wanted.quality):
        return lambda shift: shortcut(in_grey(shift) if is_grey else shift)._replace(losses=losses)
    write = target.writer(source, metadata, wanted.quality)

    made: dict[Triple, Copy] = {}  # small shifts often round to the same one
    room = _REUSED_BYTES // sum(frame.pixels.nbytes for frame in frames)
    finest = max(frame.full_scale for frame in frames)

    def copy(shift: Triple) -> Copy:
        taken = nearest_step(in_grey(shift) if is_grey else shift, finest)
        if not (result := made.get(taken)):
            result = Copy(
                write([frame.shifted(taken) for frame in frames]), taken, "pixels", losses
            )
            if len(made) < room:
                made[taken] = result
        return result

    return copy


def _fit_to(
    target: type[ImageFormat], frames: list[Frame], are_pages: bool
) -> tuple[list[Frame], tuple[str, ...]]:
    """Give up, once for all copies, what another format cannot hold, and say what that was."""
    losses = []
    if len(frames) > 1 and (are_pages or not target.holds_frames):
        frames = frames[:1]
        losses.append(FIRST_FRAME)
    if frames[0].has_extras:
        losses.append(NO_EXTRAS)
    frames = [frame.without_palette().as_positive() for frame in frames]
    if not all(frame.is_grey for frame in frames):  # a GIF's colour can start part-way
        frames = [frame.in_colour() for frame in frames]
    if not target.holds_16_bits and frames[0].pixels.itemsize > 1:
        frames = [frame.in_8_bits() for frame in frames]
        losses.append(EIGHT_BITS)
    if not target.holds_alpha and frames[0].has_alpha and frames[0].pixels[..., -1].min() < 255:
        losses.append(FLATTENED)
    return frames, tuple(losses)
