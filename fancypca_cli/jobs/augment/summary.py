"""What a run did or, in a dry run, would do."""

from dataclasses import dataclass, field

from ...dataset.overview import FolderRole, Overview
from ...dataset.selection import in_share
from ...dataset.tree.paths import is_a_picture
from ...errors import Failure
from ...shards import shard_suffix
from ...shards.braces import brace_patterns
from .plan import Kind
from .update import Update


@dataclass
class AugmentSummary:
    """Counts are of files, unless they say photos."""

    stats: str
    dataset: Overview
    typical_shift: float | None  # in 8-bit levels; None if no image's own was measured
    white: int | None = None  # of 16-bit photos, if the statistics or the options have one
    photos: int = 0  # that have their copies, from this run or an earlier one
    copies: int = 0
    carried: int = 0
    up_to_date: int = 0
    removed: int = 0
    repeats: int = 0  # copies equal to their source, or to another made with them
    has_originals: bool = False  # of the training photos
    excluded_with_copies: int = 0  # photos that this run left out, and an earlier one did not
    edited: list[str] = field(default_factory=list)  # files in OUT that were left alone
    balanced: list[str] = field(default_factory=list)  # the folders that --balance took for classes
    shard_patterns: list[str] = field(default_factory=list)  # of the copies, with braces
    for_loaders: list[str] = field(default_factory=list)  # what to change in the call
    routes: dict[str, int] = field(default_factory=dict)
    losses: dict[str, int] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    estimated_bytes: int | None = None  # these two only in a dry run
    folders: list[FolderRole] | None = None

    def take(self, update: Update) -> None:
        """For when the writing is over, and so the failures are known."""
        plan, found, done = update.plan, update.found, update.done
        self.copies, self.carried, self.removed = done.copies, done.carried, done.removed
        self.up_to_date = found.up_to_date + done.up_to_date
        self.edited = sorted({*found.edited, *done.edited})
        self.repeats = done.repeats
        self.routes = dict(sorted(done.routes.items()))
        self.losses = dict(sorted(done.losses.items()))
        self.warnings += sorted(set(done.warnings))
        if self.typical_shift is None:  # each image has its own statistics
            self.typical_shift = done.typical_shift
        self.balanced = sorted(plan.classes)
        self.has_originals = plan.options.keep_originals

        finished = [photo for photo in plan.to_shift if photo not in update.failed]
        if plan.dataset.is_sharded:
            self._count_shards(finished, update)
        else:
            self.photos = len(finished)
        self.dataset.held_out -= len(update.failed.intersection(plan.dataset.held_out))
        unlisted = [f for f in plan.dataset.failures if in_share(f.path, plan.options.shard)]
        self.failures = sorted({*self.failures, *unlisted, *done.failures})
        for source, kind, *_ in update.leftovers:
            if kind is Kind.LEFT_OUT and source in plan.dataset.unselected:
                is_a_photo = is_a_picture(source) or shard_suffix(source)
                if is_a_photo and source not in plan.dataset.masks and update.journal.lines(source):
                    self.excluded_with_copies += 1

    def _count_shards(self, finished: list[str], update: Update) -> None:
        """From their rows, since this run may have read few of them."""
        self.dataset.shards = len(finished)
        jobs = (job for job in update.plan.picture_jobs() if job.source not in update.failed)
        self.shard_patterns = brace_patterns(name for job in jobs for name in job.shifted)
        were_read = set()
        if not update.plan.options.dry_run:
            were_read = {job.source for job in update.pending(update.plan.picture_jobs())}
        for shard in finished:
            copies = [row for row in update.journal.rows(shard) if row.is_shifted]
            if not copies:
                continue
            self.photos += copies[0].photos or 0
            self.dataset.mask_fields = sorted(
                {*self.dataset.mask_fields, *(copies[0].mask_fields or ())}
            )
            if copies[0].left_out and shard not in were_read:
                cause = (
                    f"its copies lack {copies[0].left_out:,} bad sample(s); a run without "
                    "--skip-bad tries them again, and names them"
                )
                self.failures.append(Failure(shard, cause))
