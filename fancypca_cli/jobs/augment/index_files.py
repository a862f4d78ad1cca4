"""Indexes and links. They describe the rest of OUT, so the parent writes them last."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property, partial

from ...dataset.rewrite.base import Index, Outputs
from ...dataset.tree.paths import folder_of, join, relative_to
from ...errors import BadFile
from ...files import Chunks
from ...output.decision import Planned
from ...output.folder import NewFile
from ...output.found import LINK
from ...output.journal import Journal
from ...output.locks import shares_in
from ...output.rows import Checksum, Row
from .plan import Job, Kind, Plan
from .recipe import Recipe
from .report import Report
from .source_files import LooseFiles, SourceFiles

_PHOTOS_TRIED = 20


class IndexFiles(SourceFiles):
    """They list the files that the journal has."""

    def __init__(self, plan: Plan, journal: Journal, recipe: Recipe, index: Index) -> None:
        super().__init__(journal.out, recipe, plan.index_job(index))
        self._plan, self._journal, self._index = plan, journal, index
        if not index.is_in_source:
            self.data, self.mode = b"", self.source.mode(plan.to_shift[0])

    def files_of(self, source: str) -> dict[str, int]:
        return {row.output: row.copy or 0 for row in self._journal.rows(source) if not row.link}

    def chunks(self, name: str) -> Chunks:
        side = self._index.files(self._plan.sides)[name]
        outputs = Outputs(side, partial(_on_side, side, self.files_of), self._plan.dataset.masks)
        return self._index.rewrite(self.data, outputs)

    def make(self, report: Report) -> Iterator[list[NewFile]]:
        for name in self.job.outputs:
            with self.out.draft(name, self.job.source, self.mode) as draft:
                for chunk in self.chunks(name):
                    draft.write([chunk])
                yield [NewFile(self.row(name, draft.checksum), draft)]

    def change(self, row: Row) -> str:
        is_the_same = f"{self.checksum(row.output).crc32:08x}" == (row.stands_for or row.crc32)
        if is_the_same and row.sha256 == self.sha256:
            return ""
        return "must change, but may hold edits from before"

    def may_refresh(self, row: Row) -> bool:
        return not row.stands_for


class ForeseenIndexFiles(IndexFiles):
    """For the survey: they list the files that OUT will have."""

    def files_of(self, source: str) -> dict[str, int]:
        if source in self._planned_files:
            return self._planned_files[source]
        return super().files_of(source)

    def remade(self, row: Row) -> Checksum | None:
        """Unless shares have added files since the row was written, or sources have gone."""
        if shares_in(self._journal.headings) or self._dropped():
            return None
        return IndexFiles(self._plan, self._journal, self.recipe, self._index).remade(row)

    def change(self, row: Row) -> str:
        """Foreseeing is slow, and an index that is the tool's own can stop no run."""
        found = self.out.look(row.output)
        if found and found.content == row.content and self.may_refresh(row):
            return ""
        return super().change(row)

    def _dropped(self) -> list[str]:
        leftovers = self._plan.leftover_jobs(self._journal.places)
        return [job.source for job in leftovers if job.kind is not Kind.LEFT_OUT]

    @cached_property
    def _planned_files(self) -> dict[str, dict[str, int]]:
        """A photo that has no copies yet may be new, or may be one that fails on every run.

        Trying it tells which. Once a few have proved new, the index must change anyway.
        """
        planned: dict[str, dict[str, int]] = {source: {} for source in self._dropped()}
        new = 0
        for job in self._plan.jobs():
            if job.kind is Kind.PHOTO and new < _PHOTOS_TRIED and self._has_no_copies(job):
                try:
                    LooseFiles(self.out, self.recipe, job).chunks(min(job.shifted))
                except BadFile:
                    continue
                new += 1
            planned[job.source] = job.outputs
        return planned

    def _has_no_copies(self, job: Job) -> bool:
        return bool(job.shifted) and not self.out.look(min(job.outputs))


def _on_side(side: str, files_of: Callable[[str], dict[str, int]], source: str) -> dict[int, str]:
    folder = join(side, folder_of(source))
    return {copy: name for name, copy in files_of(source).items() if folder_of(name) == folder}


class LinkFiles(SourceFiles):
    """Of a link to a folder of SOURCE."""

    def __init__(self, plan: Plan, journal: Journal, recipe: Recipe, link: str) -> None:
        super().__init__(journal.out, recipe, plan.link_job(link))
        self._target, self.mode = relative_to(plan.links[link], folder_of(link)), 0

    def without_dead_links(self) -> LinkFiles:
        """Nothing may have come of the folder that it leads to."""
        alive = {}
        for name in self.job.outputs:
            if os.path.isdir(os.path.normpath(f"{self.out.path}/{name}/../{self._target}")):
                alive[name] = 0
        self.job = self.job._replace(outputs=alive)
        return self

    def chunks(self, name: str) -> Chunks:
        return ()

    def make(self, report: Report) -> Iterator[list[NewFile]]:
        yield [NewFile(Row(name, self.job.source, link=self._target)) for name in self.job.outputs]

    def planned(self, name: str, row: Row | None) -> Planned:
        change = "" if row and row.link == self._target else "leads elsewhere"
        return Planned(lambda: self._target, tuple, change, may_refresh=True, kind=LINK)
