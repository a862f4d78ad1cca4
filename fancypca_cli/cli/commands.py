"""The commands and their options. Each imports its job only when it runs, to keep --help quick."""

import glob
import os
import re
from collections.abc import Callable
from typing import Any

import click

from .. import __version__
from ..errors import BadFile, Failure, FancyPCAError
from ..files import open_input
from ..options import (
    FORMAT_SUFFIXES,
    METHODS,
    AugmentOptions,
    FitOptions,
    Options,
    Share,
    TuneOptions,
)
from ..own_files import DEFAULT_PREVIEW
from . import messages
from .help import Group
from .tuning import tune_lines

SOME_FILES_FAILED = 1
DEFAULT_STATS = "stats.json"
_PATH = click.Path(readable=False)  # for the shell to complete; the jobs check it


def _shard(context: click.Context, parameter: click.Parameter, text: str | None) -> Share | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)):
        raise click.BadParameter(f"expected I/N, such as 1/4, not {text!r}.")
    return Share(int(match[1]), int(match[2]))


def _file_list(context: click.Context, parameter: click.Parameter, path: str | None) -> Any:
    if path is None or context.resilient_parsing:  # Tab must not wait for stdin
        return None
    from ..dataset.selection import read_file_list

    context.meta["list"] = path
    try:
        with open_input(path) as file:
            return read_file_list(file)
    except BadFile as error:
        raise FancyPCAError(f"--files-from {path}: {error}") from error


def _option(*names: str, help: str, **attributes: Any) -> Callable[[Any], Any]:
    return click.option(*names, help=help, show_default="default" in attributes, **attributes)


def _flag(*names: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, is_flag=True, help=help)


def _globs(name: str, help: str) -> Callable[[Any], Any]:
    return _option(name, metavar="GLOB", multiple=True, help=f"{help} Can be repeated.")


