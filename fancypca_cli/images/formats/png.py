"""PNG, with a writer for 8 and 16 bits: the "Up" filter in NumPy, then ISA-L's deflate.

Nearly all of a PNG copy's time is the encoder's, and this one is many times as fast as Pillow's.
"""

import struct
from collections.abc import Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from isal import isal_zlib
from PIL import PngImagePlugin

from ...errors import BadFile
from ...pca.shift import Pixels
from ..decode import deep_colour
from ..deflate import deflate
from ..metadata import EXIF_PREFIX, Metadata, allowed_exif, allowed_xmp, as_chunk
from ..opening import EncodedImage
from ..palette import Table, palette_copier
from ..picture import Frame, row_differences
from .base import Copier, Declared, ImageFormat, Wanted, Writer

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_DEPTH, _COLOUR_TYPE, _END_OF_HEADER = 24, 25, 29  # places in the file
_PALETTE = 3
_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by number of channels
_BANDS = {kind: channels for channels, kind in _COLOUR_TYPES.items()} | {_PALETTE: 1}
_UP_FILTER = 2
_LONGEST_CHUNK = 1 << 30

_PICTURE = (b"PLTE", b"tRNS", b"IDAT", b"acTL", b"fcTL", b"fdAT")
_COLOUR_SPACE_AND_SCALE = (b"sRGB", b"gAMA", b"cHRM", b"cICP", b"mDCV", b"cLLI", b"pHYs", b"sCAL")
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_CREDITS = (b"Author\0", b"Copyright\0")


class _Chunk(NamedTuple):
    kind: bytes
    body: memoryview


class Format(ImageFormat):
    plugin = PngImagePlugin.PngImageFile
    ending = b"IEND\xaeB`\x82"
    holds_16_bits = True

    @cached_property
    def _chunks(self) -> list[_Chunk]:
        return list(_read_chunks(self.data))

    def declared(self) -> Declared:
        return Declared(_BANDS[self.data[_COLOUR_TYPE]], self.data[_DEPTH])

    def metadata(self) -> Metadata:
        """Text may follow the pixels, so this is whole only once the frames have been read."""
        info = self.image.info
        exif = info.get("exif") or b""
        if not exif and (lines := info.get("Raw profile type exif")):  # as ImageMagick writes it
            exif = bytes.fromhex("".join(lines.split("\n")[3:]))
        artists, rights = (
            [str(info[key])] if key in info else [] for key in ("Author", "Copyright")
        )
        xmp = allowed_xmp(info.get("xmp") or b"", artists, rights)
        return Metadata.of_pillow(info | {"exif": b""})._replace(exif=allowed_exif(exif), xmp=xmp)

    def frames(self) -> Iterator[Frame]:
        frames = super().frames()
        if self.image.default_image and self.image.n_frames > 1:
            next(frames)  # a stand-in for readers that cannot play an animation
        return frames

    def current_pixels(self) -> Pixels:
        image, depth = self.image, self.data[_DEPTH]
        if depth < 16 or image.mode.startswith("I;16"):
            pixels = super().current_pixels()
        elif image.tell():
            raise BadFile("a 16-bit animation can be copied only as a PNG")
        else:
            pixels = deep_colour(image, self.open_again())
        if "transparency" not in image.info or self.data[_COLOUR_TYPE] == _PALETTE:
            return pixels

        # A colour key cannot stay one: clipping could push other pixels onto it.
        body = next(body for kind, body in self._chunks if kind == b"tRNS")
        white = np.iinfo(pixels.dtype).max
        key = np.array(struct.unpack(f">{len(body) // 2}H", body)) * (white // ((1 << depth) - 1))
        return np.dstack([pixels, (pixels != key).any(axis=2) * pixels.dtype.type(white)])

    def stored_frames(self) -> Iterator[Frame]:
        """An animation's frames are left unblended, since Pillow blends partial alpha wrongly."""
        if not self.image.is_animated:
            yield from self.frames()
            return
        for control, still in self._split_animation():
            frame = next(Format(EncodedImage(still, self.encoded.max_pixels)).frames())
            yield Frame(frame.pixels, layout=control)

    def _split_animation(self) -> Iterator[tuple[bytes, bytes]]:
        """Yield each frame's size, place, timing and blending, and a still PNG of its pixels.

        A first picture that is not part of the animation has none of those.
        """
        frames: list[tuple[bytes, list[bytes]]] = [(b"", [])]
        key = b""
        for kind, body in self._chunks:
            if kind == b"tRNS":
                key = _chunk(kind, body)
            elif kind == b"fcTL":  # this and fdAT start with a sequence number
                frames.append((bytes(body[4:]), []))
            elif kind in (b"IDAT", b"fdAT"):
                frames[-1][1].append(_chunk(b"IDAT", body[4 * (kind == b"fdAT") :]))
        if sum(bool(pixels) for _, pixels in frames) < self.image.n_frames:
            raise BadFile("damaged or truncated: a frame is missing")
        size, layout = self.data[16:_DEPTH], self.data[_DEPTH:_END_OF_HEADER]
        for control, pixels in frames:
            if pixels:
                header = _chunk(b"IHDR", (control[:8] or size) + layout)
                yield control, b"".join([_SIGNATURE, header, key, *pixels, _chunk(b"IEND", b"")])

    def shortcut(self, wanted: Wanted) -> Copier | None:
        if not self.image or self.data[_COLOUR_TYPE] != _PALETTE:
            return None
        self.image.load()
        header = _chunk(b"IHDR", self.data[16:_END_OF_HEADER])
        parts: list[bytes | Table] = [_SIGNATURE, header, _metadata_chunks(self, self.metadata())]
        for kind, body in self._chunks:
            if kind == b"PLTE":
                parts.append(Table(bytes(body), framed=partial(_chunk, kind)))
            elif kind in _PICTURE:
                parts.append(_chunk(kind, body))
        return palette_copier(self, [*parts, _chunk(b"IEND", b"")])

    @classmethod
    def writer(cls, source: ImageFormat, metadata: Metadata, quality: int | None) -> Writer:
        return partial(_encode, _metadata_chunks(source, metadata), metadata.plays)


def _read_chunks(data: bytes) -> Iterator[_Chunk]:
    position, view = len(_SIGNATURE), memoryview(data)
    while position + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, position)
        if kind == b"IEND":
            return
        start, position = position + 8, position + 12 + length
        checksum = isal_zlib.crc32(view[start - 4 : position - 4])
        if checksum.to_bytes(4) == view[position - 4 : position]:
            yield _Chunk(kind, view[start : start + length])
        elif kind[:1].isupper() or kind in _PICTURE:  # the picture depends on it
            raise BadFile(f"damaged or truncated: its {kind.decode('latin-1')} checksum is wrong")


