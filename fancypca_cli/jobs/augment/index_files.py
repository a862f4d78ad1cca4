"""The indexes in OUT. The parent writes them last, from what the journal says that OUT holds."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from hashlib import sha256

from ...dataset.rewrite.base import Index, Outputs
from ...dataset.tree.paths import folder_of, join
from ...errors import BadFile
from ...output import rows
from ...output.folder import Entry
from ...output.journal import Journal
from ...output.rows import Checksum, Row
from .findings import Findings
from .plan import Job, Kind, Plan
from .tasks import Tasks

_PHOTOS_TRIED = 20
_NO_CHECKSUM = "none"  # its source has changed since, so it stands for nothing that is made today


class IndexFiles:
    def __init__(self, plan: Plan, journal: Journal, tasks: Tasks) -> None:
        self._plan, self._journal, self._recipe = plan, journal, tasks.recipe
        self._source, self._out = tasks.source, tasks.out

    def _files_in_the_journal(self, source: str) -> dict[str, int]:
        known = rows.in_order(self._journal.known(source))
        return {row.output: row.copy or 0 for row in known if row.is_finished}

    @cached_property
    def _planned_files(self) -> dict[str, dict[str, int]]:
        """A photo that has no copies yet may be new, or may be one that fails on every run.

        Trying it tells which. Once a few have proved new, the index must change anyway.
        """
        planned, new = {}, 0
        for job in self._plan.jobs():
            if job.kind is Kind.PHOTO and new < _PHOTOS_TRIED and self._has_no_copies(job):
                if not self._can_be_copied(job):
                    continue
                new += 1
            planned[job.source] = job.outputs
        return planned

    def _has_no_copies(self, job: Job) -> bool:
        return bool(job.shifted) and self._out.entry(min(job.outputs)) is Entry.NOTHING

    def _can_be_copied(self, job: Job) -> bool:
        one_copy = job.only([max(job.outputs.values())])
        try:
            return bool(list(self._recipe.contents(one_copy, self._source.read_photo(job.source))))
        except BadFile:
            return False

    def _files_after_this_run(self, source: str) -> dict[str, int]:
        return self._planned_files.get(source) or self._files_in_the_journal(source)

    def _content(
        self, index: Index, data: bytes, side: str, files_of: Callable[[str], dict[str, int]]
    ) -> Iterable[bytes]:
        return index.rewrite(
            data, Outputs(side, partial(_on_side, side, files_of), self._plan.dataset.masks)
        )

    def _files_in_out(self, index: Index) -> Iterator[tuple[str, str, Row | None]]:
        """The index's files that are there, each with its side and its row."""
        known = self._journal.known(index.path)
        for name, side in index.files(self._plan.sides).items():
            if self._out.entry(name) is Entry.FILE:
                yield name, side, known.get(name)

    def _is_ours(self, name: str, row: Row | None) -> bool:
        found = self._out.checksum(name)
        return not found.size or (row is not None and row.checksum == found)

    def _adopted(self, index: Index, name: str, side: str, row: Row) -> Row:
        """Version 1 has no checksums. Its index may hold edits, unless it is in today's form."""
        if row.checksum or not row.is_finished:
            return row
        data, found = self._source.read_index(index.path), self._out.checksum(name)
        today = Checksum.of(self._content(index, data, side, self._files_in_the_journal))
        if not found.size or found == today or self._out.sha256(name) == row.sha256:
            return row.with_checksum(found)
        stands_for = _NO_CHECKSUM
        if sha256(data).hexdigest() == row.sha256:
            stands_for = today.crc32
        return row.with_checksum(found)._replace(stands_for=stands_for)

    def adopt(self, index: Index) -> None:
        for name, side, row in self._files_in_out(index):
            if row and (adopted := self._adopted(index, name, side, row)) != row:
                self._journal.record(index.path, adopted.line())

    def inspect(self, index: Index) -> Findings:
        found = Findings()
        for name, side, row in self._files_in_out(index):
            row = row and self._adopted(index, name, side, row)
            is_ours = self._is_ours(name, row)
            if is_ours and not (row and row.stands_for):
                continue
            data = self._source.read_index(index.path)
            foreseen = Checksum.of(self._content(index, data, side, self._files_after_this_run))
            if row and _row_stands_for(row, foreseen):
                if not is_ours:
                    found.edited.append(name)
            elif is_ours:
                found.needs_overwrite = f"{name} must change, but may hold edits from before"
            elif foreseen != self._out.checksum(name):
                found.in_the_way.append(name)
        return found

    def write(self, index: Index) -> Iterator[bool]:
        """Yield for each of the index's files whether it had to be written."""
        data = self._source.read_index(index.path)
        digest, known = sha256(data).hexdigest(), self._journal.known(index.path)
        for name, side in index.files(self._plan.sides).items():
            content = partial(self._content, index, data, side, self._files_in_the_journal)
            row, size = known.get(name), self._out.status(name).size
            if row and row.checksum and size and _row_stands_for(row, Checksum.of(content())):
                if row.sha256 != digest:
                    self._journal.record(index.path, row._replace(sha256=digest).line())
                yield False
            else:
                self._replace(Row(name, index.path, digest, 0), row, content())
                yield True

    def _replace(self, new: Row, old: Row | None, content: Iterable[bytes]) -> None:
        """The row comes before the file, so that no kill leaves a file without its checksum."""
        name, out = new.output, self._out
        self._journal.begin()
        with out.draft(name, self._source.mode(new.source), new.source) as draft:
            draft.write(content)
            kind = out.entry(name)
            if kind is Entry.FILE:
                if out.checksum(name) != draft.checksum and not self._is_ours(name, old):
                    raise out.in_the_way([name])
                out.remove(name)
            elif kind is not Entry.NOTHING:
                raise out.in_the_way([name])
            self._journal.record(new.source, new.with_checksum(draft.checksum).line())
            self._journal.flush()
            if not draft.add():
                raise out.in_the_way([name])


def _on_side(side: str, files_of: Callable[[str], dict[str, int]], source: str) -> dict[int, str]:
    folder = join(side, folder_of(source))
    return {copy: name for name, copy in files_of(source).items() if folder_of(name) == folder}


def _row_stands_for(row: Row, content: Checksum) -> bool:
    return row.checksum == content or row.stands_for == content.crc32
