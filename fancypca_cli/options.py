"""The settings of each job, checked once for the command line and Python alike."""

import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .errors import FancyPCAError
from .files import StrPath
from .system import with_slashes

PAPER_SCALE = 0.1
METHODS = ("pca", "pca-sqrt", "pca-broad", "channel")
FORMAT_SUFFIXES = {"jpeg": ".jpg", "png": ".png", "webp": ".webp"}


class Share(NamedTuple):
    """The part of a job that `--shard I/N` takes, numbered from 1."""

    number: int
    total: int

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


class Setting(NamedTuple):
    method: str
    alpha_scale: float


# What `tune` tries and `preview` shows, from the weakest: first brightness grows, then colour.
LADDER = (
    Setting("pca", PAPER_SCALE),
    Setting("pca", 1),
    Setting("pca-broad", 0.3),
    Setting("pca-broad", 0.6),
)


def check_range(option: str, value: float | None, low: float, high: float = math.inf) -> None:
    if value is not None and not (low <= value <= high and value != math.inf):
        allowed = f"from {low:g} to {high:g}" if high < math.inf else f"at least {low:g}"
        raise FancyPCAError(f"{option} must be {allowed}, not {value}")


def check_white(white: int | None) -> int | None:
    """Return it as Python's own integer, which JSON can hold."""
    if white is None:
        return None
    check_range("--white", white, 1, 65535)
    if white != int(white):
        raise FancyPCAError(f"--white must be a whole number, not {white}")
    return int(white)


def check_strength(method: str, alpha_scale: float, p: float = 1) -> None:
    check_range("--alpha-scale", alpha_scale, 0, 10_000)
    if method not in METHODS:
        raise FancyPCAError(f"--method must be one of {', '.join(METHODS)}, not {method!r}")
    check_range("p", p, 0, 1)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Which files a job takes, and where it runs."""

    seed: int = 0
    layout: StrPath | None = None
    exclude: Sequence[str] = ()
    files_from: Sequence[StrPath] | None = None
    masks: Sequence[str] = ()
    photos: Sequence[str] = ()
    carry: Sequence[str] = ()
    hold_out: Sequence[str] = ()
    val_fraction: float | None = None
    plain: bool = False
    white: int | None = None
    max_megapixels: float = 250
    skip_bad: bool = False
    workers: int | None = None
    shard: Share | None = None
    scheduler: str | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", operator.index(self.seed))
        object.__setattr__(self, "white", check_white(self.white))
        for name in ("exclude", "masks", "photos", "carry", "hold_out"):
            globs = getattr(self, name)
            if isinstance(globs, str):
                globs = [globs]
            object.__setattr__(self, name, tuple(map(with_slashes, globs or ())))
        if isinstance(self.files_from, str):
            raise FancyPCAError("files_from takes a list of paths, not the name of a file")
        if self.layout and self.plain:
            raise FancyPCAError("--plain takes every image as a photo, so it takes no --layout")
        check_range("--max-megapixels", self.max_megapixels, 1e-6, 1e6)
        if self.val_fraction is not None and not 0 < self.val_fraction < 1:
            raise FancyPCAError(f"--val-fraction must be between 0 and 1, not {self.val_fraction}")
        check_range("--workers", self.workers, 1)
        if self.shard is not None:
            object.__setattr__(self, "shard", Share(*self.shard))
            check_range("the N of --shard I/N", self.shard.total, 1)
            check_range("the I of --shard I/N", self.shard.number, 1, self.shard.total)

    @property
    def max_pixels(self) -> int:
        return round(self.max_megapixels * 1e6)


@dataclass(frozen=True, kw_only=True)
class FitOptions(Options):
    size: int = 256
    sample: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("--size", self.size, 0, 8192)
        check_range("--sample", self.sample, 1)


@dataclass(frozen=True, kw_only=True)
class TuneOptions(Options):
    validate_on: StrPath | Iterable[tuple[Any, Any]] | None = None


@dataclass(frozen=True, kw_only=True)
class AugmentOptions(Options):
    copies: int = 1
    alpha_scale: float = PAPER_SCALE
    method: str = "pca"
    format: str | None = None
    quality: int | None = None
    keep_originals: bool = False
    balance: bool = False
    overwrite: bool = False
    prune: bool = False
    dry_run: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_strength(self.method, self.alpha_scale)
        fewest_copies = 0 if self.keep_originals else 1
        check_range("--copies", self.copies, fewest_copies, 100_000)
        check_range("--quality", self.quality, 1, 100)
        if self.format not in (None, *FORMAT_SUFFIXES):
            raise FancyPCAError(f"--format must be jpeg, png or webp, not {self.format!r}")
        if self.format == "png" and self.quality is not None:
            raise FancyPCAError("PNG is lossless, so --format png takes no --quality")
        if self.shard and (self.overwrite or self.prune):
            raise FancyPCAError("--shard only adds files; run --overwrite or --prune without it")
