"""The record of a run, from taking the lock to writing the manifest.

Nothing is written until `begin`, so a run that is refused or has nothing to do leaves no trace.
From then on the journal stands in the manifest's place, and holds all that the manifest knew.
"""

import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import BinaryIO

from ..errors import FancyPCAError
from ..files import write_atomically
from ..options import AugmentOptions, Share
from ..own_files import JOURNAL, JOURNAL_STEM, LOCK_STEM, MANIFEST
from ..system import open_own
from . import locks, receipts, rows
from .folder import Entry, OutputFolder
from .history import History, Log, Span, differences, setting
from .rows import Row, Settings


@contextmanager
def open_journal(
    out: OutputFolder, settings: Settings, options: AugmentOptions
) -> Iterator[Journal]:
    with ExitStack() as stack:
        if not options.dry_run:
            if not (options.shard or os.path.lexists(out.path)):
                stack.callback(_remove_if_empty, out.path)
            out.create()
            stack.enter_context(locks.locked(out.path, options.shard))
        journal: Journal = WholeJournal(out, settings)
        if options.shard:
            journal = ShareJournal(out, settings, options.shard)
        stack.enter_context(closing(journal))
        journal.load()
        if not options.overwrite:
            journal.check_settings()
        yield journal


def _remove_if_empty(folder: str) -> None:
    with suppress(OSError):
        os.rmdir(folder)


def _as_given(value: object) -> str:
    return "none" if value is None else str(value)


def _journal_name(share: Share | None) -> str:
    return f"{locks.share_name(JOURNAL_STEM, share)}.jsonl"


class Journal(ABC):
    def __init__(self, out: OutputFolder, settings: Settings, name: str) -> None:
        self.history = History(out.path, settings)
        self._out, self._settings, self._name = out, settings, name
        self._logs: list[Log] = []
        self._file: BinaryIO | None = None  # open once the run has begun
        self._size = 0
        self._in_order: set[str] = set()  # sources whose one span is already as the manifest has it
        self._claimed: dict[str, list[str]] = {}  # in flight

        self._present = out.top_names()
        self.folder_is_new = all(name.startswith(LOCK_STEM) for name in self._present)

    def load(self) -> None:
        names = [MANIFEST, JOURNAL, *self._journals_of_shares()]
        self._logs = [self.history.load(name) for name in names if name in self._present]
        if self.history.claims:
            self._recognise_files_in_flight()

    def _recognise_files_in_flight(self) -> None:
        """Version 1 left no receipts, and took whatever lay under a claimed name for its own."""
        has_receipt = receipts.read(self._out.path)
        self._out.check_folders(sorted(self.history.folders))
        for source, claims in self.history.claims.items():
            known = self.history.known(source)
            for name, version in claims.items():
                if name not in known or self._out.entry(name) is not Entry.FILE:
                    continue
                found = self._out.checksum(name)
                if version == 1 or has_receipt(found):
                    row = known[name].with_checksum(found)._replace(in_flight=True)
                    self.history.add(source, Span("", 0, 0, None, row.line()))

    @property
    def has_lost_its_rows(self) -> bool:
        """A power cut can leave the manifest empty."""
        return bool(self._logs) and not any(log.settings for log in self._logs)

    @property
    def may_lack_rows(self) -> bool:
        """Or it can take the end of a journal, which is not synced."""
        return self.has_lost_its_rows or any(log.name != MANIFEST for log in self._logs)

    @abstractmethod
    def _journals_of_shares(self) -> list[str]:
        """Those that this run has to know."""

    @abstractmethod
    def finish(self, *, complete: bool) -> None: ...

    def check_settings(self) -> None:
        """Of the manifest and the journal, the later counts. Each share must agree too."""
        logs = [log for log in self._logs if log.settings]
        whole_runs = [log for log in logs if log.name in (MANIFEST, JOURNAL)]
        shares = [log for log in logs if log not in whole_runs]
        for log in whole_runs[-1:] + shares:
            if self.history.spans and (changed := differences(log.settings, self._settings)):
                what = ", ".join(self._describe(key, log) for key in changed)
                raise FancyPCAError(
                    f"{self._out.path}/{log.name} has {what}; pass --overwrite, without --shard, "
                    "to replace the copies, or use another -o"
                )

    def _describe(self, key: str, log: Log) -> str:
        if key == "stats":
            return "other statistics"
        was, now = _as_given(setting(log.settings, key)), _as_given(setting(self._settings, key))
        return f"--{key.replace('_', '-')} {was}, not {now}"

    def begin(self) -> BinaryIO:
        if self._file is None:
            self._size = sum(log.size for log in self._logs if log.name == self._name)
            self._file = open(f"{self._out.path}/{self._name}", "ab", opener=open_own)  # noqa: SIM115
            self._file.truncate(self._size)
            self._start()
        return self._file

    def _start(self) -> None:
        self._append(rows.header(self._settings))

    def _append(self, data: bytes) -> Span:
        self.begin().write(data)
        self._size += len(data)
        return Span(self._name, self._size - len(data), self._size, None)

    def claim(self, names_by_source: dict[str, list[str]]) -> None:
        """Record names before their files are written, so that a kill leaves none unexplained."""
        self._claimed |= names_by_source
        claims = ({"source": source, "writing": names} for source, names in names_by_source.items())
        self._append(b"".join(map(rows.line, claims)))
        self.flush()

    def record(self, source: str, lines: bytes) -> None:
        """Add the rows of files that are now whole."""
        self._claimed.pop(source, None)
        if source in self.history.spans:
            self._in_order.discard(source)
        else:
            self._in_order.add(source)
        self.history.add(source, self._append(lines))

    def forget(self, source: str, names: list[str]) -> None:
        """These are ours no longer: they are gone, or the user has made them theirs."""
        self._claimed.pop(source, None)
        if names:
            self._in_order.discard(source)
            self.history.add(source, self._append(rows.line({"source": source, "removed": names})))
            self._tidy(set(map(posixpath.dirname, names)))

    def forget_absent(self, source: str, names: Iterable[str]) -> None:
        self.forget(source, [name for name in names if self._out.entry(name) is Entry.NOTHING])

    @abstractmethod
    def _tidy(self, folders: set[str]) -> None: ...

    def known(self, source: str) -> dict[str, Row]:
        return rows.replay(self.blocks(source))

    def blocks(self, source: str) -> list[rows.Block]:
        if source in self.history.spans:
            self.flush()
        return self.history.blocks(source)

    def flush(self) -> None:
        if self._file:
            self._file.flush()

    def close(self) -> None:
        """A run that is cut short gives up the names that it did not get to."""
        with suppress(OSError):  # a full disk may be why
            for source, names in list(self._claimed.items()):
                self.forget_absent(source, names)
        with suppress(OSError):
            self._close_files()

    def _close_files(self) -> None:
        self.history.close()
        if self._file:
            self._file.close()


