"""What a run would write and remove, and roughly how many bytes that is."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from ...dataset.overview import folder_roles
from ...dataset.tree.paths import spread
from ...errors import BadFile
from ...files import MEGABYTE
from ...output.folder import Entry
from ...output.journal import Journal
from .plan import Job, Kind, Plan
from .shard_contents import ShardPass
from .summary import AugmentSummary
from .survey import Survey
from .tasks import Tasks

_PHOTOS_COPIED = 12
_SHARDS_STARTED, _BYTES_OF_A_SHARD = 3, 4 * MEGABYTE


def foresee(
    plan: Plan, journal: Journal, tasks: Tasks, found: Survey, summary: AugmentSummary
) -> None:
    for job in _jobs_that_write(plan, found):
        copies = len(job.shifted)
        summary.copies += copies
        summary.carried += len(job.outputs) - copies
    if summary.copies or summary.carried or found.stale:
        summary.carried += sum(len(index.files(plan.sides)) for index in plan.indexes)
    for _, names in found.stale_files(plan, journal):
        ours = [name for name in names if name not in found.edited]
        summary.removed += sum(tasks.out.entry(name) is not Entry.NOTHING for name in ours)
    summary.estimated_bytes = _estimate(_jobs_that_write(plan, found), tasks, len(plan.to_shift))
    summary.folders = folder_roles(plan.dataset)


def _jobs_that_write(plan: Plan, found: Survey) -> Iterator[Job]:
    for job in found.pending(chain(plan.picture_jobs(), plan.label_jobs(found.failed))):
        if job.source not in found.with_all_files:
            yield job


def _estimate(jobs: Iterable[Job], tasks: Tasks, sources: int) -> int:
    """The sources' sizes, scaled by real copies of a few of them."""
    carried = shifted = 0
    sample: list[Job] = []
    stride = sources // _PHOTOS_COPIED + 1
    for number, job in enumerate(jobs):
        size, copies = tasks.source.size(job.source), len(job.shifted)
        shifted += size * copies
        carried += size * (len(job.outputs) - copies)
        if copies and (not sample or number % stride == 0):
            sample.append(job)
    return carried + round(shifted * _growth(sample, tasks))


def _growth(sample: list[Job], tasks: Tasks) -> float:
    before = after = 0.0
    if sample and sample[0].kind is Kind.SHARD:
        sample = list(spread(sample, _SHARDS_STARTED))
    for job in sample:
        one_copy = job.only([max(job.outputs.values())])
        with suppress(BadFile):
            after += _size_of_copy(one_copy, tasks)
            before += tasks.source.size(job.source)
    return after / before if before else 1


def _size_of_copy(job: Job, tasks: Tasks) -> float:
    if job.kind is Kind.PHOTO:
        [content] = tasks.recipe.contents(job, tasks.source.read_photo(job.source))
        return sum(map(len, content.chunks))
    making, size = ShardPass(tasks.source, tasks.recipe, job), 0
    for _, chunks in making.pieces():
        size += sum(map(len, chunks))
        if size > _BYTES_OF_A_SHARD:
            return size / making.fraction_read
    return size
