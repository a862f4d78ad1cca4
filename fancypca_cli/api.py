"""The jobs, for Python. Their keywords are the commands' options."""

from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from PIL import Image

from .errors import FilesFailed
from .files import StrPath
from .jobs.augment.run import run_augment
from .jobs.augment.summary import AugmentSummary
from .jobs.check import CheckSummary, run_check
from .jobs.fit.folder import run_fit
from .jobs.fit.iterable import Images, fit_images
from .jobs.given import is_a_path
from .jobs.preview.run import check_output, run_preview, settings_to_show, write_preview
from .options import AugmentOptions, FitOptions, Options, TuneOptions
from .pca.stats import Stats
from .statistics import StatsSource

if TYPE_CHECKING:
    from .jobs.tune.gather import Labelled
    from .jobs.tune.run import TuneSummary

Globs = str | Sequence[str]
Method = Literal["pca", "pca-sqrt", "pca-broad", "channel"]


def fit(
    source: StrPath | Images,
    *,
    size: int = 256,
    sample: int | None = None,
    white: int | None = None,
    seed: int = 0,
    layout: StrPath | None = None,
    exclude: Globs = (),
    files_from: Sequence[StrPath] | None = None,
    masks: Globs = (),
    photos: Globs = (),
    carry: Globs = (),
    hold_out: Globs = (),
    val_fraction: float | None = None,
    plain: bool = False,
    max_megapixels: float = 250,
    skip_bad: bool = False,
    workers: int | None = None,
    shard: tuple[int, int] | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Stats:
    """Return the colour statistics of a folder, of one image, or of any iterable of images.

    Args:
        source: a folder or a file; or PIL images, channels-last RGB arrays, bytes or paths.
        size: each image counts at size x size; 0 keeps its own size.
        sample: fit only this many images, chosen by `seed`.
        white: the value of white in 16-bit photos; by default `fit` finds it.
        layout: a layout file, in place of `fancypca.yaml` in the folder or of a guess.
        exclude: globs of files and folders to leave out.
        files_from: take only these images of the folder.
        masks, photos, carry, hold_out: globs of the files that have each role.
        val_fraction: hold out this share of the photos first.
        plain: recognise no labels, masks or splits.
        max_megapixels: larger images fail.
        skip_bad: return even if some images fail.
        workers: the number of processes; by default one per CPU.
        shard: (I, N), to do only share I of N.
        scheduler: the address of a Dask cluster to run on.
        progress: show a bar on a terminal.

    Raises:
        FilesFailed: once the other images are done, unless `skip_bad` is set.
        FancyPCAError: if the job cannot start or go on.
    """
    options = _options(FitOptions, locals())
    if is_a_path(source):
        stats, summary = run_fit(source, options)
        failures = summary.failures
    else:
        stats, failures = fit_images(source, options)
    if failures and not skip_bad:
        raise FilesFailed(failures, stats)
    return stats


def augment(
    source: StrPath,
    output: StrPath,
    *,
    stats: StatsSource = "stats.json",
    copies: int = 1,
    alpha_scale: float = 0.1,
    method: Method = "pca",
    seed: int = 0,
    format: Literal["jpeg", "png", "webp"] | None = None,
    quality: int | None = None,
    white: int | None = None,
    keep_originals: bool = False,
    balance: bool = False,
    overwrite: bool = False,
    prune: bool = False,
    dry_run: bool = False,
    layout: StrPath | None = None,
    exclude: Globs = (),
    files_from: Sequence[StrPath] | None = None,
    masks: Globs = (),
    photos: Globs = (),
    carry: Globs = (),
    hold_out: Globs = (),
    val_fraction: float | None = None,
    plain: bool = False,
    max_megapixels: float = 250,
    skip_bad: bool = False,
    workers: int | None = None,
    shard: tuple[int, int] | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> AugmentSummary:
    """Write colour-shifted copies of the photos in `source` to the folder `output`.

    Args:
        stats: a `Stats`, the path of a stats file, "imagenet" or "per-image".
        copies: of each photo.
        alpha_scale: the strength; 0.1 is the paper's.
        method: how a draw becomes a shift.
        seed: of the draws.
        format: write this format, in place of each source's own.
        quality: re-encode lossy formats at this quality, from 1 to 100.
        keep_originals: put the originals in `output` too.
        balance: give smaller classes more copies.
        overwrite: replace and remove earlier copies that no longer fit.
        prune: remove the copies of sources that are now left out.
        dry_run: write nothing, and return what would be done.

    The other keywords, and the exceptions, are those of `fit`.
    """
    summary = run_augment(source, output, stats, _options(AugmentOptions, locals()))
    if summary.failures and not skip_bad:
        raise FilesFailed(summary.failures, summary)
    return summary


def check(output: StrPath, *, workers: int | None = None, progress: bool = False) -> CheckSummary:
    """Compare every file in a folder that `augment` wrote with its manifest; see `is_intact`."""
    return run_check(output, Options(workers=workers, progress=progress))


def tune(
    source: Labelled,
    *,
    stats: StatsSource | None = None,
    validate_on: Labelled | None = None,
    white: int | None = None,
    seed: int = 0,
    layout: StrPath | None = None,
    exclude: Globs = (),
    files_from: Sequence[StrPath] | None = None,
    masks: Globs = (),
    photos: Globs = (),
    carry: Globs = (),
    hold_out: Globs = (),
    val_fraction: float | None = None,
    plain: bool = False,
    max_megapixels: float = 250,
    skip_bad: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> TuneSummary:
    """Recommend the strongest setting that costs a small network next to nothing.

    Args:
        source: a folder of class folders, or (image, label) pairs with images as `fit` takes them.
        stats: a `Stats`, the path of a stats file or "imagenet"; by default the sample's own.
        validate_on: class folders or pairs to judge on, from where the model will be used.

    The other keywords, and the exceptions, are those of `fit`.
    """
    options = _options(TuneOptions, locals())
    from .jobs.tune.run import run_tune  # it imports torch

    summary = run_tune(source, stats, options)
    if summary.failures and not skip_bad:
        raise FilesFailed(summary.failures, summary)
    return summary


def preview(
    source: StrPath,
    output: StrPath | None = None,
    *,
    stats: StatsSource = "stats.json",
    method: Method | Sequence[Method] = (),
    alpha_scale: float | Sequence[float] = (),
    white: int | None = None,
    seed: int = 0,
    layout: StrPath | None = None,
    exclude: Globs = (),
    files_from: Sequence[StrPath] | None = None,
    masks: Globs = (),
    photos: Globs = (),
    carry: Globs = (),
    hold_out: Globs = (),
    val_fraction: float | None = None,
    plain: bool = False,
    max_megapixels: float = 250,
) -> Image.Image:
    """Return a picture of a few photos at several settings, and write it if `output` is given.

    It shows each `method` at each `alpha_scale`; with neither, the settings that `tune` tries.
    """
    options = _options(Options, locals())
    methods = [method] if isinstance(method, str) else method
    settings = settings_to_show(methods, np.atleast_1d(alpha_scale).tolist())
    if output is not None:
        check_output(output)
    picture = run_preview(source, stats, settings, options)
    if output is not None:
        write_preview(picture, output)
    return picture


def _options[Kind: Options](kind: type[Kind], arguments: dict[str, Any]) -> Kind:
    names = {field.name for field in fields(kind)}
    return kind(**{name: arguments[name] for name in names & arguments.keys()})
