"""Open an image by its content, within the limits, and turn Pillow's errors into causes."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from io import BytesIO
from typing import Any, NamedTuple

from PIL import Image, ImageFile

from ..errors import BadFile, cause_of

# Raw files are TIFFs by content, and Pillow would take their thumbnail for the picture.
_RAW = ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .mrw .nef .nrw .orf .pef .raf .rw2 .sr2 .srw .x3f"
# These cannot be read. They are listed so that they fail by name, and do not go unnoticed.
_UNREADABLE = ".dcm .dds .exr .ico .j2k .jp2 .jxl .pcx .pfm .psd .qoi .tga"
_READABLE = ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .tif .tiff .bmp .gif .avif .avifs"
_READABLE += " .heic .heif .hif .ppm .pgm .pbm .pnm"
RAW_SUFFIXES = frozenset(_RAW.split())
SUFFIXES = frozenset(f"{_READABLE} {_RAW} {_UNREADABLE}".split())
JPEG_SIGNATURE = b"\xff\xd8\xff"
FRAME_LIMIT = 10_000

_SIGNATURES = {
    "Jpeg": (JPEG_SIGNATURE,),
    "Png": (b"\x89PNG",),
    "WebP": (b"RIFF",),
    "Tiff": (b"II", b"MM"),
    "Bmp": (b"BM",),
    "Gif": (b"GIF8",),
    "Ppm": (b"P1", b"P2", b"P3", b"P4", b"P5", b"P6", b"Pf"),
}

logging.getLogger("PIL").addHandler(logging.NullHandler())  # its errors reach us as exceptions


class EncodedImage(NamedTuple):
    """The bytes of an image file, and the most pixels that they may unpack to."""

    data: bytes
    max_pixels: int

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Decoders raise almost anything on a damaged file; inside this, it all becomes BadFile."""
        _settings.apply(self.max_pixels)
        try:
            yield
        except Image.DecompressionBombError as error:
            limit = f"the limit of {self.max_pixels / 1e6:g} megapixels"
            raise BadFile(f"over {limit}; raise --max-megapixels if it is real") from error
        except BadFile:
            raise
        except Exception as error:
            raise BadFile(f"damaged or unsupported: {cause_of(error)}") from error
        finally:
            _settings.release()

    def open(self) -> ImageFile.ImageFile:
        """Read the header only. Call this inside `decoding`."""
        plugin = _image_class(self.data)
        try:
            image: ImageFile.ImageFile = plugin(BytesIO(self.data))
        except SyntaxError as error:
            if plugin.format == "TIFF":
                from .formats.tiff import explain_refusal

                explain_refusal(self.data)
            cause = str(error).replace("not identified by this driver", "its header is not valid")
            raise BadFile(f"damaged or unsupported {plugin.format}: {cause}") from error
        frames = getattr(image, "n_frames", 1)
        if frames > FRAME_LIMIT:
            raise BadFile(f"{frames:,} frames is over the limit of {FRAME_LIMIT:,}")
        if frames > 1 and image.format in ("TIFF", "HEIF"):  # pages have sizes of their own
            pixels = 0
            for page in reversed(range(frames)):
                image.seek(page)
                pixels += image.width * image.height
        else:
            pixels = frames * image.width * image.height
        self.check_pixels(pixels)
        return image

    def check_pixels(self, pixels: int) -> None:
        if pixels > self.max_pixels:
            raise BadFile(
                f"{pixels / 1e6:,.6g} megapixels is over the limit of {self.max_pixels / 1e6:g}; "
                "raise --max-megapixels if it is real"
            )


def _image_class(data: bytes) -> Any:
    """Going straight to the plugin keeps Pillow's reason for a refusal, which `open` drops."""
    name = next((name for name, starts in _SIGNATURES.items() if data.startswith(starts)), None)
    if name is None and data[4:8] == b"ftyp":
        brands = data[8 : min(int.from_bytes(data[:4]), 256)]
        if b"avif" in brands or b"avis" in brands:
            name = "Avif"
        elif b"hei" in brands or b"mif1" in brands:
            return _heif_class()
    if name is None:
        if not data:
            raise BadFile("the file is empty")
        if data[:64].lstrip().startswith(b"<"):
            raise BadFile("not an image: it holds HTML or XML")
        raise BadFile("not a JPEG, PNG, WebP, TIFF, BMP, GIF, PPM, AVIF or HEIC image")
    return getattr(import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")


def _heif_class() -> Any:
    try:
        import pillow_heif
    except ImportError:
        raise BadFile('HEIC needs the heic extra: pip install ".[heic]" in the clone') from None
    pillow_heif.register_heif_opener()
    return pillow_heif.HeifImageFile


class _PillowSettings:
    """Pillow's settings are global, so ours hold only while some thread is decoding."""

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    def apply(self, max_pixels: int) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._undo.enter_context(warnings.catch_warnings(action="ignore"))
                # Pillow refuses at twice its limit, and before it allocates a canvas.
                self._set(Image, "MAX_IMAGE_PIXELS", (max_pixels + 1) // 2)
                self._set(ImageFile, "LOAD_TRUNCATED_IMAGES", False)

    def _set(self, module: object, name: str, value: object) -> None:
        self._undo.callback(setattr, module, name, getattr(module, name))
        setattr(module, name, value)

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._undo.close()


_settings = _PillowSettings()
