"""A small 8-bit version of a picture, to look at or to train on."""

from PIL import Image, ImageOps

from ..pca.white import White
from .counting import rough_pixels
from .formats import open_image
from .opening import EncodedImage
from .picture import Frame, to_image


def thumbnail(picture: EncodedImage | Frame, side: int, white: White) -> Image.Image:
    """The first frame, upright, as LA or RGBA, with a shorter side of at most twice `side`."""
    if isinstance(picture, Frame):
        image = to_image(picture.with_white(white).in_8_bits().pixels)
        small = image.reduce(min(image.size) // (2 * side) + 1)
        return small.convert("LA" if picture.is_grey else "RGBA")
    with picture.decoding():
        file = open_image(picture)
        image = thumbnail(rough_pixels(file, side), side, white)
        image.info["exif"] = file.metadata().exif
        ImageOps.exif_transpose(image, in_place=True)
        return image
