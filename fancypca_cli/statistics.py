"""Which statistics a job uses, and whether they are strong enough to matter."""

import os
from pathlib import Path
from typing import NamedTuple

from .errors import FancyPCAError
from .files import StrPath, refuse_url
from .images.counting import moments_of
from .images.opening import EncodedImage
from .options import PAPER_SCALE, FitOptions
from .pca.shift import Basis
from .pca.stats import Stats

PER_IMAGE = "per-image"

StatsSource = Stats | StrPath


class NamedStats(NamedTuple):
    name: str
    stats: Stats | None  # None for each image's own


def resolve_stats(given: StatsSource) -> NamedStats:
    """Take statistics, a file, `-`, `imagenet` or `per-image`."""
    if isinstance(given, Stats):
        named = NamedStats("the given statistics", given)
    elif given == "imagenet":
        named = NamedStats("imagenet", Stats.imagenet())
    elif given == PER_IMAGE:
        return NamedStats(PER_IMAGE, None)
    elif given == "-" or Path(given).exists():
        named = NamedStats("stdin" if given == "-" else os.fspath(given), Stats.load(given))
    else:
        refuse_url(given)
        raise FancyPCAError(
            f"{given}: no such file; make it with `fancypca fit SOURCE -o {given}`, "
            "or use -s imagenet"
        )
    if named.stats and named.stats.fitted and named.stats.fitted.shard:
        raise FancyPCAError(
            f"{named.name} holds only --shard {named.stats.fitted.shard} of a fit; "
            "join the shares with `fancypca merge`"
        )
    return named


def stats_of_a_set(given: StatsSource) -> Stats:
    stats = resolve_stats(given).stats
    if stats is None:
        raise FancyPCAError("this needs the statistics of a set, not per-image")
    return stats


def stats_of_image(image: EncodedImage, white: int) -> Stats:
    return Stats.of(moments_of(image, FitOptions.size, white), white=white)


def shift_as_in_the_paper(stats: Stats) -> float:
    """The typical shift, in 8-bit levels, of the paper's method at the paper's scale."""
    return Basis(stats, "pca").typical_shift(PAPER_SCALE)


def weakness(typical_shift: float, alpha_scale: float, stats: Stats | None) -> list[str]:
    """A warning, if the typical shift is under one level."""
    if typical_shift >= 1 or alpha_scale == 0:
        return []
    if typical_shift == 0:
        return ["the colours do not vary at all, so copies equal their sources; try -s imagenet"]
    scale = two_digits(alpha_scale * shift_as_in_the_paper(Stats.imagenet()) / typical_shift)
    advice = f"--alpha-scale {scale:g} gives ImageNet's strength on this data"
    if stats and stats.white_is_inferred:
        hot = f"if only a few pixels come near {stats.white}, fit with a lower --white"
        advice = f"{hot}, and otherwise {advice}"
    return [
        f"the typical shift is only {typical_shift:.2g} of a level, so copies barely differ from "
        f"their sources; {advice}"
    ]


def two_digits(number: float) -> float:
    return float(f"{number:.2g}")