def _metadata_chunks(source: ImageFormat, metadata: Metadata) -> bytes:
    chunks, own_exif = [], b""
    if isinstance(source, Format):  # its credits stay where they are
        own_exif = (source.image.info.get("exif") or b"").removeprefix(EXIF_PREFIX)
        metadata = metadata._replace(xmp=allowed_xmp(source.image.info.get("xmp") or b""))
        for kind, body in source._chunks:
            is_a_credit = kind in _TEXT and bytes(body[:16]).startswith(_CREDITS)
            if kind in _COLOUR_SPACE_AND_SCALE or is_a_credit:
                chunks.append(_chunk(kind, body))
    elif metadata.dpi:
        per_metre = (round(dots / 0.0254) for dots in metadata.dpi)
        chunks.append(_chunk(b"pHYs", struct.pack(">IIB", *per_metre, 1)))
    if metadata.profile:
        chunks.append(_chunk(b"iCCP", b"ICC profile\0\0" + deflate(metadata.profile)))
    if metadata.exif:
        chunks.append(_chunk(b"eXIf", as_chunk(metadata.exif, like=own_exif)))
    if metadata.xmp:
        chunks.append(_chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + metadata.xmp))
    return b"".join(chunks)


def _encode(metadata: bytes, plays: int, frames: list[Frame]) -> list[bytes]:
    pictures = [frame.pixels for frame in frames]
    if len({pixels.shape[2] for pixels in pictures}) > 1:  # a GIF's alpha can start part-way
        pictures = [p if p.shape[2] % 2 == 0 else _opaque(p) for p in pictures]
    height, width, channels = pictures[0].shape
    depth = 8 * pictures[0].itemsize
    header = struct.pack(">IIBB3x", width, height, depth, _COLOUR_TYPES[channels])

    parts = [_SIGNATURE + _chunk(b"IHDR", header) + metadata]
    if len(frames) > 1:
        parts += _animation(frames, pictures, plays)
    else:
        parts += [_chunk(b"IDAT", piece) for piece in _compressed(pictures[0])]
    return [*parts, _chunk(b"IEND", b"")]


def _opaque(pixels: Pixels) -> Pixels:
    return np.insert(pixels, pixels.shape[2], 255, axis=2)


def _animation(frames: list[Frame], pictures: list[Pixels], plays: int) -> list[bytes]:
    controls = list(map(_control, frames))
    parts = [_chunk(b"acTL", struct.pack(">II", sum(map(bool, controls)), plays))]
    sequence = 0
    for number, (control, pixels) in enumerate(zip(controls, pictures, strict=True)):
        if control:
            parts.append(_chunk(b"fcTL", sequence.to_bytes(4) + control))
            sequence += 1
        for piece in _compressed(pixels):
            if number == 0:
                parts.append(_chunk(b"IDAT", piece))
            else:
                parts.append(_chunk(b"fdAT", sequence.to_bytes(4) + piece))
                sequence += 1
    return parts


def _control(frame: Frame) -> bytes:
    """A frame from another format replaces the one before. Its delay is a 16-bit fraction."""
    if isinstance(frame.layout, bytes):
        return frame.layout
    height, width, _ = frame.pixels.shape
    delay = (frame.duration, 1000) if frame.duration <= 0xFFFF else (frame.duration // 1000, 1)
    return struct.pack(">II8xHH2x", width, height, *delay)


def _compressed(pixels: Pixels) -> list[bytes]:
    big_endian = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">"))
    rows = big_endian.reshape(len(pixels), -1).view(np.uint8)
    filtered = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = _UP_FILTER
    row_differences(rows, out=filtered[:, 1:])
    stream = deflate(filtered.data)
    return [stream[at : at + _LONGEST_CHUNK] for at in range(0, len(stream), _LONGEST_CHUNK)]


def _chunk(kind: bytes, body: bytes | memoryview) -> bytes:
    checksum = isal_zlib.crc32(body, isal_zlib.crc32(kind))
    return b"".join([len(body).to_bytes(4), kind, body, checksum.to_bytes(4)])
