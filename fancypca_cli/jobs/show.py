"""Statistics as text: a table to read, or code to paste. An output folder gives its own."""

import json
import os
from collections.abc import Iterable

from ..errors import BadFile, FancyPCAError
from ..options import LADDER, Setting, check_strength
from ..output.history import lines_in
from ..own_files import MANIFEST
from ..pca.shift import Basis, floors
from ..pca.stats import Stats
from ..statistics import PER_IMAGE, resolve_stats
from .check import open_output

_FORMULAS = {
    "pca": "eigenvectors @ (alpha * eigenvalues)",
    "pca-sqrt": "eigenvectors @ (alpha * np.sqrt(eigenvalues))",
    "pca-broad": "eigenvectors @ (alpha * np.sqrt(eigenvalues + {floors}))",
    "channel": "alpha * np.sqrt((eigenvalues**2).sum() / 3)",
}


def show(given: str, form: str, bgr: bool, method: str | None) -> str:
    settings, setting = "", LADDER[0]
    if os.path.isdir(given) and given != "imagenet":
        stats, setting, settings = _of_output(given)
    else:
        stats = resolve_stats(given).stats
    if stats is None:
        if settings and form == "table":
            return settings
        raise FancyPCAError("per-image has no numbers to show; fit the one image instead")
    setting = setting._replace(method=method or setting.method)
    channels, order = ("BGR", slice(None, None, -1)) if bgr else ("RGB", slice(None))
    if form == "numpy":
        return _as_numpy(stats, channels, order, setting)
    return f"{settings}\n\n{_as_table(stats, channels, order, setting)}".lstrip()


def _of_output(folder: str) -> tuple[Stats | None, Setting, str]:
    out, records = open_output(folder)
    with lines_in(out, records[0]) as lines:
        try:
            settings = dict(next(lines)[1]["settings"])
            stats = None
            if settings["stats"] != PER_IMAGE:
                stats = Stats(**settings.pop("stats"), white=settings.get("white"))
            setting = Setting(settings["method"], settings["alpha_scale"])
            check_strength(*setting)
        except StopIteration:
            raise FancyPCAError(f"{folder}/{records[0]} is empty; run `augment` again") from None
        except (KeyError, TypeError, ValueError, FancyPCAError) as error:
            raise BadFile("it does not have the settings that fancypca wrote") from error
    table = [f"{key.replace('_', '-'):<16}{json.dumps(value)}" for key, value in settings.items()]
    table.append(f"{'finished':<16}{json.dumps(records == [MANIFEST])}")
    return stats, setting, "\n".join(table)


def _as_table(stats: Stats, channels: str, order: slice, setting: Setting) -> str:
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
    method, scale = setting
    typical = Basis(stats, method).typical_shift(scale)
    options = f"--method {method} --alpha-scale {scale:g}"
    lines += ["", f"typical shift at {options}: {typical:.2g} levels of 255"]
    return "\n".join(lines)


def _as_numpy(stats: Stats, channels: str, order: slice, setting: Setting) -> str:
    """BGR reverses the rows of the eigenvectors. Their columns and the eigenvalues stay."""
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
        f"alpha = np.random.default_rng().normal(0, {setting.alpha_scale}, 3)",
        f"shift = {_FORMULAS[setting.method].format(floors=floors(stats))}",
    ]
    return "\n".join(lines)