class ShareJournal(Journal):
    """Shares run side by side, so each only adds files, and leaves the others' records alone."""

    def __init__(self, out: OutputFolder, settings: Settings, share: Share) -> None:
        super().__init__(out, settings, _journal_name(share))

    def _journals_of_shares(self) -> list[str]:
        return [self._name]

    def _tidy(self, folders: set[str]) -> None:
        pass  # another share may be about to write there

    def finish(self, *, complete: bool) -> None:
        self._append(rows.line({"ended": True}))
        self.flush()


class WholeJournal(Journal):
    """A run without --shard takes over every earlier record, and writes the manifest."""

    def __init__(self, out: OutputFolder, settings: Settings) -> None:
        super().__init__(out, settings, JOURNAL)

    def _journals_of_shares(self) -> list[str]:
        return list(map(_journal_name, locks.shares_in(self._present)))

    def check_settings(self) -> None:
        super().check_settings()
        for log in self._logs:
            if not log.ended and (shares := locks.shares_in([log.name])):
                raise FancyPCAError(
                    f"--shard {shares[0]} has not ended; run it again, or pass --overwrite to take "
                    "over its work"
                )

    def _start(self) -> None:
        earlier = [log for log in self._logs if log.name != JOURNAL]
        for log in earlier:
            self.history.move(log.name, JOURNAL, self._size)
            with open(f"{self._out.path}/{log.name}", "rb", opener=open_own) as file:
                for start in range(0, log.size, 1 << 20):
                    self._append(file.read(min(1 << 20, log.size - start)))
            self._append(b"\n")
        super()._start()
        self.flush()
        if earlier:
            os.fsync(self.begin().fileno())  # or a power cut could take both records
        self.history.close()  # Windows removes no file that is open
        for log in earlier:
            os.unlink(f"{self._out.path}/{log.name}")

    def _tidy(self, folders: set[str]) -> None:
        for folder in folders:
            self._out.prune(folder)

    def finish(self, *, complete: bool) -> None:
        """Write the manifest; or, if files failed, the same rows as a journal."""
        manifest, journal = (f"{self._out.path}/{name}" for name in (MANIFEST, JOURNAL))
        earlier = [(log.name, log.settings) for log in self._logs]
        if complete and self._file is None and earlier == [(MANIFEST, self._settings)]:
            os.utime(manifest)
            return
        self.begin()
        self._out.remove_temporary_files()
        if complete:
            write_atomically(manifest, self._lines(), sync=True)
            os.unlink(journal)
        else:
            write_atomically(journal, self._lines(), sync=True)

    def _lines(self) -> Iterator[bytes]:
        self.flush()
        yield rows.header(self._settings)
        for source in sorted(self.history.spans):
            if source in self._in_order:
                yield self.history.blocks(source)[0].text
            else:
                yield from (row.line() for row in rows.in_order(self.history.known(source)))
        self._close_files()
