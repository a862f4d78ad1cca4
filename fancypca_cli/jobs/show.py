"""Statistics as text: a table to read, or code to paste."""

from collections.abc import Iterable

from ..errors import FancyPCAError
from ..options import PAPER_SCALE
from ..pca.shift import Basis, floors
from ..pca.stats import Stats
from ..statistics import StatsSource, resolve_stats

_FORMULAS = {
    "pca": "eigenvectors @ (alpha * eigenvalues)",
    "pca-sqrt": "eigenvectors @ (alpha * np.sqrt(eigenvalues))",
    "pca-broad": "eigenvectors @ (alpha * np.sqrt(eigenvalues + {floors}))",
    "channel": "alpha * np.sqrt((eigenvalues**2).sum() / 3)",
}


def _load(given: StatsSource, bgr: bool) -> tuple[Stats, str, slice]:
    stats = resolve_stats(given).stats
    if stats is None:
        raise FancyPCAError("per-image has no numbers to show; fit the one image instead")
    if bgr:
        return stats, "BGR", slice(None, None, -1)
    return stats, "RGB", slice(None)


def as_table(given: StatsSource, bgr: bool, method: str) -> str:
    stats, channels, order = _load(given, bgr)

    def cells(values: Iterable[float]) -> str:
        return "".join(f"{value:9.4f}" for value in values)

    lines = []
    if fitted := stats.fitted:
        size = f"{fitted.size}x{fitted.size}" if fitted.size else "their own size"
        lines += [f"{fitted.images:,} image(s) at {size}, {fitted.failed:,} failed", ""]
    if stats.white:
        lines += [f"white level of 16-bit photos: {stats.white}", ""]
    lines.append(f"{'0-1 scale':<27}" + "".join(f"{channel:>9}" for channel in channels))
    if stats.mean is not None:
        lines.append(f"{'mean':<27}{cells(stats.mean[order])}")
    lines += [f"{'deviation':<27}{cells(stats.std[order])}", ""]
    lines.append(f"{'axis':<6}{'eigenvalue':>11}{'share':>10}{'eigenvector':>14}")
    for axis, (value, share) in enumerate(zip(stats.eigenvalues, stats.shares, strict=True)):
        lines.append(
            f"{axis + 1:<6}{value:11.6f}{share:10.1%}{cells(stats.eigenvectors[order, axis])}"
        )
    typical = Basis(stats, method).typical_shift(PAPER_SCALE)
    setting = f"--method {method} --alpha-scale {PAPER_SCALE}"
    lines += ["", f"typical shift at {setting}: {typical:.2g} levels of 255"]
    return "\n".join(lines)


def as_numpy(given: StatsSource, bgr: bool, method: str) -> str:
    """BGR reverses the rows of the eigenvectors. Their columns and the eigenvalues stay."""
    stats, channels, order = _load(given, bgr)
    lines = ["import numpy as np", "", f"# For {channels} pixels on the 0-1 scale."]
    if stats.white:
        lines.append(f"white = {stats.white}  # divide 16-bit pixels by this")
    if stats.mean is not None:
        lines.append(f"mean = np.array({stats.mean[order].tolist()})")
    lines += [
        f"std = np.array({stats.std[order].tolist()})  # over all pixels, not image by image",
        f"eigenvalues = np.array({stats.eigenvalues.tolist()})",
        f"eigenvectors = np.array([  # rows are {', '.join(channels)}; column i has eigenvalue i",
        *(f"    {row}," for row in stats.eigenvectors[order].tolist()),
        "])",
        "",
        "# Draw this anew for each image, add it to every pixel, and clip.",
        f"alpha = np.random.default_rng().normal(0, {PAPER_SCALE}, 3)",
        f"shift = {_FORMULAS[method].format(floors=floors(stats))}",
    ]
    return "\n".join(lines)
