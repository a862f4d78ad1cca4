"""The record of a run, from taking the lock to writing the manifest.

Nothing is written until `begin`, so a run that is refused or has nothing to do leaves no trace.
From then on the journal stands in the manifest's place, and holds all that the manifest knew.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from ..errors import FancyPCAError
from ..files import write_atomically
from ..options import AugmentOptions
from ..own_files import JOURNAL, MANIFEST
from . import locks, rows
from .folder import Entry, OutputFolder
from .history import History, Log, Span, differences, open_own
from .rows import Row


@contextmanager
def open_journal(out: OutputFolder, settings: Row, options: AugmentOptions) -> Iterator["Journal"]:
    with ExitStack() as stack:
        file = None
        if not options.dry_run:
            if not (options.shard or os.path.lexists(out.path)):
                stack.callback(_remove_if_empty, out.path)
            os.makedirs(out.path, exist_ok=True)
            file = stack.enter_context(locks.lock_journal(out.path, options.shard))
            stack.callback(_remove_if_unused, file)
        history = History(out.path, settings)
        stack.callback(history.close)
        journal = Journal(out, file, history, settings, options)
        stack.callback(journal.release_claims)
        yield journal


def _remove_if_empty(folder: str) -> None:
    with suppress(OSError):
        os.rmdir(folder)


def _remove_if_unused(journal: BinaryIO) -> None:
    status = os.fstat(journal.fileno())
    if status.st_nlink and not status.st_size:
        os.unlink(journal.name)


class Journal:
    def __init__(
        self,
        out: OutputFolder,
        file: BinaryIO | None,
        history: History,
        settings: Row,
        options: AugmentOptions,
    ) -> None:
        self.history, self._out, self._file, self._settings = history, out, file, settings
        self._shard, self._name = options.shard, locks.journal_name(options.shard)
        self.path = f"{out.path}/{self._name}"
        self._size: int | None = None  # known once the run has begun
        self._in_order: set[str] = set()  # sources whose one span is already as the manifest has it

        self._claimed: dict[str, list[str]] = {}  # in flight

        present = os.listdir(out.path) if os.path.isdir(out.path) else []
        self.folder_is_new = present in ([], [self._name])
        shards = locks.shards_in(present)
        if file:
            locks.check_alone(out.path, self._shard, shards)
        names = [
            MANIFEST,
            JOURNAL,
            *map(locks.journal_name, [self._shard] if self._shard else shards),
        ]
        self._logs = [history.load(name) for name in names if name in present]
        if not options.overwrite:
            self._check_settings()

    def _check_settings(self) -> None:
        """Of the manifest and the journal, the later counts. Each shard must agree too."""
        logs = [log for log in self._logs if log.settings]
        shards = [log for log in logs if log.name not in (MANIFEST, JOURNAL)]
        for log in [log for log in logs if log not in shards][-1:] + shards:
            if self.history.spans and (changed := differences(log.settings, self._settings)):
                what = ", ".join(self._describe(key, log) for key in changed)
                raise FancyPCAError(
                    f"{self._out.path}/{log.name} has {what}; pass --overwrite to replace the "
                    "copies, or use another -o"
                )
        for log in [] if self._shard else shards:
            if not log.ended:
                raise FancyPCAError(
                    f"shard {locks.shards_in([log.name])[0]} has not ended; run it again, or "
                    "pass --overwrite to take over its work"
                )

    def _describe(self, key: str, log: Log) -> str:
        if key == "stats":
            return "other statistics"
        was, now = (
            "none" if s.get(key) is None else s[key] for s in (log.settings, self._settings)
        )
        return f"--{key.replace('_', '-')} {was}, not {now}"

    def begin(self) -> None:
        if self._size is not None:
            return
        assert self._file
        own = next(log for log in self._logs if log.name == self._name)
        self._file.truncate(own.size)
        self._size = own.size
        # Shards run side by side, so each leaves the others' files alone.
        adopted = [] if self._shard else [log for log in self._logs if log is not own and log.size]
        for log in adopted:
            self.history.move(log.name, self._name, self._size)
            with open(f"{self._out.path}/{log.name}", "rb", opener=open_own) as file:
                for start in range(0, log.size, 1 << 20):
                    self._append(file.read(min(1 << 20, log.size - start)))
            self._append(b"\n")
        self._append(rows.line(rows.header(self._settings)))
        self._file.flush()
        for log in [] if self._shard else self._logs:
            if log is not own:
                os.unlink(f"{self._out.path}/{log.name}")

    def _append(self, data: bytes) -> Span:
        assert self._file and self._size is not None
        self._file.write(data)
        self._size += len(data)
        return Span(self._name, self._size - len(data), self._size, True)

    def claim(self, names_by_source: dict[str, list[str]]) -> None:
        """Record names before their files are written, so that a kill leaves none unowned."""
        self.begin()
        self._claimed |= names_by_source
        claims = ({"source": source, "writing": names} for source, names in names_by_source.items())
        self._append(b"".join(map(rows.line, claims)))
        self.flush()

    def record(self, source: str, lines: bytes) -> None:
        """Add the rows of files that are now whole."""
        del self._claimed[source]
        if source in self.history.spans:
            self._in_order.discard(source)
        else:
            self._in_order.add(source)
        self.history.add(source, self._append(lines))

    def remove(self, source: str, names: list[str]) -> int:
        """Remove some of our files, then their rows. Return how many there were."""
        self.begin()
        removed = sum(map(self._out.remove, names))
        self._claimed.pop(source, None)
        self.forget_absent(source, names)
        return removed

    def forget_absent(self, source: str, names: list[str]) -> None:
        """A name with no file is not ours, or else we might replace what someone puts there."""
        if absent := [name for name in names if self._out.entry(name) is Entry.NOTHING]:
            self.begin()
            if not self._shard:  # another shard may be about to write there
                for folder in set(map(os.path.dirname, absent)):
                    self._out.prune(folder)
            self._in_order.discard(source)
            self.history.add(source, self._append(rows.line({"source": source, "removed": absent})))

    def release_claims(self) -> None:
        """For a run that is cut short, once its workers have stopped."""
        with suppress(OSError):  # a full disk may be why
            for source, names in self._claimed.items():
                self.forget_absent(source, names)

    def known(self, source: str) -> dict[str, Row]:
        self.flush()
        return self.history.known(source)

    def flush(self) -> None:
        if self._file:
            self._file.flush()

    def finish(self, *, complete: bool) -> None:
        """Write the manifest; or, if files failed, the same rows as a journal."""
        manifest = f"{self._out.path}/{MANIFEST}"
        earlier = [
            (log.name, log.settings) for log in self._logs if log.size or log.name != JOURNAL
        ]
        if self._shard:
            self.begin()
            self._append(rows.line({"ended": True}))
        elif complete and self._size is None and earlier == [(MANIFEST, self._settings)]:
            os.utime(manifest)
        else:
            self.begin()
            self.flush()
            self._out.remove_temporary_files()
            write_atomically(manifest if complete else self.path, self._lines())
            if complete:
                os.unlink(self.path)
        self.flush()

    def _lines(self) -> Iterator[bytes]:
        yield rows.line(rows.header(self._settings))
        for source in sorted(self.history.spans):
            if source in self._in_order:
                yield self.history.blocks(source)[0][0]
            else:
                yield from map(rows.line, rows.in_order(self.history.known(source)))
