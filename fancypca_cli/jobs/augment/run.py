"""One run of `augment`: find the dataset, make a plan, survey OUT, and update it."""

import os
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain

from ...dataset import overview as describe
from ...dataset.dataset import Dataset
from ...dataset.doubts import stop_for
from ...dataset.find import find_dataset
from ...dataset.tree.paths import is_within, join
from ...errors import FancyPCAError, NoUsableImage, cause_of
from ...files import StrPath, refuse_url
from ...options import AugmentOptions
from ...output.folder import OutputFolder
from ...output.journal import open_journal, records_in
from ...output.locks import lock_path
from ...pca.white import (
    ALL_16_BITS,
    FULL_SCALE,
    UNLESS_IT_IS_LOW,
    White,
    level_that_holds,
    low_range,
)
from ...shards import is_an_archive, shard_suffix
from ...statistics import StatsSource, resolve_stats, weakness
from ...system import lies_in, real_path
from ...workers import start_workers
from ..ranges import highest_value
from .dry_run import foresee
from .loaders import add_card_for_a_lone_tar, changes_to_the_call, check_fields_agree
from .plan import Plan
from .recipe import Recipe, settings_of
from .summary import AugmentSummary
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
    plan, out = Plan(dataset, options), _output_folder(dataset, output)

    recipe, settings = Recipe.of(stats, options), settings_of(stats, options)
    summary = AugmentSummary(stats_name, describe.overview(dataset), None, settings.get("white"))
    if recipe.basis:
        summary.typical_shift = recipe.basis.typical_shift(options.alpha_scale)
    try:
        with open_journal(out, settings, options) as journal:
            check_fields_agree(plan, journal)
            add_card_for_a_lone_tar(plan, journal.places)
            update = Update(plan, journal, Tasks(out, recipe, journal.log, journal.may_lack_rows))
            _work(update, summary)
            summary.take(update)
            has_only_failures = not options.shard and update.failed.issuperset(plan.to_shift)
            is_complete = not has_only_failures and (options.skip_bad or not summary.failures)
            if not options.dry_run:
                journal.finish(complete=is_complete)
    except OSError as error:
        cause = cause_of(error)
        if path := error.filename2 or error.filename:
            cause += f" for {path}"
        raise FancyPCAError(
            f"cannot write to {output}: {cause}; fix that and run again to go on"
        ) from error
    if has_only_failures:
        raise NoUsableImage(f"no usable image in {source}: all failed", summary.failures)

    summary.for_loaders = list(changes_to_the_call(plan, os.fspath(output)))
    if summary.typical_shift is not None:
        summary.warnings += weakness(summary.typical_shift, options.alpha_scale, stats)
    if records_in(OutputFolder.at(dataset.source.root, dataset.source)):
        summary.warnings.append(f"{source} is an output of fancypca, so copies were shifted again")
    summary.warnings += describe.label_warnings(dataset)
    return summary


def _output_folder(dataset: Dataset, output: StrPath) -> OutputFolder:
    """SOURCE is never written to, also where it reaches out through links."""
    given = os.fspath(output)
    if not os.path.isdir(given):
        if given in ("", "-") or os.path.lexists(given):
            raise FancyPCAError(f"-o {given!r} is not a folder; choose another")
        if is_an_archive(given) or shard_suffix(given):
            raise FancyPCAError(f"-o {given}: OUT is a folder; name one, and pack it afterwards")
    out, listing = real_path(output), dataset.listing
    for link, tree in listing.trees.items():
        if not (lies_in(out, tree) or lies_in(tree, out)):
            continue
        indexes = (index.path for index in dataset.indexes)
        for path in chain(listing.pictures, dataset.labels, indexes):
            on_disk = join(tree.rstrip("/"), path.removeprefix(link).lstrip("/"))
            if is_within(path, link) and lies_in(on_disk, out):
                raise FancyPCAError(
                    f"{output} holds {path}, a file of SOURCE; move it, or choose another -o"
                )
    return OutputFolder.at(out, dataset.source)


def _work(update: Update, summary: AugmentSummary) -> None:
    plan, (out, recipe, log, _) = update.plan, update.tasks
    options = plan.options
    must_be_seen = [] if options.dry_run else [lock_path(out.path, options.shard)]
    with (
        ExitStack() as stack,
        start_workers(options, out.source.root, plan.to_shift, must_be_seen, log.close) as workers,
    ):
        update.survey(workers)
        if summary.white is None:
            update.tasks = update.tasks._replace(recipe=recipe._replace(white=_guess_white(update)))
        if options.dry_run:
            foresee(update, summary)
            return
        # A worker that was stopped leaves gigabytes. But a share cannot tell whose they are.
        if plan.dataset.is_sharded and not options.shard:
            stack.callback(out.remove_temporary_files)
        update.write_files(workers)
    log.close()
    update.finish()


def _guess_white(update: Update) -> White:
    """65535, unless the photos that are due, and the others too, use only a part of that."""
    plan = update.plan
    due = [path for path in plan.to_shift if update.found.due.get(path) != ()]
    peak = highest_value(plan.dataset, due)
    if peak is None:  # should there be a 16-bit photo after all, it is judged on its own
        return UNLESS_IT_IS_LOW
    if level_that_holds(peak) < FULL_SCALE and due != plan.dataset.to_shift:
        peak = max(peak, highest_value(plan.dataset, plan.dataset.to_shift) or 0)
    if level_that_holds(peak) < FULL_SCALE:
        raise FancyPCAError(f"in a sample of the 16-bit photos, {low_range(peak)}")
    return ALL_16_BITS
