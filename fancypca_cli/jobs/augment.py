"""Write colour-shifted copies of a folder, with their labels."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from itertools import chain
from typing import Any

from ..dataset import overview as describe
from ..dataset.doubts import stop_for
from ..dataset.indexes.base import Index, Outputs
from ..dataset.overview import FolderRole, Overview
from ..dataset.paths import folder_of, join, relative_to
from ..dataset.roles import find_dataset
from ..dataset.selection import in_shard
from ..errors import BadFile, Failure, FancyPCAError, FilesFailed, NoUsableImage, cause_of
from ..files import StrPath, refuse_url
from ..options import AugmentOptions
from ..output import rows
from ..output.folder import Entry
from ..output.journal import Journal, open_journal
from ..pca.shift import Basis
from ..pca.stats import Stats
from ..plan import Job, Plan
from ..workers import start_workers
from ..workers.batches import Workers
from .statistics import PER_IMAGE, StatsSource, resolve_stats, weakness
from .survey import Survey, estimate_bytes, output_folder, survey
from .tasks import Tasks


@dataclass
class AugmentSummary:
    """What a run did or, in a dry run, would do. Counts are of files."""

    stats: str
    dataset: Overview
    typical_shift: float | None  # in 8-bit levels; None if no image's own was measured
    photos: int = 0  # that have their copies, from this run or an earlier one
    copies: int = 0
    carried: int = 0
    up_to_date: int = 0
    removed: int = 0
    repeats: int = 0  # copies equal to their source, or to another made with them
    has_originals: bool = False  # of the training photos
    excluded_with_copies: int = 0  # photos that this run left out, and an earlier one did not
    routes: dict[str, int] = field(default_factory=dict)
    losses: dict[str, int] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    estimated_bytes: int | None = None  # these two only in a dry run
    folders: list[FolderRole] | None = None


def augment(
    source: StrPath, output: StrPath, *, stats: StatsSource = "stats.json", **options: Any
) -> AugmentSummary:
    """Write colour-shifted copies of the photos in `source` to the folder `output`.

    `stats` is a `Stats`, a file, "imagenet" or "per-image". Options are the command's, as
    keywords: `copies`, `alpha_scale`, `seed`, `overwrite`, `workers` and so on. If some files
    fail, `FilesFailed` is raised once the rest are done, unless `skip_bad` is set.
    """
    settings = AugmentOptions(**options)
    summary = run_augment(source, output, stats, settings)
    if summary.failures and not settings.skip_bad:
        raise FilesFailed(summary.failures, summary)
    return summary


def run_augment(
    source: StrPath, output: StrPath, given_stats: StatsSource, options: AugmentOptions
) -> AugmentSummary:
    refuse_url(output)
    stats_name, stats = resolve_stats(given_stats)
    dataset = find_dataset(source, options)
    stop_for(dataset.doubts, dataset.listing)
    describe.check_has_photos(dataset, source)
    plan, out = Plan(dataset, options), output_folder(dataset, output)

    basis = Basis(stats, options.method) if stats else None
    tasks = Tasks(dataset.source, out, basis, replace(options, files_from=None))
    typical_shift = basis.typical_shift(options.alpha_scale) if basis else None
    summary = AugmentSummary(stats_name, describe.overview(dataset), typical_shift)
    try:
        with open_journal(out, _settings(stats, options), options) as journal:
            shared = [] if options.dry_run else [journal.path]
            with start_workers(options, dataset.source.root, plan.photos, shared) as workers:
                run = _Run(plan, journal, tasks, survey(plan, journal, tasks, workers), summary)
                run.pretend() if options.dry_run else run.write(workers)
            run.close(source)
    except OSError as error:
        raise FancyPCAError(
            f"cannot write to {output}: {cause_of(error)}; fix that and run again to go on"
        ) from error

    if summary.typical_shift is not None:
        summary.warnings += weakness(summary.typical_shift, options.alpha_scale)
    summary.warnings += describe.label_warnings(dataset)
    return summary


def _settings(stats: Stats | None, options: AugmentOptions) -> rows.Row:
    used = stats and {
        "eigenvalues": stats.eigenvalues.tolist(),
        "eigenvectors": stats.eigenvectors.tolist(),
    }
    names = ("method", "seed", "format", "quality", "copies", "keep_originals", "balance")
    chosen = {name: getattr(options, name) for name in names}
    if options.val_fraction:
        chosen["val_fraction"] = float(options.val_fraction)
    return {"stats": used or PER_IMAGE, "alpha_scale": float(options.alpha_scale), **chosen}


@dataclass
class _Run:
    """The writing of one run, once the survey has found nothing against it."""

    plan: Plan
    journal: Journal
    tasks: Tasks
    found: Survey
    summary: AugmentSummary

    def write(self, workers: Workers) -> None:
        """Labels follow the photos that worked, and indexes list what is then in OUT."""
        plan, journal, found, summary = self.plan, self.journal, self.found, self.summary
        for source in found.vanished:
            journal.forget_absent(source, list(journal.known(source)))
        for source, names in found.handed_over.items():
            journal.remove(source, names)
        self._write_files(workers, "augmenting", plan.picture_jobs)
        self._write_files(workers, "labelling", lambda: plan.label_jobs(found.failed))
        for source, names in found.stale_files(plan, journal):
            summary.removed += journal.remove(source, names)
        for index in plan.indexes:
            try:
                self._write_index(index)
            except BadFile as error:
                self._fail(index.path, error)
                journal.remove(index.path, list(journal.known(index.path)))  # it may be untrue now
        for link, target in plan.links.items():
            for side in plan.sides:
                self._write_link(link, target, side)

    def _write_files(self, workers: Workers, stage: str, jobs: Callable[[], Iterator[Job]]) -> None:
        journal, summary = self.journal, self.summary
        routes, losses, strengths = Counter(summary.routes), Counter(summary.losses), []

        def claim(batch: list[Job]) -> None:
            journal.claim({job.source: list(job.outputs) for job in batch})

        total = sum(1 for _ in self.found.pending(jobs()))
        pending = self.found.pending(jobs())
        for job, written in workers.map(
            self.tasks.write, pending, stage=stage, total=total, before_submit=claim
        ):
            if isinstance(written, BadFile):
                self._fail(job.source, written)
                known = journal.known(job.source)
                unfinished = [n for n in job.outputs if "sha256" not in known.get(n, {})]
                journal.remove(job.source, unfinished)
                continue
            journal.record(job.source, written.rows)
            summary.copies += len(written.routes)
            summary.carried += len(job.outputs) - len(written.routes)
            summary.repeats += written.repeats
            routes.update(written.routes)
            losses.update(written.losses)
            if written.routes and not self.tasks.basis:
                strengths.append(written.typical_shift**2)
        summary.routes, summary.losses = dict(sorted(routes.items())), dict(sorted(losses.items()))
        if strengths:
            summary.typical_shift = (sum(sorted(strengths)) / len(strengths)) ** 0.5

    def _write_index(self, index: Index) -> None:
        journal, out, path = self.journal, self.tasks.out, index.path
        data = self.tasks.source.read_index(path)
        own = {"source": path, "sha256": sha256(data).hexdigest(), "copy": 0}
        for name, side in index.files(self.plan.sides).items():
            row, outputs = {"output": name, **own}, Outputs(side, partial(self._outputs, side))
            is_recorded = journal.known(path).get(name) == row
            if is_recorded and out.holds(name, index.rewrite(data, outputs)):
                self.summary.up_to_date += 1
                continue
            journal.claim({path: [name]})
            out.stream(name, index.rewrite(data, outputs))
            journal.record(path, rows.line(row))
            self.summary.carried += 1

    def _outputs(self, side: str, source: str) -> dict[int, str]:
        """The whole files that a source has on one side of OUT."""
        folder = join(side, folder_of(source))
        whole = (row for row in rows.in_order(self.journal.known(source)) if "sha256" in row)
        return {r.get("copy", 0): r["output"] for r in whole if folder_of(r["output"]) == folder}

    def _write_link(self, link: str, target: str, side: str) -> None:
        journal, out, name = self.journal, self.tasks.out, join(side, link)
        relative = relative_to(target, folder_of(link))
        row, known = {"output": name, "source": link, "link": relative}, journal.known(link)
        if not os.path.isdir(f"{out.path}/{join(side, target)}"):  # nothing came of that folder
            if name in known:
                self.summary.removed += journal.remove(link, [name])
        elif known.get(name) != row or not out.links_to(name, relative):
            journal.claim({link: [name]})
            out.link(name, relative)
            journal.record(link, rows.line(row))

    def _fail(self, source: str, error: BadFile) -> None:
        self.found.failures.append(Failure(source, str(error)))
        self.found.failed.add(source)

    def pretend(self) -> None:
        plan, found, summary = self.plan, self.found, self.summary

        def pending() -> Iterator[Job]:
            return found.pending(chain(plan.picture_jobs(), plan.label_jobs(found.failed)))

        for job in pending():
            copies = len(job.shifted)
            summary.copies += copies
            summary.carried += len(job.outputs) - copies
        summary.carried += sum(len(index.files(plan.sides)) for index in plan.indexes)
        stale = (name for _, names in found.stale_files(plan, self.journal) for name in names)
        summary.removed = sum(self.tasks.out.entry(name) is not Entry.NOTHING for name in stale)
        summary.estimated_bytes = estimate_bytes(pending(), self.tasks, len(plan.photos))
        summary.folders = describe.folder_roles(plan.dataset)

    def close(self, source: StrPath) -> None:
        """The workers have stopped by now, so nothing is written after the manifest."""
        plan, found, summary, options = self.plan, self.found, self.summary, self.plan.options
        unlisted = [f for f in plan.dataset.failures if in_shard(f.path, options.shard)]
        summary.failures = sorted(unlisted + found.failures)
        summary.photos = sum(photo not in found.failed for photo in plan.photos)
        summary.up_to_date += found.up_to_date
        summary.has_originals = options.keep_originals
        summary.excluded_with_copies = found.excluded_with_copies
        is_empty = not (summary.photos or options.shard)
        if not options.dry_run:
            self.journal.finish(
                complete=not is_empty and (options.skip_bad or not summary.failures)
            )
        if is_empty:
            raise NoUsableImage(f"no usable image in {source}: all failed", summary.failures)
