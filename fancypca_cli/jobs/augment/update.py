"""Bring OUT in line with the plan, once the survey has found nothing against that."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from ...dataset.rewrite.base import Index
from ...dataset.tree.paths import folder_of, join, relative_to
from ...errors import (
    BadFile,
    Failure,
)
from ...output.folder import Entry
from ...output.journal import Journal
from ...output.rows import Row
from ...workers.batches import Workers
from .index_files import IndexFiles
from .plan import Job, Kind, Plan
from .summary import AugmentSummary
from .survey import Survey
from .tally import Tally
from .tasks import Item, Removal, Tasks


@dataclass
class Update:
    plan: Plan
    journal: Journal
    tasks: Tasks
    workers: Workers
    found: Survey
    summary: AugmentSummary
    tally: Tally = field(default_factory=Tally)

    def run(self) -> None:
        """Labels follow the photos that worked, and indexes list what is then in OUT."""
        plan, journal, found, summary = self.plan, self.journal, self.found, self.summary
        index_files = IndexFiles(plan, journal, self.tasks)
        for index in plan.indexes:
            with suppress(BadFile):  # it fails by name below
                index_files.adopt(index)
        for source in found.vanished:
            journal.forget_absent(source, journal.known(source))
        self._remove(found.to_remove_first, len(found.to_remove_first))

        self._write_files("augmenting", plan.picture_jobs)
        self._write_files("labelling", lambda: plan.label_jobs(found.failed))
        summary.removed += self._remove(found.stale_files(plan, journal), len(found.stale))
        for index in plan.indexes:
            self._write_index(index_files, index)
        for link, target in plan.links.items():
            for side in plan.sides:
                self._write_link(link, target, side)
        summary.take_tally(self.tally)

    def _write_files(self, stage: str, jobs: Callable[[], Iterator[Job]]) -> None:
        journal, summary, unfinished = self.journal, self.summary, []

        def claim(batch: list[Item]) -> None:
            journal.claim({job.source: list(job.outputs) for job, _ in batch})

        total = sum(1 for _ in self.found.pending(jobs()))
        items = ((job, journal.blocks(job.source)) for job in self.found.pending(jobs()))
        for (job, _), written in self.workers.map(
            self.tasks.write, items, stage=stage, total=total, before_submit=claim
        ):
            if isinstance(written, BadFile):
                self._fail(job.source, written)
                finished = {n for n, row in journal.known(job.source).items() if row.is_finished}
                unfinished.append((job, [name for name in job.outputs if name not in finished]))
                continue
            journal.record(job.source, written.rows)
            if job.kind is Kind.SHARD:  # a kill would cost a whole shard's work
                journal.flush()
            summary.copies += written.copies
            summary.carried += written.carried
            summary.up_to_date += written.unchanged
            self.tally.add(written.tally)
        self._remove(unfinished, len(unfinished))

    def _remove(self, files: Iterable[tuple[Job, list[str]]], sources: int) -> int:
        """Remove those that are still ours, and forget them all. Return how many there were."""
        journal, count = self.journal, 0
        items = (Removal(job, journal.blocks(job.source), names) for job, names in files)
        for (job, _, names), removed in self.workers.map(
            self.tasks.remove,
            items,
            stage="removing",
            total=sources,
            before_submit=lambda batch: journal.begin(),
        ):
            if isinstance(removed, BadFile):
                self._fail(job.source, removed)
                journal.forget_absent(job.source, names)
                continue
            journal.forget(job.source, names)
            self.found.edited.update(removed.edited)
            count += removed.files
        return count

    def _write_index(self, index_files: IndexFiles, index: Index) -> None:
        try:
            for was_written in index_files.write(index):
                self.summary.carried += was_written
                self.summary.up_to_date += not was_written
        except BadFile as error:
            self._fail(index.path, error)
            earlier = list(self.journal.known(index.path))  # it may name files that are gone now
            self._remove([(Job(index.path, Kind.INDEX, {}), earlier)], 1)

    def _write_link(self, link: str, target: str, side: str) -> None:
        journal, out, name = self.journal, self.tasks.out, join(side, link)
        known = journal.known(link).get(name)
        if not os.path.isdir(f"{out.path}/{join(side, target)}"):  # nothing came of that folder
            if known:
                self.summary.removed += self._remove([(Job(link, Kind.LINK, {}), [name])], 1)
            return

        relative = relative_to(target, folder_of(link))
        row, is_right = Row(name, link, link=relative), out.links_to(name, relative)
        is_as_we_left_it = bool(known and known.link and out.links_to(name, known.link))
        if out.entry(name) is Entry.LINK and not (is_right or is_as_we_left_it):
            self.found.edited.add(name)
            return
        if is_right and known == row:
            return
        journal.claim({link: [name]})
        try:
            out.link(name, relative, link)
        except BadFile as error:
            self._fail(link, error)
            journal.forget_absent(link, [name])
        else:
            journal.record(link, row.line())

    def _fail(self, source: str, error: BadFile) -> None:
        if source not in self.found.failed:
            self.found.failures.append(Failure(source, str(error)))
        self.found.failed.add(source)
