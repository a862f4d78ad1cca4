"""The indexes in OUT. The parent writes them last, from what the journal says that OUT holds."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from hashlib import sha256

from ..dataset.indexes.base import Index, Outputs
from ..dataset.paths import folder_of, join
from ..output import rows
from ..output.folder import Entry, OutputFolder
from ..output.journal import Journal
from ..output.rows import Checksum, Row
from ..plan import Plan


class IndexFiles:
    def __init__(self, plan: Plan, journal: Journal, out: OutputFolder) -> None:
        self._plan, self._journal, self._out = plan, journal, out
        self._source = plan.dataset.source

    def _recorded(self, source: str) -> dict[str, int]:
        known = rows.in_order(self._journal.known(source))
        return {row.output: row.copy or 0 for row in known if row.is_finished}

    @cached_property
    def _planned(self) -> dict[str, dict[str, int]]:
        return {job.source: job.outputs for job in self._plan.jobs()}

    def _foreseen(self, source: str) -> dict[str, int]:
        return self._planned.get(source) or self._recorded(source)

    def _content(
        self, index: Index, data: bytes, side: str, files_of: Callable[[str], dict[str, int]]
    ) -> Iterable[bytes]:
        return index.rewrite(data, Outputs(side, partial(_on_side, side, files_of)))

    def _present(self, index: Index) -> Iterator[tuple[str, str, Row | None]]:
        """The index's files that are there, each with its side and its row."""
        known = self._journal.known(index.path)
        for name, side in index.files(self._plan.sides).items():
            if self._out.entry(name) is Entry.FILE:
                yield name, side, known.get(name)

    def _is_ours(self, name: str, row: Row | None) -> bool:
        """Version 1 has no checksums, so its indexes are taken as they stand."""
        found = self._out.checksum(name)
        return not found.size or (row is not None and row.checksum in (None, found))

    def inspect(self, index: Index) -> tuple[list[str], list[str]]:
        """Return the files that the user has edited, and those of them that are in the way."""
        edited, in_the_way = [], []
        for name, side, row in self._present(index):
            if self._is_ours(name, row):
                continue
            data = self._source.read_index(index.path)
            foreseen = Checksum.of(self._content(index, data, side, self._foreseen))
            if row and _records(row, foreseen):
                edited.append(name)
            elif foreseen != self._out.checksum(name):
                in_the_way.append(name)
        return edited, in_the_way

    def adopt(self, index: Index) -> None:
        """An index from version 1 may hold edits, so it stays until its content has to change."""
        for name, side, row in self._present(index):
            if row is None or row.checksum or not row.is_finished:
                continue
            data, found = self._source.read_index(index.path), self._out.checksum(name)
            is_untouched = self._out.sha256(name) == row.sha256
            if found.size and not is_untouched and sha256(data).hexdigest() == row.sha256:
                today = Checksum.of(self._content(index, data, side, self._recorded))
                row = row._replace(stands_for=None if today == found else today.crc32)
            self._journal.record(index.path, row.with_checksum(found).line())

    def write(self, index: Index) -> Iterator[bool]:
        """Yield for each of the index's files whether it had to be written."""
        data = self._source.read_index(index.path)
        digest, known = sha256(data).hexdigest(), self._journal.known(index.path)
        for name, side in index.files(self._plan.sides).items():
            content = partial(self._content, index, data, side, self._recorded)
            row, size = known.get(name), self._out.look(name).size
            if row and row.checksum and size and _records(row, Checksum.of(content())):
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
        with out.staged(name, content, self._source.mode(new.source), new.source) as checksum:
            if (kind := out.entry(name)) is not Entry.NOTHING:
                is_same = kind is Entry.FILE and out.checksum(name) == checksum
                if not (is_same or (kind is Entry.FILE and self._is_ours(name, old))):
                    raise out.in_the_way([name])
                out.remove(name)
            self._journal.record(new.source, new.with_checksum(checksum).line())
            self._journal.flush()


def _on_side(side: str, files_of: Callable[[str], dict[str, int]], source: str) -> dict[int, str]:
    folder = join(side, folder_of(source))
    return {copy: name for name, copy in files_of(source).items() if folder_of(name) == folder}


def _records(row: Row, content: Checksum) -> bool:
    return row.checksum == content or row.stands_for == content.crc32
