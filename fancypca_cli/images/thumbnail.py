"""A small 8-bit version of a picture, to look at or to train on."""

from PIL import Image, ImageOps

from ..pca.white import ALL_16_BITS, White
from .formats import open_image
from .opening import EncodedImage
from .picture import Frame, to_image
from .sample import rough_pixels


def upright(encoded: EncodedImage, side: int, white: White = ALL_16_BITS) -> Image.Image:
    """The first frame as `reduced` gives it, turned as a viewer would show it."""
    with encoded.decoding():
        file = open_image(encoded)
        image = reduced(rough_pixels(file, side), side, white)
        if exif := file.metadata().exif:
            image.info["exif"] = exif
            image = ImageOps.exif_transpose(image)
        return image


def reduced(frame: Frame, side: int, white: White = ALL_16_BITS) -> Image.Image:
    """RGBA, with a shorter side of at most twice `side`."""
    image = to_image(frame.with_white(white).in_8_bits().pixels)
    return image.reduce(min(image.size) // (2 * side) + 1).convert("RGBA")
