"""What a run did or, in a dry run, would do."""

from dataclasses import dataclass, field

from ...dataset.overview import FolderRole, Overview
from ...dataset.selection import in_share
from ...errors import (
    Failure,
)
from ...output.journal import Journal
from .plan import Plan
from .survey import Survey
from .tally import Tally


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
    routes: dict[str, int] = field(default_factory=dict)
    losses: dict[str, int] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    estimated_bytes: int | None = None  # these two only in a dry run
    folders: list[FolderRole] | None = None

    def take_tally(self, tally: Tally) -> None:
        self.repeats = tally.repeats
        self.routes = dict(sorted(tally.routes.items()))
        self.losses = dict(sorted(tally.losses.items()))
        self.warnings += sorted(set(tally.warnings))
        self.failures += tally.failures
        if self.typical_shift is None:  # each image has its own statistics
            self.typical_shift = tally.typical_shift

    def take_survey(self, found: Survey, plan: Plan, journal: Journal) -> None:
        """For when the writing is over, and so the failures are known."""
        done = [photo for photo in plan.to_shift if photo not in found.failed]
        if plan.dataset.is_sharded:
            self._count_shards(done, found, plan, journal)
        else:
            self.photos = len(done)
        self.dataset.held_out -= len(found.failed.intersection(plan.dataset.held_out))
        unlisted = [f for f in plan.dataset.failures if in_share(f.path, plan.options.shard)]
        self.failures = sorted({*self.failures, *unlisted, *found.failures})
        self.up_to_date += found.up_to_date
        self.edited = sorted(found.edited)
        self.balanced = sorted(plan.classes)
        self.has_originals = plan.options.keep_originals
        self.excluded_with_copies = found.excluded_with_copies

    def _count_shards(self, done: list[str], found: Survey, plan: Plan, journal: Journal) -> None:
        """From their rows, since this run may have read few of them."""
        self.dataset.shards = len(done)
        were_read = set()
        if not plan.options.dry_run:
            were_read = {job.source for job in found.pending(plan.picture_jobs())}
        for shard in done:
            copies = [row for row in journal.known(shard).values() if row.is_shifted]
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
