"""Fancy PCA as a torchvision transform."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import needs_package
from ..images.in_memory import Whites, shift_image
from ..options import PAPER_SCALE, check_strength
from ..pca.draws import Triple
from ..pca.shift import NO_SHIFT, Basis, channel_steps, saturation
from ..pca.stats import check_float_range
from ..statistics import StatsSource, stats_of_a_set

with needs_package("torchvision", "fancypca_cli.torch"):
    import torch
    from torchvision import tv_tensors
    from torchvision.transforms import v2


_PICTURES = (Image.Image, tv_tensors.Image, tv_tensors.Video)


class FancyPCA(v2.Transform):
    """Add one random colour shift to every pixel of a sample's images, and clip.

    Images are PIL images, or (..., C, H, W) tensors of uint8, uint16 or floats. They keep their
    type, shape and device. A batch gets a draw per image, and a video one draw. All else passes
    through. Draws come from torch's generator.

    Args:
        stats: a `Stats`, the path of a stats file, or "imagenet".
        alpha_scale: the strength; 0.1 is the paper's.
        method: "pca", "pca-sqrt", "pca-broad" or "channel".
        p: the share of images that are shifted.
        white: the value of white in uint16 and float pixels. By default it is the statistics'
            level for uint16, and 1 for floats.
    """

    __module__ = "fancypca_cli.torch"  # saved pipelines name it, and must outlive a move
    _whites = Whites()  # for a pickle that has none

    def __init__(
        self,
        stats: StatsSource,
        alpha_scale: float = PAPER_SCALE,
        method: str = "pca",
        *,
        p: float = 1.0,
        white: int | None = None,
    ) -> None:
        check_strength(method, alpha_scale, p)
        super().__init__()
        self.alpha_scale, self.p, self._method = alpha_scale, p, method
        resolved = stats_of_a_set(stats)
        self._basis, self._whites = Basis(resolved, method), Whites.of(resolved, white)
        self._has_checked_scale = False

    # A compiled graph would hold one draw, and be compiled again for the next.
    forward = torch.compiler.disable(v2.Transform.forward)

    def extra_repr(self) -> str:
        return f"alpha_scale={self.alpha_scale}, method={self._method!r}, p={self.p}"

    def check_inputs(self, flat_inputs: list[Any]) -> None:
        """Refuse what torchvision's own rules would treat wrongly, and in silence."""
        if any(_is_image_array(each, flat_inputs) for each in flat_inputs):
            raise TypeError("a NumPy array would not be shifted; put v2.ToImage() first")
        in_colour = [_has_colour(each) for each in flat_inputs if isinstance(each, _PICTURES)]
        if any(in_colour) and not all(in_colour):
            raise TypeError(
                "a grey or palette image would be shifted with the sample's colour one; "
                "if it is a mask or a depth map, wrap it in tv_tensors.Mask"
            )

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        """Draw a shift for each image of a batch. The inputs of one sample share them."""
        batches = [_batch_shape(each) for each in flat_inputs if _is_image(each)]
        count = max(map(math.prod, batches), default=1)
        alphas = torch.normal(0.0, float(self.alpha_scale), (count, 3), device="cpu").tolist()
        shifts = [self._basis.shift(alpha) for alpha in alphas]
        if self.p < 1:
            for index, chance in enumerate(torch.rand(count, device="cpu").tolist()):
                if chance >= self.p:
                    shifts[index] = NO_SHIFT
        return {"shifts": shifts}

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        if not _is_image(inpt):
            return inpt
        if isinstance(inpt, Image.Image):
            return shift_image(inpt, params["shifts"][0], self._whites, keep_grey=True)
        batch, pixels = _batch_shape(inpt), inpt.as_subclass(torch.Tensor)
        shifts = params["shifts"][: math.prod(batch)]
        result = _add_shifts(pixels, batch, shifts, self._checked_white(pixels))
        if isinstance(inpt, tv_tensors.TVTensor):
            return tv_tensors.wrap(result, like=inpt)
        return result

    def _checked_white(self, pixels: torch.Tensor) -> int:
        if pixels.ndim < 3 or not 1 <= pixels.shape[-3] <= 4:
            raise ValueError(
                f"expected shape (..., C, H, W) with 1 to 4 channels, not {tuple(pixels.shape)}"
            )
        if pixels.dtype == torch.uint8:
            return 255
        whites, is_float = self._whites, pixels.is_floating_point()
        if not (is_float or pixels.dtype == torch.uint16):
            raise ValueError(
                f"expected uint8, uint16 or float pixels, not {pixels.dtype}; "
                "put v2.ToDtype(torch.float32, scale=True) first"
            )
        # Reading the range makes a GPU wait. Once is enough to catch a pipeline in the wrong order.
        if pixels.numel() and not pixels.is_meta and (pixels.is_cpu or not self._has_checked_scale):
            if is_float:
                check_float_range(pixels.amin().item(), pixels.amax().item(), whites.of_floats())
            elif whites.needs_the_peak:
                colours = pixels[..., : 3 if _has_colour(pixels) else 1, :, :]
                whites.check_peak(colours.int().amax().item())
            self._has_checked_scale = True
        return whites.of_floats() if is_float else whites.deep.level


