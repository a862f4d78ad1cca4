"""What a run would write and remove, and roughly how many bytes that is."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from ...dataset.overview import folder_roles
from ...dataset.tree.paths import spread
from ...errors import BadFile
from ...files import MEGABYTE
from .plan import Job, Kind
from .shard_files import ShardPass
from .summary import AugmentSummary
from .tasks import Tasks
from .update import Update

_PHOTOS_COPIED = 12
_SHARDS_STARTED, _BYTES_OF_A_SHARD = 3, 4 * MEGABYTE


def foresee(update: Update, summary: AugmentSummary) -> None:
    plan, would = update.plan, update.done

    def jobs() -> Iterator[Job]:
        return update.pending(chain(plan.picture_jobs(), plan.label_jobs(update.failed)))

    for job in jobs():
        copies = len(job.shifted)
        would.copies += copies
        would.carried += len(job.outputs) - copies
    would.removed = update.found.removed
    if would.copies or would.carried or would.removed:
        would.carried += sum(len(index.files(plan.sides)) for index in plan.indexes)
    summary.estimated_bytes = _estimate(jobs(), update.tasks, len(plan.to_shift))
    summary.folders = folder_roles(plan.dataset)


def _estimate(jobs: Iterable[Job], tasks: Tasks, sources: int) -> int:
    """The sources' sizes, scaled by real copies of a few of them."""
    carried = shifted = 0
    sample: list[Job] = []
    stride = sources // _PHOTOS_COPIED + 1
    for number, job in enumerate(jobs):
        size, copies = tasks.out.source.size(job.source), len(job.shifted)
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
            before += tasks.out.source.size(job.source)
    return after / before if before else 1


def _size_of_copy(job: Job, tasks: Tasks) -> float:
    files = tasks.files_of(job)
    if job.kind is Kind.PHOTO:
        return files.checksum(*job.outputs).size
    making, size = ShardPass(files, job), 0
    for _, chunks in making.pieces():
        size += sum(map(len, chunks))
        if size > _BYTES_OF_A_SHARD:
            return size / making.fraction_read
    return size
