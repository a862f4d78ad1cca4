"""One run of `augment`: find the dataset, make a plan, survey OUT, and update it."""

from contextlib import ExitStack
from dataclasses import replace

from ...dataset import overview as describe
from ...dataset.doubts import stop_for
from ...dataset.find import find_dataset
from ...errors import (
    FancyPCAError,
    NoUsableImage,
    cause_of,
)
from ...files import StrPath, refuse_url
from ...options import AugmentOptions
from ...output.journal import Journal, open_journal
from ...output.locks import lock_path
from ...pca.white import (
    ALL_16_BITS,
    FULL_SCALE,
    UNLESS_IT_IS_LOW,
    White,
    level_that_holds,
    low_range,
)
from ...statistics import StatsSource, resolve_stats, weakness
from ...workers import start_workers
from ..ranges import highest_value
from .contents import Recipe, settings_of
from .dry_run import foresee
from .plan import Plan
from .summary import AugmentSummary
from .survey import Survey, output_folder, survey
from .tasks import Tasks
from .update import Update


def run_augment(
    source: StrPath, output: StrPath, given_stats: StatsSource, options: AugmentOptions
) -> AugmentSummary:
    refuse_url(output)
    stats_name, stats = resolve_stats(given_stats)
    dataset = find_dataset(source, options)
    stop_for(dataset.doubts)
    options = replace(options, val_fraction=dataset.layout.val_fraction)
    describe.check_has_photos(dataset, source)
    plan, out = Plan(dataset, options), output_folder(dataset, output)

    recipe, settings = Recipe.of(stats, options), settings_of(stats, options)
    summary = AugmentSummary(stats_name, describe.overview(dataset), None, settings.get("white"))
    if recipe.basis:
        summary.typical_shift = recipe.basis.typical_shift(options.alpha_scale)
    try:
        with open_journal(out, settings, options) as journal:
            tasks = Tasks(dataset.source, out, recipe, may_adopt=journal.may_lack_rows)
            found = _work(plan, journal, tasks, summary)
            summary.take_survey(found, plan, journal)
            has_only_failures = not options.shard and found.failed.issuperset(plan.to_shift)
            is_complete = not has_only_failures and (options.skip_bad or not summary.failures)
            if not options.dry_run:
                journal.finish(complete=is_complete)
    except OSError as error:
        cause = cause_of(error)
        if isinstance(error, PermissionError) and (path := error.filename2 or error.filename):
            cause += f" for {path}"  # on Windows, another program may hold it open
        raise FancyPCAError(
            f"cannot write to {output}: {cause}; fix that and run again to go on"
        ) from error
    if has_only_failures:
        raise NoUsableImage(f"no usable image in {source}: all failed", summary.failures)

    if summary.typical_shift is not None:
        summary.warnings += weakness(summary.typical_shift, options.alpha_scale, stats)
    summary.warnings += describe.label_warnings(dataset)
    return summary


def _work(plan: Plan, journal: Journal, tasks: Tasks, summary: AugmentSummary) -> Survey:
    """The workers have stopped when this returns, so nothing is written after the manifest."""
    options, out = plan.options, tasks.out
    must_be_seen = [] if options.dry_run else [lock_path(out.path, options.shard)]
    with ExitStack() as stack:
        # A worker that was stopped leaves gigabytes. But a share cannot tell whose they are.
        if plan.dataset.is_sharded and not (options.dry_run or options.shard):
            out.remove_drafts()
            stack.callback(out.remove_drafts)
        workers = stack.enter_context(
            start_workers(options, tasks.source.root, plan.to_shift, must_be_seen)
        )
        found = survey(plan, journal, tasks, workers)
        if summary.white is None:
            white = _guess_white(plan, found)
            tasks = tasks._replace(recipe=tasks.recipe._replace(white=white))
        if options.dry_run:
            foresee(plan, journal, tasks, found, summary)
        else:
            Update(plan, journal, tasks, workers, found, summary).run()
    return found


def _guess_white(plan: Plan, found: Survey) -> White:
    """65535, unless the photos that are due, and the others too, use only a part of that."""
    due = [
        path
        for path in plan.to_shift
        if found.to_write.get(path) != () and path not in found.with_all_files
    ]
    peak = highest_value(plan.dataset, due)
    if peak is None:  # should there be a 16-bit photo after all, it is judged on its own
        return UNLESS_IT_IS_LOW
    if level_that_holds(peak) < FULL_SCALE and due != plan.dataset.to_shift:
        peak = max(peak, highest_value(plan.dataset, plan.dataset.to_shift) or 0)
    if level_that_holds(peak) < FULL_SCALE:
        raise FancyPCAError(f"in a sample of the 16-bit photos, {low_range(peak)}")
    return ALL_16_BITS
