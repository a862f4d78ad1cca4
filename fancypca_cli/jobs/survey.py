"""Before the first write: find what `augment` has to do, or why it must not."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from ..dataset.dataset import Dataset
from ..dataset.paths import folder_of, is_within, join, suffix_of, with_parents
from ..dataset.series import folded
from ..errors import BadFile, Failure, FancyPCAError
from ..files import StrPath
from ..images.opening import SUFFIXES
from ..output.folder import OutputFolder
from ..output.journal import Journal
from ..plan import Job, Kind, Plan, check_names, stale_names
from ..workers.batches import Workers
from .tasks import Tasks

_ESTIMATE_SAMPLE = 12


@dataclass
class Survey:
    to_write: dict[str, tuple[int, ...]] = field(default_factory=dict)  # where it is not all
    stale: set[str] = field(default_factory=set)  # sources with files to remove
    vanished: list[str] = field(default_factory=list)  # sources whose rows may name no file
    leftovers: list[Job] = field(default_factory=list)
    handed_over: dict[str, list[str]] = field(default_factory=dict)  # stale, and needed by another
    failures: list[Failure] = field(default_factory=list)
    failed: set[str] = field(default_factory=set)  # those files, and the photos of failed labels
    up_to_date: int = 0
    excluded_with_copies: int = 0

    def pending(self, jobs: Iterable[Job]) -> Iterator[Job]:
        for job in jobs:
            copies = self.to_write.get(job.source)
            if job.source not in self.failed and copies != ():
                yield job if copies is None else job.only(copies)

    def stale_files(self, plan: Plan, journal: Journal) -> Iterator[tuple[str, list[str]]]:
        """A source that failed, or whose photo did, keeps what it has."""
        for job in chain(plan.jobs(), self.leftovers) if self.stale else ():
            if job.source in self.stale and self.failed.isdisjoint([job.source, job.photo]):
                yield job.source, stale_names(job, journal.known(job.source))


def output_folder(dataset: Dataset, output: StrPath) -> OutputFolder:
    """SOURCE is never written to, also where it reaches out through links."""
    if os.fspath(output) in ("", "-") or (os.path.lexists(output) and not os.path.isdir(output)):
        raise FancyPCAError(f"-o {os.fspath(output)!r} is not a folder; choose another")
    out, listing = os.path.realpath(output), dataset.listing
    for link, tree in listing.trees.items():
        inside = join(link, out[len(tree) :].lstrip("/")) if is_within(out, tree) else link
        used = chain(listing.pictures, dataset.labels, (index.path for index in dataset.indexes))
        if (is_within(tree, out) or is_within(out, tree)) and any(
            is_within(p, inside) for p in used
        ):
            raise FancyPCAError(f"{output} holds images or labels of SOURCE; choose another -o")
    return OutputFolder(out)


def survey(plan: Plan, journal: Journal, tasks: Tasks, workers: Workers) -> Survey:
    out, history = tasks.out, journal.history
    check_names(plan, out.ignores_case)
    found = Survey(leftovers=plan.leftover_jobs(list(history.spans)))
    jobs, total = plan.label_jobs(), len(plan.labels) + len(plan.documents)
    if history.spans or not journal.folder_is_new:
        sources = [*plan.sources(), *(job.source for job in found.leftovers)]
        folders = {join(side, f) for f in set(map(folder_of, sources)) for side in plan.sides}
        folders.update(folder_of(index.path) for index in plan.indexes)
        out.check_folders(sorted(with_parents(folders | history.folders)))
        jobs, total = chain(plan.jobs(), found.leftovers), len(sources)

    conflicts, foreign = [], []
    items = ((job, history.blocks(job.source)) for job in jobs)
    for (job, _), verdict in workers.map(tasks.inspect, items, stage="checking", total=total):
        if isinstance(verdict, BadFile):
            photos = plan.dataset.labels.get(job.source, []) if any(job.outputs.values()) else []
            cause = f"{verdict}; so {photos[0]} is left out too" if photos else str(verdict)
            found.failures.append(Failure(job.source, cause))
            found.failed.update([job.source, *photos])
            found.vanished.append(job.source)
            continue
        if len(verdict.to_write) < len(job.outputs):
            found.to_write[job.source] = verdict.to_write
            found.up_to_date += len(job.outputs) - len(verdict.to_write)
        if job.kind is Kind.UNSELECTED and suffix_of(job.source) in SUFFIXES:
            found.excluded_with_copies += verdict.has_files and job.source not in plan.dataset.masks
        if verdict.has_vanished:
            found.vanished.append(job.source)
        if verdict.has_stale:
            found.stale.add(job.source)
        conflicts += [verdict.needs_overwrite] if verdict.needs_overwrite else []
        foreign += verdict.foreign

    _check_foreign(foreign, found, plan, journal, out.path)
    if conflicts and not plan.options.overwrite:
        more = f" (and so for {len(conflicts) - 1:,} more sources)" if conflicts[1:] else ""
        raise FancyPCAError(f"{min(conflicts)}{more}; pass --overwrite, or use another -o")
    return found


def _check_foreign(names: list[str], found: Survey, plan: Plan, journal: Journal, out: str) -> None:
    """A name that one source has no record of may be a stale file of another."""
    taken = {folded(name): name for name in names}
    for source, stale in found.stale_files(plan, journal) if taken else ():
        if needed := [name for name in stale if _is_same(out, name, taken.get(folded(name)))]:
            found.handed_over[source] = needed
            for name in needed:
                taken.pop(folded(name), None)
    if taken:
        more = f" (as are {len(taken) - 1:,} more)" if len(taken) > 1 else ""
        raise FancyPCAError(
            f"{out}/{min(taken.values())} is in the way{more}, and is not a file that "
            "fancypca wrote; move it, or use another -o"
        )


def _is_same(out: str, name: str, other: str | None) -> bool:
    paths = [f"{out}/{name}", f"{out}/{other}"]
    return (
        bool(other) and all(map(os.path.isfile, paths)) and os.path.samestat(*map(os.lstat, paths))
    )


def estimate_bytes(jobs: Iterable[Job], tasks: Tasks, photos: int) -> int:
    """Sizes of the sources, with a photo's scaled by real copies of a few of them."""
    carried = shifted = 0
    sample: list[Job] = []
    for number, job in enumerate(jobs):
        size = tasks.source.size(job.source)
        copies = len(job.shifted)
        shifted, carried = shifted + size * copies, carried + size * (len(job.outputs) - copies)
        if copies and (not sample or number % (photos // _ESTIMATE_SAMPLE + 1) == 0):
            sample.append(job)

    before = after = 0
    for job in sample:
        try:
            image = tasks.source.read_photo(job.source)
            [(_, _, made)] = islice(tasks.copies(job, image, tasks.basis_for(image)), 1)
        except BadFile:
            continue
        before, after = before + len(image.data), after + sum(map(len, made.chunks))
    return carried + round(shifted * (after / before if before else 1))
