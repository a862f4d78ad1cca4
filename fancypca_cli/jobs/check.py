"""Compare every file in an output folder with its row. This needs no SOURCE, and writes nothing."""

import os
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from ..dataset.tree.paths import is_a_picture
from ..dataset.tree.source import Source
from ..errors import BadFile, FancyPCAError
from ..files import StrPath, refuse_url
from ..options import Options
from ..output import upgrade
from ..output.folder import OutputFolder
from ..output.found import Found
from ..output.history import LOG, History, rows_that_hold
from ..output.journal import records_in
from ..output.rows import Row, rows_in
from ..own_files import LOCK_STEM, MANIFEST
from ..system import real_path
from ..workers import SMALL_JOB_FILES, start_local_workers


@dataclass
class CheckSummary:
    """Names are relative to OUT."""

    is_finished: bool = True
    files: int = 0  # that have a row
    changed: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    without_checksum: int = 0  # of which only an empty or cut one shows as changed

    @property
    def is_intact(self) -> bool:
        return self.is_finished and not (self.changed or self.missing)

    def add(self, other: CheckSummary) -> None:
        self.changed += other.changed
        self.missing += other.missing
        self.without_checksum += other.without_checksum


def open_output(output: StrPath) -> tuple[OutputFolder, list[str]]:
    """Return it with its records."""
    refuse_url(output)
    path = real_path(output)
    out = OutputFolder.at(path, Source(path, Options().max_pixels))
    if records := records_in(out):
        return out, records
    cause = f"it has no {MANIFEST}" if os.path.isdir(path) else "no such folder"
    raise FancyPCAError(f"{output}: {cause}; give a folder that `fancypca augment` wrote")


def run_check(output: StrPath, options: Options) -> CheckSummary:
    out, records = open_output(output)
    summary = CheckSummary()
    unknown = {name for name in out.files() if not name.startswith(LOCK_STEM)}.difference(records)
    with closing(History(out)) as history:
        for name in records:
            history.load(name)
        has_only_a_manifest = [name for name in records if LOG not in name] == [MANIFEST]
        summary.is_finished = has_only_a_manifest and bool(history.headings[MANIFEST].settings)
        out.check_folders(history.folders)

        total, lines = len(history.places), map(history.lines, history.places)
        with start_local_workers(options, is_small=total <= SMALL_JOB_FILES) as workers:
            task = partial(_check_source, out)
            for _, names in workers.map(task, lines, stage="checking", total=total, notes=summary):
                if isinstance(names, BadFile):
                    raise FancyPCAError(f"{output}: {names}")
                summary.files += len(names)
                unknown -= names
    summary.changed.sort()
    summary.missing.sort()
    summary.unknown = sorted(unknown)
    return summary


def _check_source(out: OutputFolder, lines: bytes, summary: CheckSummary) -> set[str]:
    recorded = rows_in(lines)
    names, holding = {row.output for row in recorded}, rows_that_hold(recorded, out)
    summary.missing += names - holding.keys()
    for name, (row, found) in holding.items():
        summary.without_checksum += row.content is None
        if not _is_right(row, found):
            summary.changed.append(name)
    return names


def _is_right(row: Row, found: Found) -> bool:
    try:
        row = upgrade.with_checksum(row, found, lambda row: None, is_an_index=False)
        if row.content is None:  # a text may have been rewritten
            return bool(found.size) and not is_a_picture(row.output)
        return row.content == found.content
    except OSError:  # nor could a loader read it
        return False
