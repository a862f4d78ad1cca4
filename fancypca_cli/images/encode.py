"""Write frames in a format, keeping as much of the source as that format can hold."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

from ..errors import BadFile
from .formats import bmp, heif, png, webp
from .jpeg.metadata import without_pointers
from .picture import Frame, on_white, to_image

HIGH_QUALITY = 95

FLATTENED = "flattened on white"
FIRST_FRAME = "cut to the first frame"
EIGHT_BITS = "reduced to 8 bits"


class Encoder:
    def __init__(self, origin: str, target: str, quality: int | None, source: bytes) -> None:
        self._origin, self._target, self._source = origin, target, source
        self._quality = quality or HIGH_QUALITY
        lossy = origin in ("JPEG", "AVIF", "HEIF") or (origin == "WEBP" and webp.is_lossy(source))
        self._lossless = not (lossy or quality)
        self._png_chunks = png.metadata_chunks(source) if origin == target == "PNG" else None
        self.losses: tuple[str, ...] = ()

    def fit_to_format(self, frames: list[Frame]) -> list[Frame]:
        """Give up, once for all copies, what the target cannot hold, and note it in `losses`."""
        origin, target = self._origin, self._target
        if target == "TIFF":
            return frames
        are_pages = origin in ("TIFF", "HEIF") and origin != target
        if len(frames) > 1 and (target == "JPEG" or are_pages):
            frames = frames[:1]
            self.losses += (FIRST_FRAME,)
        frames = [frame.without_palette() for frame in frames]
        if target in ("JPEG", "WEBP") and frames[0].pixels.itemsize > 1:
            frames = [frame.in_8_bits() for frame in frames]
            self.losses += (EIGHT_BITS,)
        if target == "JPEG" and frames[0].has_alpha and frames[0].pixels[..., -1].min() < 255:
            self.losses += (FLATTENED,)
        if target == "WEBP" or len({frame.pixels.shape[2] for frame in frames}) > 1:
            frames = [frame.in_colour() for frame in frames]
        return frames

    def encode(self, frames: list[Frame]) -> Sequence[bytes | memoryview]:
        match self._target:
            case "PNG":
                return png.encode(frames, self._png_chunks)
            case "TIFF":
                from .formats import tiff  # Pillow's plugin is slow to import

                return tiff.encode(frames)
            case "BMP":
                return bmp.encode(frames[0], self._source)
            case "PPM":
                return _netpbm(frames[0])
            case "JPEG":
                first = frames[0]
                flat = Frame(on_white(first.pixels), first.info) if first.has_alpha else first
                dpi = first.info.get("dpi") or (0, 0)
                return self._with_pillow([flat], subsampling=0, dpi=dpi)
            case "WEBP":
                return self._with_pillow(frames, **webp.options(self._lossless, self._quality))
            case "AVIF" | "HEIF":
                [copy] = self._with_pillow(frames, **heif.OPTIONS[self._target])
                return heif.with_colour_space(bytes(copy), self._source)
        raise BadFile(f"a {self._target} without a colour table is not supported")

    def _with_pillow(self, frames: list[Frame], **options: Any) -> list[memoryview]:
        info = frames[0].info
        options = {"quality": self._quality} | options
        options |= {key: info[key] for key in ("exif", "icc_profile") if info.get(key)}
        if "exif" in options:  # WebP stores it without the prefix that JPEG needs
            options["exif"] = b"Exif\0\0" + options["exif"].removeprefix(b"Exif\0\0")
        if info.get("xmp"):
            options["xmp"] = without_pointers(info["xmp"])
        if frames[0].info.get("default_image"):  # an APNG's stand-in for readers that cannot play
            frames = frames[1:] or frames
        first, *rest = [to_image(frame.pixels) for frame in frames]
        if rest:
            durations = [round(frame.info.get("duration", 0)) for frame in frames]
            options |= {"save_all": True, "append_images": rest, "duration": durations}
            options["loop"] = info.get("loop", 1)
        buffer = BytesIO()
        first.save(buffer, self._target, **options)
        return [buffer.getbuffer()]


def _netpbm(frame: Frame) -> list[bytes]:
    pixels = frame.pixels
    height, width, channels = pixels.shape
    header = f"P{5 if channels == 1 else 6}\n{width} {height}\n{256**pixels.itemsize - 1}\n"
    return [header.encode(), pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()]
