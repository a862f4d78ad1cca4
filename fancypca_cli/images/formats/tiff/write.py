"""Write pages in their source's layout: uncompressed if that was, and else deflated by ISA-L."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, FILETYPE, PHOTOMETRIC

from ....pca.shift import Pixels
from ...deflate import deflate
from ...picture import Frame, row_differences
from .read import Layout
from .tags import Stack

_NO_IDENTITY = "00000000-0000-0000-0000-000000000000"  # or else OME gets the time and the machine


def encode(stack: Stack | None, frames: list[Frame]) -> list[memoryview]:
    buffer = BytesIO()
    kind = _kind_that_holds(stack, frames[0])
    with tifffile.TiffWriter(
        buffer, byteorder="<", imagej=kind == "imagej", ome=kind == "ome"
    ) as file:
        if stack:
            _write(file, frames, stack.shape, _description(stack, kind, frames[0]))
        else:
            for frame in frames:
                _write(file, [frame], (), None)
                if frame.mask is not None:
                    _write_mask(file, frame.mask)
    return [buffer.getbuffer()]


def _write_mask(file: Any, mask: Pixels) -> None:
    file.write(
        iter([deflate(np.packbits(mask, axis=1).tobytes())]),
        shape=mask.shape,
        dtype=bool,
        rowsperstrip=len(mask),
        compression="zlib",
        photometric=PHOTOMETRIC.MASK,
        subfiletype=FILETYPE.MASK,
        metadata=None,
        software=False,
    )


def _kind_that_holds(stack: Stack | None, frame: Frame) -> str | None:
    """ImageJ has no 16-bit colour, so such a stack keeps its axes in tifffile's terms."""
    if stack and stack.kind == "imagej":
        bands = _bands(frame).shape[2]
        is_plain_rgb = bands == 3 and frame.pixels.itemsize == 1 and not _is_planar(frame)
        return "imagej" if bands == 1 or is_plain_rgb else "shaped"
    return stack and stack.kind


def _description(stack: Stack, kind: str | None, frame: Frame) -> dict[str, Any]:
    axes = "YX"
    if _bands(frame).shape[2] > 1:
        axes = "SYX" if _is_planar(frame) else "YXS"
    description = stack.scales | {"axes": stack.axes + axes}
    if kind == "ome":
        description["UUID"] = _NO_IDENTITY
    return description


def _write(file: Any, frames: list[Frame], outer: tuple[int, ...], description: Any) -> None:
    first, layout = frames[0], _layout(frames[0])
    height, width, bands = _bands(first).shape
    shape: tuple[int, ...] = (height, width)
    options = layout.options | _colours(first)
    if bands > 1:
        shape = (bands, *shape) if _is_planar(first) else (*shape, bands)
        options["planarconfig"] = "separate" if _is_planar(first) else "contig"
    if layout.is_compressed:
        options |= {"compression": "zlib", "predictor": True}
    file.write(
        (strip for frame in frames for strip in _strips(frame)),
        shape=outer + shape,
        dtype=first.pixels.dtype,
        rowsperstrip=height,
        metadata=description,
        software=False,
        **options,
    )


def _colours(frame: Frame) -> dict[str, Any]:
    options: dict[str, Any] = {"photometric": PHOTOMETRIC.RGB}
    extras = []
    if frame.palette is not None:
        options = {
            "photometric": PHOTOMETRIC.PALETTE,
            "colormap": frame.palette[0].T * np.uint16(257),
        }
    elif frame.is_grey or _layout(frame).has_plain_bands:
        zero = PHOTOMETRIC.MINISWHITE if frame.is_negative else PHOTOMETRIC.MINISBLACK
        options = {"photometric": zero}
        extras = [EXTRASAMPLE.UNSPECIFIED] * (0 if frame.is_grey else 2)
    if frame.has_alpha:
        extras.append(EXTRASAMPLE.UNASSALPHA)
    if frame.extra_band is not None:
        extras.append(EXTRASAMPLE.UNSPECIFIED)
    if extras:
        options["extrasamples"] = extras
    return options


def _strips(frame: Frame) -> Iterator[bytes]:
    """One for the page, or one for each of its planes."""
    bands = _bands(frame)
    for pixels in np.moveaxis(bands, 2, 0) if _is_planar(frame) else [bands]:
        stored = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<"))
        if not _layout(frame).is_compressed:
            yield stored.tobytes()
            continue
        differences = np.empty_like(stored)
        row_differences(stored.swapaxes(0, 1), out=differences.swapaxes(0, 1))
        yield deflate(differences.tobytes())


def _bands(frame: Frame) -> Pixels:
    if frame.extra_band is None:
        return frame.pixels
    return np.dstack([frame.pixels, frame.extra_band])


def _layout(frame: Frame) -> Layout:
    assert isinstance(frame.layout, Layout)
    return frame.layout


def _is_planar(frame: Frame) -> bool:
    return _layout(frame).is_planar
