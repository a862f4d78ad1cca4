"""Train a small classifier under one colour augmentation. Only this module imports torch."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import FancyPCAError
from ...pca.shift import Basis
from ...workers.batches import report_progress

try:
    import torch
    from torch import Tensor, nn
except ModuleNotFoundError as error:
    raise FancyPCAError(f'tune needs PyTorch ({error}); run: pip install ".[tune]"') from error

_BATCH = 32
_WIDTHS = (16, 32, 64, 128)

Colour = Callable[[Tensor], Tensor]  # augments a batch of (N, 3, H, W) floats on 0-1


class Split(NamedTuple):
    pixels: NDArray[np.uint8]  # (N, H, W, 3)
    classes: NDArray[np.int64]


class Schedule(NamedTuple):
    steps: int
    learning_rate: float


@dataclass(frozen=True)
class Shift:
    """A new draw each time that a photo is used."""

    basis: Basis
    alpha_scale: float

    def __call__(self, batch: Tensor) -> Tensor:
        alphas = (torch.randn(len(batch), 3) * self.alpha_scale).tolist()
        shifts = batch.new_tensor([self.basis.shift(alpha) for alpha in alphas]) / 255
        return (batch + shifts[:, :, None, None]).clamp(0, 1)


def device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def small_network(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in zip((3, *_WIDTHS), _WIDTHS, strict=False):
        layers += [nn.Conv2d(before, after, 3, padding=1, bias=False), nn.MaxPool2d(2)]
        layers += [nn.BatchNorm2d(after), nn.ReLU()]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(_WIDTHS[-1], classes)]
    return nn.Sequential(*layers, *head)


def trial(
    training: Split,
    tests: list[Split],
    colour: Colour | None,
    seed: int,
    schedule: Schedule,
    build: Callable[[int], nn.Module] = small_network,
) -> list[NDArray[np.bool_]]:
    """Train once, and return which photos of each test it gets right.

    A seed gives the same weights, order and crops under any `colour`, so trials pair up.
    """
    with _repeatable(seed):
        model = build(int(training.classes.max()) + 1)
        model = model.to(device(), memory_format=torch.channels_last)
        _train(model, training, colour, torch.Generator().manual_seed(seed), schedule)
        return [_predict(model, test.pixels) == test.classes for test in tests]


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """Sums depend on the number of threads. The caller's own settings come back afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with (
            torch.random.fork_rng(devices=[]),
            torch.backends.cudnn.flags(enabled=True, deterministic=True),
            torch.enable_grad(),
        ):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def _train(
    model: nn.Module,
    training: Split,
    colour: Colour | None,
    generator: torch.Generator,
    schedule: Schedule,
) -> None:
    pixels, classes = _as_floats(training.pixels), torch.tensor(training.classes)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimiser, schedule.learning_rate, schedule.steps)
    model.train()
    for step, chosen in enumerate(_batches(classes, schedule.steps, generator)):
        report_progress(step / schedule.steps)
        batch = _cropped_and_flipped(pixels[chosen], generator)
        if colour:
            batch = colour(batch)
        loss = nn.functional.cross_entropy(_scores(model, batch), classes[chosen].to(device()))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        rates.step()


def _batches(classes: Tensor, steps: int, generator: torch.Generator) -> Tensor:
    """Every class comes up equally often, since each counts equally in the accuracy."""
    weights = 1 / torch.bincount(classes)[classes]
    chosen = torch.multinomial(weights, steps * _BATCH, replacement=True, generator=generator)
    return chosen.view(steps, _BATCH)


def _cropped_and_flipped(batch: Tensor, generator: torch.Generator) -> Tensor:
    side = batch.shape[-1]
    margin = math.ceil(side / 12)
    padded = nn.functional.pad(batch, [margin] * 4, mode="reflect")
    corners = torch.randint(2 * margin + 1, (len(batch), 2), generator=generator).tolist()
    crops = []
    for number, (top, left) in enumerate(corners):
        crop = padded[number, :, top : top + side, left : left + side]
        crops.append(crop.flip(-1) if number % 2 else crop)
    return torch.stack(crops)


def _predict(model: nn.Module, pixels: NDArray[np.uint8]) -> NDArray[np.int64]:
    model.eval()
    with torch.no_grad():
        guesses = [_scores(model, batch).argmax(1) for batch in _as_floats(pixels).split(_BATCH)]
    return np.array(torch.cat(guesses).tolist())


def _as_floats(pixels: NDArray[np.uint8]) -> Tensor:
    return torch.tensor(pixels).permute(0, 3, 1, 2) / 255


def _scores(model: nn.Module, batch: Tensor) -> Tensor:
    centred = (batch.to(device()) - 0.45) / 0.225  # as models that were trained on ImageNet expect
    return model(centred.contiguous(memory_format=torch.channels_last))
