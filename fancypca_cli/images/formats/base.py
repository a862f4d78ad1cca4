"""What every format provides. The defaults are what Pillow does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from io import BytesIO
from typing import Any, ClassVar, NamedTuple

from PIL import Image, ImageFile

from ...errors import BadFile
from ...pca.draws import Triple
from ...pca.shift import Pixels
from ...pca.white import ALL_16_BITS, White
from ..decode import stored_pixels
from ..metadata import Metadata
from ..opening import EncodedImage
from ..picture import UNSUPPORTED_SAMPLES, Copy, Frame, are_all_grey, is_plain_image, to_image

FRAME_LIMIT = 10_000
HIGH_QUALITY = 95

Writer = Callable[[list[Frame]], Sequence[bytes | memoryview]]
Copier = Callable[[Triple], Copy]  # from a shift, in 8-bit levels


class Declared(NamedTuple):
    """What a file's header says of its pixels, as read without the decoder."""

    bands: int
    bits: int


class Wanted(NamedTuple):
    """What the copies of a source are to be like."""

    format: str | None  # its name in the registry; None for the source's own
    quality: int | None
    white: White = ALL_16_BITS


class ImageFormat(ABC):
    """An instance is one file, to be read. The class writes files of its kind."""

    plugin: ClassVar[type[ImageFile.ImageFile]]
    ending: ClassVar[bytes] = b""  # of a whole file, where its decoder does not miss that
    holds_alpha: ClassVar[bool] = True
    holds_16_bits: ClassVar[bool] = False
    holds_frames: ClassVar[bool] = True
    has_pages: ClassVar[bool] = False  # frames that are pictures of their own, not an animation

    def __init__(self, encoded: EncodedImage) -> None:
        self.encoded, self.data = encoded, encoded.data

    @cached_property
    def image(self) -> Any:
        """Only the header is read, and held to the limits."""
        image = self.open_again()
        count = getattr(image, "n_frames", 1)
        check_frames(count)
        self.encoded.check_pixels(self._pixels_in(image, count))
        return image

    def open_again(self) -> Any:
        """Going straight to the plugin keeps Pillow's reason for a refusal, which `open` drops."""
        try:
            return self.plugin(BytesIO(self.data))
        except SyntaxError as error:
            cause = str(error).replace("not identified by this driver", "its header is not valid")
            raise BadFile(f"damaged or unsupported {self.plugin.format}: {cause}") from error

    def _pixels_in(self, image: Any, count: int) -> int:
        if not self.has_pages:
            return int(count * image.width * image.height)
        main, pixels = image.tell(), 0
        for page in range(count):
            image.seek(page)
            pixels += image.width * image.height
        image.seek(main)
        return pixels

    @abstractmethod
    def declared(self) -> Declared: ...

    @property
    def is_lossy(self) -> bool:
        return False

    @property
    def is_grey(self) -> bool:
        """It stores levels of one channel, and neither colours nor indices."""
        return self.declared().bands < 3 and getattr(self.image, "mode", "") not in ("P", "PA")

    @property
    def is_cmyk(self) -> bool:
        """Its pixels become RGB then, which its profile does not describe."""
        return False

    def metadata(self) -> Metadata:
        return Metadata.of_pillow(self.image.info)

    def frames(self) -> Iterator[Frame]:
        """Each frame as it is shown, at its full depth. The main one comes first."""
        main, count = self.image.tell(), getattr(self.image, "n_frames", 1)
        for number in [main, *range(main), *range(main + 1, count)]:
            self.image.seek(number)
            pixels = self.current_pixels()
            check_nothing_is_lost(self.declared(), pixels.shape[2], 8 * pixels.itemsize)
            yield Frame(pixels, duration=round(self.image.info.get("duration") or 0))

    def stored_frames(self) -> Iterator[Frame]:
        """The frames for a copy in the same format."""
        return self.frames()

    def current_pixels(self) -> Pixels:
        if self.image.mode in ("F", "I"):
            raise BadFile(UNSUPPORTED_SAMPLES)
        return stored_pixels(self.image)

    def first_picture(self, shrink: Callable[[int], int]) -> tuple[Image.Image | Frame, int]:
        """The first frame as cheaply as can be, and the factor by which it was shrunk.

        `shrink` gives the largest factor that is allowed, from the length of the shorter side.
        """
        image, declared = self.image, self.declared()
        if is_plain_image(image) and declared.bits <= 8 and declared.bands <= len(image.mode):
            return image, 1
        return next(self.frames()), 1

    def shortcut(self, wanted: Wanted) -> Copier | None:
        """A way to copy this file in its own format without decoding and encoding it."""
        return None

    @classmethod
    def shortcut_from(cls, frame: Frame, metadata: Metadata, quality: int | None) -> Copier | None:
        """A way to copy another format's picture into this one with a single encode."""
        return None

    @classmethod
    def writer(cls, source: ImageFormat, metadata: Metadata, quality: int | None) -> Writer:
        """What encodes each copy of `source`."""
        raise BadFile(f"a {cls.plugin.format} without a colour table is not supported")


def check_frames(count: int) -> None:
    if count > FRAME_LIMIT:
        raise BadFile(f"{count:,} frames is over the limit of {FRAME_LIMIT:,}")


def check_nothing_is_lost(declared: Declared, bands: int, bits: int) -> None:
    """The last guard against a decoder that silently reads only part of a picture."""
    if bits < declared.bits:
        raise BadFile(
            f"{declared.bits}-bit pixels of this kind are not supported; convert it to 16-bit PNG"
        )
    if bands < declared.bands:
        raise BadFile(f"only {bands} of its {declared.bands} bands can be read")


def with_grey_once(declared: Declared, pixels: Pixels) -> Pixels:
    """The decoders of AVIF and HEIC give grey with alpha as RGBA."""
    if pixels.shape[2] == 4 and declared.bands == 1 and are_all_grey(pixels):
        return pixels[..., 2:]
    return pixels


def save_with_pillow(frames: list[Frame], format: str, metadata: Metadata, **options: Any) -> bytes:
    blocks = {"exif": metadata.exif, "xmp": metadata.xmp, "icc_profile": metadata.profile}
    options |= {name: block for name, block in blocks.items() if block}
    first, *rest = [to_image(frame.pixels) for frame in frames]
    if rest:
        options |= {"save_all": True, "append_images": rest, "loop": metadata.plays}
        options["duration"] = [frame.duration for frame in frames]
    buffer = BytesIO()
    first.save(buffer, format, **options)
    return buffer.getvalue()
