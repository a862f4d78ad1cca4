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
from ...statistics import StatsSource, resolve_stats, weakness
from ...workers import start_workers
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

    recipe = Recipe.of(stats, options)
    summary = AugmentSummary(stats_name, describe.overview(dataset), typical_shift=None)
    if recipe.basis:
        summary.typical_shift = recipe.basis.typical_shift(options.alpha_scale)
    try:
        with open_journal(out, settings_of(stats, options), options) as journal:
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
        summary.warnings += weakness(summary.typical_shift, options.alpha_scale)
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
        if options.dry_run:
            foresee(plan, journal, tasks, found, summary)
        else:
            Update(plan, journal, tasks, workers, found, summary).run()
    return found
