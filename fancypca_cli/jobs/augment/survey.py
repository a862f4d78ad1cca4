"""Before the first write: find what `augment` has to do, or why it must not."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

from ...dataset.dataset import Dataset
from ...dataset.tree.paths import folded, folder_of, is_within, join, suffix_of, with_parents
from ...errors import BadFile, Failure, FancyPCAError
from ...files import StrPath
from ...images.formats import SUFFIXES
from ...output.folder import OutputFolder
from ...output.journal import Journal
from ...shards import shard_suffix
from ...system import lies_in, real_path
from ...workers.batches import Workers
from .findings import Findings
from .index_files import IndexFiles
from .plan import Job, Kind, Plan, check_names, stale_names
from .tasks import Tasks


@dataclass
class Survey:
    # For a source that has some of its files already, the numbers of the other copies.
    to_write: dict[str, tuple[int, ...]] = field(default_factory=dict)
    stale: set[str] = field(default_factory=set)  # sources with files to remove
    vanished: list[str] = field(default_factory=list)  # sources whose rows may name no file
    with_all_files: set[str] = field(default_factory=set)  # sources that lack nothing but rows
    edited: set[str] = field(default_factory=set)  # files, which are left alone
    leftovers: list[Job] = field(default_factory=list)
    # Stale files that hold a name which another source needs.
    to_remove_first: list[tuple[Job, list[str]]] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    failed: set[str] = field(default_factory=set)  # those files, and the photos of failed labels
    up_to_date: int = 0
    excluded_with_copies: int = 0

    def pending(self, jobs: Iterable[Job]) -> Iterator[Job]:
        for job in jobs:
            if job.source in self.failed:
                continue
            if job.source not in self.to_write:
                yield job
            elif copies := self.to_write[job.source]:
                yield job.only(copies)

    def stale_files(self, plan: Plan, journal: Journal) -> Iterator[tuple[Job, list[str]]]:
        """A source that failed, or whose photo did, keeps what it has."""
        if not self.stale:
            return
        for job in chain(plan.jobs(), self.leftovers):
            if job.source in self.stale and self.failed.isdisjoint([job.source, job.photo]):
                yield job, stale_names(job, journal.known(job.source))


def output_folder(dataset: Dataset, output: StrPath) -> OutputFolder:
    """SOURCE is never written to, also where it reaches out through links."""
    if os.fspath(output) in ("", "-") or (os.path.lexists(output) and not os.path.isdir(output)):
        raise FancyPCAError(f"-o {os.fspath(output)!r} is not a folder; choose another")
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
    return OutputFolder(out, listing.root)


def survey(plan: Plan, journal: Journal, tasks: Tasks, workers: Workers) -> Survey:
    out = tasks.out
    check_names(plan, out.ignores_case)
    found = Survey(leftovers=plan.leftover_jobs(list(journal.history.spans)))

    conflicts, in_the_way, unrecorded = [], [], []
    of_sources = _inspect_sources(found, plan, journal, tasks, workers)
    for findings in chain(of_sources, _inspect_indexes(plan, journal, tasks)):
        found.edited.update(findings.edited)
        in_the_way += findings.in_the_way
        unrecorded += findings.unrecorded
        if findings.needs_overwrite:
            conflicts.append(findings.needs_overwrite)
    if journal.has_lost_its_rows and not plan.options.shard:
        in_the_way += _pictures_of_other_options(plan, out)

    freed = _free_names([*in_the_way, *unrecorded], found, plan, journal, out)
    if remaining := set(in_the_way) - freed:
        raise out.in_the_way(remaining)
    if conflicts and not plan.options.overwrite:
        raise _needs_overwrite(conflicts, plan)
    return found


def _inspect_sources(
    found: Survey, plan: Plan, journal: Journal, tasks: Tasks, workers: Workers
) -> Iterator[Findings]:
    """In a new folder there is nothing to compare, and only the labels need reading."""
    history = journal.history
    if journal.folder_is_new and not history.spans:
        jobs, total = plan.label_jobs(), len(plan.labels) + len(plan.documents)
    else:
        sources = [*plan.sources(), *(job.source for job in found.leftovers)]
        mirrored = set(map(folder_of, sources))
        folders = {join(side, folder) for folder in mirrored for side in plan.sides}
        folders.update(folder_of(index.path) for index in plan.indexes)
        tasks.out.check_folders(sorted(with_parents(folders) | history.folders))
        jobs, total = chain(plan.jobs(), found.leftovers), len(sources)

    items = ((job, history.blocks(job.source)) for job in jobs)
    for (job, _), findings in workers.map(tasks.inspect, items, stage="checking", total=total):
        if isinstance(findings, BadFile):
            _take_failure(found, job, findings, plan.dataset)
        else:
            _take_findings(found, job, findings, plan.dataset)
            yield findings


def _inspect_indexes(plan: Plan, journal: Journal, tasks: Tasks) -> Iterator[Findings]:
    index_files = IndexFiles(plan, journal, tasks)
    for index in plan.indexes:
        with suppress(BadFile):  # it fails by name when its turn comes
            yield index_files.inspect(index)


def _needs_overwrite(conflicts: list[str], plan: Plan) -> FancyPCAError:
    message = min(conflicts)
    if len(conflicts) > 1:
        message += f" (and so for {len(conflicts) - 1:,} more sources)"
    if plan.options.shard:
        return FancyPCAError(
            f"{message}; run without --shard and with --overwrite, or use another -o"
        )
    return FancyPCAError(f"{message}; pass --overwrite, or use another -o")


def _take_failure(found: Survey, job: Job, error: BadFile, dataset: Dataset) -> None:
    photos, cause = [], str(error)
    if job.photo and any(job.outputs.values()):
        photos = dataset.labels[job.source]
        cause += f"; so {photos[0]} is left out too"
    found.failures.append(Failure(job.source, cause))
    found.failed.update([job.source, *photos])
    found.vanished.append(job.source)


def _take_findings(found: Survey, job: Job, findings: Findings, dataset: Dataset) -> None:
    if up_to_date := sum(copy not in findings.to_write for copy in job.outputs.values()):
        found.to_write[job.source] = tuple(findings.to_write)
        found.up_to_date += up_to_date
    if findings.to_write and findings.lacks_only_rows:
        found.with_all_files.add(job.source)
    if findings.has_vanished:
        found.vanished.append(job.source)
    if findings.has_stale:
        found.stale.add(job.source)
    if job.kind is Kind.UNSELECTED and findings.has_files:
        is_a_photo = _shows_pictures(job.source) and job.source not in dataset.masks
        found.excluded_with_copies += is_a_photo


def _shows_pictures(path: str) -> bool:
    return suffix_of(path) in SUFFIXES or bool(shard_suffix(path))


def _pictures_of_other_options(plan: Plan, out: OutputFolder) -> list[str]:
    """Without rows they cannot be removed, and they might be on the wrong side of a split."""
    planned = {name for job in plan.jobs() for name in job.outputs}
    return [name for name in out.files() if _shows_pictures(name) and name not in planned]


def _free_names(
    names: list[str], found: Survey, plan: Plan, journal: Journal, out: OutputFolder
) -> set[str]:
    """A name that one source has no record of may be a stale file of another. Return those."""
    wanted = {folded(name): name for name in names}
    freed: set[str] = set()
    if not wanted:
        return freed
    for job, stale in found.stale_files(plan, journal):
        blocking = []
        for name in stale:
            other = wanted.get(folded(name))
            if other and name not in found.edited and out.is_one_file(name, other):
                blocking.append(name)
                freed.add(other)
        if blocking:
            found.to_remove_first.append((job, blocking))
    return freed
