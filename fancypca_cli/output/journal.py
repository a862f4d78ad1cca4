"""The record of a run, from taking the lock to writing the manifest.

Nothing is written until `begin`, so a run that is refused or has nothing to do leaves no trace.
From then on the journal stands in the manifest's place, and the writers' logs grow beside it.
Shares run side by side, so each has a journal of its own, and leaves the other records alone.
"""

import os
from collections.abc import Container, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from ..errors import FancyPCAError
from ..files import TEMPORARY_PREFIX, write_atomically
from ..options import AugmentOptions, Share
from ..own_files import JOURNAL, JOURNAL_STEM, LOCK_STEM, MANIFEST
from . import locks, rows
from .folder import OutputFolder, naming_the_file
from .history import LOG, History, differences
from .log import Log
from .rows import Settings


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
        journal = stack.enter_context(closing(Journal(out, settings, options.shard)))
        journal.load_all()
        if not options.overwrite:
            journal.check_settings()
        yield journal


def _remove_if_empty(folder: str) -> None:
    with suppress(OSError):
        os.rmdir(folder)


def records_in(out: OutputFolder, share: Share | None = None) -> list[str]:
    """The oldest first. A share does not need those of the other shares."""
    names = out.top_names()
    records = [MANIFEST] if MANIFEST in names else []
    for each in [None, share] if share else [None, *locks.shares_in(names)]:
        stem = locks.share_name(JOURNAL_STEM, each)
        records += sorted(name for name in names if name.startswith((f"{stem}.jsonl", stem + LOG)))
    return records


class Journal(History):
    def __init__(self, out: OutputFolder, settings: Settings, share: Share | None) -> None:
        super().__init__(out, settings)
        self._header, self._share = settings, share
        self._stem = locks.share_name(JOURNAL_STEM, share)
        self._changed: set[str] = set()  # sources whose rows are not as the manifest has them
        self._has_begun = False
        names = out.top_names()
        self._was_killed = any(name.startswith(TEMPORARY_PREFIX) for name in names)
        self.folder_is_new = all(name.startswith(LOCK_STEM) for name in names)
        self.log = Log(f"{out.path}/{self._stem}{LOG}{os.urandom(4).hex()}", rows.header(settings))

    def load_all(self) -> None:
        for name in records_in(self.out, self._share):
            sources = self.load(name)
            if self._share and name.startswith(f"{self._stem}."):
                self._changed.update(sources)

    @property
    def may_lack_rows(self) -> bool:
        """A power cut can empty the manifest or cut a log, and a mount that dies takes the logs."""
        return any(name != MANIFEST or not each.settings for name, each in self.headings.items())

    @property
    def had_other_settings(self) -> bool:
        journals = [each for name, each in self.headings.items() if LOG not in name]
        return bool(journals) and journals[-1].settings != self._header

    @property
    def has_changed(self) -> bool:
        is_tidy = list(self.headings) == [MANIFEST] and not self._was_killed
        return self._has_begun or bool(self._changed) or not is_tidy

    def check_settings(self) -> None:
        """Of the manifest and the journal, the later counts. Each share must agree too."""
        for name, heading in self.headings.items():
            if not heading.settings or (name == MANIFEST and JOURNAL in self.headings):
                continue
            if self.places and (changed := differences(heading.settings, self._header)):
                what = " and ".join(_describe(key, *values) for key, values in changed.items())
                alone = ", without --shard," if self._share else ""
                raise FancyPCAError(
                    f"{self.out.path}/{name} has {what}; pass --overwrite{alone} to replace the "
                    "copies, or use another -o"
                )
        for name, heading in self.headings.items():
            shares = locks.shares_in([name])
            if shares and not (self._share or heading.has_ended or LOG in name):
                raise FancyPCAError(
                    f"--shard {shares[0]} has not ended; run it again, or pass --overwrite to take "
                    "over its work"
                )

    def record(self, source: str, lines: bytes) -> None:
        """These are all its rows now."""
        if lines != self.lines(source):
            self._changed.add(source)
            self.put(source, lines)

    def logged(self, sources: Container[str]) -> Iterator[tuple[str, bytes]]:
        """What the writers have logged of these. Their logs must be closed."""
        for name in records_in(self.out, self._share):
            if name.startswith(self._stem + LOG):
                yield from (
                    (source, lines) for source, lines in self.read(name) if source in sources
                )

    def begin(self) -> None:
        if not self._has_begun:
            self.save()

    def save(self) -> None:
        self._has_begun = True
        self._merge_into(f"{self._stem}.jsonl", sync=bool(self.headings))

    def finish(self, *, complete: bool) -> None:
        """Write the manifest; or, if files failed, the same rows as a journal."""
        if self._share:
            self._merge_into(f"{self._stem}.jsonl", end=rows.line(rows.ENDED))
        elif complete and not self.has_changed and self.headings[MANIFEST].settings == self._header:
            os.utime(f"{self.out.path}/{MANIFEST}")
        else:
            self.out.remove_temporary_files()
            self._merge_into(MANIFEST if complete else JOURNAL)

    def _merge_into(self, name: str, *, sync: bool = True, end: bytes = b"") -> None:
        """Without `sync`, a power cut could take both the old records and the new one."""

        def lines() -> Iterator[bytes]:
            yield rows.header(self._header)
            yield from map(self.lines, sorted(self._changed if self._share else self.places))
            yield end

        self.log.close()
        with naming_the_file(path := f"{self.out.path}/{name}"):
            write_atomically(path, lines(), sync=sync)
        for earlier in records_in(self.out, self._share):
            if earlier != name and (not self._share or earlier.startswith(f"{self._stem}.")):
                self.out.remove(earlier)

    def close(self) -> None:
        self.log.close()
        super().close()


def _describe(key: str, was: object, now: object) -> str:
    if key == "stats":
        return "other statistics"
    was, now = ("none" if value is None else value for value in (was, now))
    return f"--{key.replace('_', '-')} {was}, not {now}"