def _is_image(item: object) -> bool:
    if isinstance(item, _PICTURES):
        return True
    return isinstance(item, torch.Tensor) and not isinstance(item, tv_tensors.TVTensor)


def _is_image_array(item: object, sample: list[Any]) -> bool:
    """If the sample has no other image; or if it comes first, and the others may be its masks."""
    if not isinstance(item, np.ndarray) or item.ndim < 2:
        return False
    images = [each for each in sample if _is_image(each) and getattr(each, "ndim", 3) > 2]
    if item is not sample[0]:
        return not images
    if any(v2.functional.get_size(each) != list(item.shape[:2]) for each in images):
        return False
    return item.ndim > 2 or not any(map(_has_colour, images))


def _has_colour(picture: Any) -> bool:
    if isinstance(picture, Image.Image):
        return len(picture.getbands()) > 2
    return bool(picture.shape[-3] > 2)


def _batch_shape(image: Any) -> tuple[int, ...]:
    """The leading axes, along which draws differ."""
    if isinstance(image, Image.Image):
        return ()
    if isinstance(image, tv_tensors.Video):
        return tuple(image.shape[:-4])
    return tuple(image.shape[:-3])


def _add_shifts(
    pixels: torch.Tensor, batch: tuple[int, ...], shifts: list[Triple], white: int
) -> torch.Tensor:
    """`pca.shift.add_shift`, in operations that any device has."""
    channels = pixels.shape[-3]
    steps = [channel_steps(shift, channels, white) for shift in shifts]
    if pixels.is_floating_point():
        return (pixels + _operand(np.array(steps), pixels, batch)).clamp_(0, white)
    if pixels.dtype == torch.uint16:  # which has no arithmetic
        wide = pixels.int()
        moved = (wide + _operand(np.rint(steps).clip(-white, white), wide, batch)).clamp_(0, white)
        return torch.where(wide > white, wide, moved).to(torch.uint16)

    bounds = [saturation(each, white) for each in steps]
    table = np.array(bounds).astype(np.uint8).reshape(len(shifts), 3, channels)
    low, high, addend = (_operand(table[:, column], pixels, batch) for column in range(3))
    result = torch.maximum(pixels, low)
    torch.minimum(result, high, out=result)
    return result.add_(addend)


def _operand(values: NDArray[Any], pixels: torch.Tensor, batch: tuple[int, ...]) -> torch.Tensor:
    """Make a value per image and channel broadcast over `pixels`, with their type and device."""
    *leading, channels, _, width = pixels.shape
    frames = [1] * (len(leading) - len(batch))  # a video's, which share their values
    values = values.reshape(*batch, *frames, 1, 1, channels)
    if pixels.stride(-3) == 1:  # broadcasting over interleaved channels is slow; whole rows are not
        values = values.repeat(width, axis=-2)
    channels_first = torch.from_numpy(values).movedim(-1, -3)
    return channels_first.to(pixels.dtype).to(pixels.device, non_blocking=True)