def _all_of(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def add_to(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return add_to


def _exit_code(failures: list[Failure], options: Options) -> int:
    if failures and not options.skip_bad:
        return SOME_FILES_FAILED
    return 0


def _expanded(pattern: str) -> list[str]:
    """The shells of Windows pass `part-*.json` on as it is."""
    if os.path.exists(pattern):
        return [pattern]
    return sorted(glob.glob(pattern)) or [pattern]


def _check_stdin_is_read_once(stats: str | None) -> None:
    if stats == "-" and click.get_current_context().meta.get("list") == "-":
        raise FancyPCAError("--stats and --files-from cannot both read stdin; give one a file")


_source = click.argument("source", type=_PATH)
_seed = _option("--seed", default=Options.seed, help="Seed of the random choices.")
_white = _option(
    "--white",
    type=int,
    metavar="N",
    help="The value of white in 16-bit photos; higher ones stay.  [default: the statistics']",
)
_quiet = _flag("-q", "--quiet", help="Print only failures and errors.")
_stats = _option(
    "-s",
    "--stats",
    default=DEFAULT_STATS,
    type=_PATH,
    metavar="FILE",
    help="A stats file, - for stdin, imagenet, or per-image.",
)
_stats_output = _option(
    "-o",
    "--output",
    default=DEFAULT_STATS,
    type=_PATH,
    metavar="FILE",
    help="The file to write; - for stdout.",
)
_method = _option(
    "--method",
    type=click.Choice(METHODS),
    default=AugmentOptions.method,
    help="How a draw becomes a shift. pca is the paper's; pca-broad varies colour the most.",
)
_correcting_options = _all_of(
    _globs("--exclude", "Leave out matching files and folders."),
    _globs("--masks", "These pictures are masks."),
    _globs("--photos", "These pictures are photos, and not masks."),
    _globs("--carry", "Copy these files once, as they are."),
    _globs("--hold-out", "These photos are held out."),
    _option(
        "--val-fraction",
        type=float,
        metavar="F",
        help="Hold out this share of the photos first; augment writes a train and a val folder.",
    ),
    _flag("--plain", help="Recognise no labels, masks or splits: every image is a photo."),
)
_selecting_options = _all_of(
    _option(
        "--layout",
        type=_PATH,
        metavar="FILE",
        help="Say what each file is.  [default: SOURCE/fancypca.yaml, or else a guess]",
    ),
    _correcting_options,
    _option(
        "--files-from",
        callback=_file_list,
        type=_PATH,
        metavar="FILE",
        help="Take only the images listed here, by lines or NULs; - for stdin.",
    ),
    _option(
        "--max-megapixels",
        default=Options.max_megapixels,
        type=float,
        help="Refuse larger images, counting all frames.",
    ),
)
_skip_bad = _flag("--skip-bad", help="Exit with 0 even if some files fail.")
_workers = _option("-j", "--workers", type=int, help="Number of processes.  [default: one per CPU]")
_json = _flag("--json", "as_json", help="Print the summary to stdout as one JSON object.")
_running_options = _all_of(
    _skip_bad,
    _workers,
    _option("--shard", callback=_shard, metavar="I/N", help="Do only share I of N, from 1."),
    _option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
    _json,
    _quiet,
)


@click.group(
    cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, message="fancypca %(version)s")
def fancypca() -> None:
    """AlexNet's "fancy PCA" colour augmentation, fitted to your own images.

    \b
    Example:
      fancypca tune photos
      fancypca fit photos -o stats.json
      fancypca augment photos -s stats.json -o out -n 5
    """


@fancypca.command(short_help="Print what each file is taken for, as a layout to keep and edit.")
@_source
@_correcting_options
def layout(source: str, **options: Any) -> int:
    """Guess which files in SOURCE are photos, masks, labels, indexes and splits. Other commands
    read SOURCE/fancypca.yaml, and then guess nothing. What is in doubt comes under `undecided`,
    with exit code 2.

    \b
    Example:
      fancypca layout photos > photos/fancypca.yaml
    """
    from ..dataset.doubts import stop_for
    from ..dataset.find import guess_dataset
    from ..dataset.layout.printing import layout_text
    from ..dataset.overview import check_has_photos

    dataset = guess_dataset(source, Options(progress=True, **options))
    messages.emit(layout_text(dataset))
    stop_for(dataset.doubts, "the draft is not finished; see `undecided` in it:")
    check_has_photos(dataset, source)
    return 0


@fancypca.command(short_help="Find the strength that helps, by training a small network.")
@_source
@_option(
    "-s",
    "--stats",
    type=_PATH,
    metavar="FILE",
    help="A stats file, - for stdin, or imagenet.  [default: fit the sampled photos]",
)
@_option(
    "--validate-on",
    type=_PATH,
    metavar="FOLDER",
    help="Judge on these class folders, from where the model will be used.",
)
@_white
@_seed
@_selecting_options
@_all_of(_skip_bad, _workers, _json, _quiet)
def tune(source: str, stats: str | None, as_json: bool, quiet: bool, **options: Any) -> int:
    """Train a small network on a sample of the class folders in SOURCE, under each of a ladder of
    settings, and recommend the strongest that costs next to nothing on held-out photos. It takes
    a minute or two, and needs PyTorch. With too few photos it says so, and still exits with 0.

    \b
    Example:
      fancypca tune photos
    """
    from ..jobs.tune.run import run_tune

    settings = TuneOptions(progress=not quiet, **options)
    _check_stdin_is_read_once(stats)
    summary = run_tune(source, stats, settings)
    messages.report(summary, [], as_json, quiet)
    if not as_json:
        messages.emit("\n".join(tune_lines(summary, settings)))
    return _exit_code(summary.failures, settings)


@fancypca.command(short_help="Find the principal components of a folder's colours.")
@_source
@_stats_output
@_option("--size", default=FitOptions.size, help="Count each image at this size; 0 for its own.")
@_option("--sample", type=int, metavar="N", help="Fit only N images, chosen at random.")
@_white
@_seed
@_selecting_options
@_running_options
def fit(source: str, output: str, as_json: bool, quiet: bool, **options: Any) -> int:
    """Write the eigenvalues and eigenvectors of the colours in SOURCE, which is a folder of images
    or of shards, or one such file. Masks and held-out splits are left out.

    \b
    Example:
      fancypca fit photos -o stats.json
    """
    from ..jobs.fit.folder import run_fit
    from ..pca.statsfile import check_replaceable

    settings = FitOptions(progress=not quiet, **options)
    if output != "-":
        check_replaceable(output)
    elif as_json:
        raise FancyPCAError("--json and -o - both need stdout; give -o a file")
    stats, summary = run_fit(source, settings)
    messages.write_stats(stats, output)
    messages.report(summary, messages.fit_lines(summary, output), as_json, quiet)
    return _exit_code(summary.failures, settings)


@fancypca.command(short_help="Write colour-shifted copies of each image, with their labels.")
@_source
@_option("-o", "--output", required=True, type=_PATH, metavar="OUT", help="The folder to write.")
@_stats
@_option("-n", "--copies", default=AugmentOptions.copies, help="Copies of each image.")
@_option(
    "--alpha-scale", default=AugmentOptions.alpha_scale, help="The strength; 0.1 is the paper's."
)
@_seed
@_method
@_white
@_option(
    "--format",
    type=click.Choice(list(FORMAT_SUFFIXES), case_sensitive=False),
    help="Write this format.  [default: the source's]",
)
@_option("--quality", type=int, metavar="1-100", help="Re-encode lossy formats at this quality.")
@_flag("--keep-originals", help="Put the originals in OUT too.")
@_flag("--balance", help="Give smaller classes more copies, until all are as large.")
@_flag("--overwrite", help="Replace and remove earlier copies that no longer fit.")
@_flag("--prune", help="Remove the copies of sources that are now left out.")
@_flag("--dry-run", help="Write nothing; show each folder's role, the counts and the disk needed.")
@_selecting_options
@_running_options
def augment(
    source: str, output: str, stats: str, as_json: bool, quiet: bool, **options: Any
) -> int:
    """Write OUT/a/cat_pca1.jpg to cat_pcaN.jpg for each SOURCE/a/cat.jpg. Labels and masks follow
    their photos, and held-out splits are carried over unchanged. A tar or Parquet shard gives N
    shards. It is safe to stop: the same command adds only what is missing.

    \b
    Example:
      fancypca augment photos -s stats.json -o out -n 5
    """
    from ..jobs.augment.run import run_augment

    settings = AugmentOptions(progress=not quiet, **options)
    _check_stdin_is_read_once(stats)
    summary = run_augment(source, output, stats, settings)
    if summary.folders and not as_json:
        messages.emit(messages.folder_table(summary.folders))
    messages.report(summary, messages.augment_lines(summary, output, settings), as_json, quiet)
    return _exit_code(summary.failures, settings)


@fancypca.command(short_help="Draw a picture of the effect at several strengths.")
@_source
@_option(
    "-o", "--output", default=DEFAULT_PREVIEW, type=_PATH, metavar="FILE", help="The PNG to write."
)
@_stats
@_option(
    "--alpha-scale",
    "scales",
    type=float,
    multiple=True,
    metavar="S ...",
    help="A column for each of these scales.  [default: the settings that tune tries]",
)
@click.argument("more_scales", nargs=-1, type=float, metavar="")  # click has no variadic options
@_option(
    "--method",
    "methods",
    type=click.Choice(METHODS),
    multiple=True,
    help="Show this method at each scale. Can be repeated.",
)
@_white
@_seed
@_selecting_options
@_quiet
def preview(
    source: str,
    output: str,
    stats: str,
    scales: tuple[float, ...],
    more_scales: tuple[float, ...],
    methods: tuple[str, ...],
    quiet: bool,
    **options: Any,
) -> int:
    """Show both ends of a typical draw on a few images from SOURCE, at several settings and
    beside the per-channel baseline, and their pixels along the principal axes.

    \b
    Example:
      fancypca preview photos -s stats.json
      fancypca preview photos --method pca --method pca-broad --alpha-scale 0.3 0.6
    """
    from ..jobs.preview.run import check_output, run_preview, settings_to_show, write_preview

    _check_stdin_is_read_once(stats)
    settings = settings_to_show(methods, scales + more_scales)
    check_output(output)
    write_preview(run_preview(source, stats, settings, Options(**options)), output)
    if not quiet:
        messages.say(f"Wrote {output}.")
    return 0


@fancypca.command(short_help="Compare every file in OUT with its manifest.")
@click.argument("output", metavar="OUT", type=_PATH)
@_all_of(_workers, _json, _quiet)
def check(output: str, as_json: bool, quiet: bool, workers: int | None) -> int:
    """Name the files in OUT that are changed, missing or unknown. It needs no SOURCE. It exits with
    1 for the first two, and if the run that wrote OUT did not finish.

    \b
    Example:
      fancypca check out
    """
    from ..jobs.check import run_check

    summary = run_check(output, Options(workers=workers, progress=not quiet))
    messages.report_check(summary, output, as_json, quiet)
    return 0 if summary.is_intact else SOME_FILES_FAILED


@fancypca.command(short_help="Print statistics, or the settings that made an output folder.")
@click.argument("stats", type=_PATH, default=DEFAULT_STATS)
@_option("--as", "form", type=click.Choice(["table", "numpy"]), default="table", help="The form.")
@_flag("--bgr", help="Order the channels as OpenCV does.")
@_option(
    "--method",
    type=click.Choice(METHODS),
    help="How a draw becomes a shift.  [default: pca, or the folder's]",
)
def show(stats: str, form: str, bgr: bool, method: str | None) -> int:
    """Print STATS: a file (stats.json by default), - for stdin, imagenet, or a folder that
    `augment` wrote, with its settings.

    \b
    Example:
      fancypca show stats.json --as numpy --bgr
    """
    from ..jobs import show as job

    messages.emit(job.show(stats, form, bgr, method))
    return 0


@fancypca.command(short_help="Join the shares of a fit, or fits of different folders.")
@click.argument("stats", type=_PATH, nargs=-1, required=True)
@_stats_output
@_quiet
def merge(stats: list[str], output: str, quiet: bool) -> int:
    """Join stats files. The result is exactly what one fit of all their images gives.

    \b
    Example:
      fancypca merge part-*.json -o stats.json
    """
    from ..pca.merge import merge as join
    from ..pca.stats import Stats

    stats = [path for pattern in stats for path in _expanded(pattern)]
    merged = join([(path, Stats.load(path)) for path in stats])
    messages.write_stats(merged, output)
    if merged.fitted and not quiet:
        images = messages.count(merged.fitted.images, "image")
        messages.say(f"Merged {messages.count(len(stats), 'file')} of {images} in all.")
    return 0
