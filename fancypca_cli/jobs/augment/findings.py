"""Compare one source's files in OUT with the plan. Nothing here writes."""

from dataclasses import dataclass, field

from ...dataset.rewrite.labels import keeps_its_bytes
from ...errors import BadFile
from ...output.folder import Entry, Status
from ...output.rows import Checksum, Row
from .ownership import SourceFiles
from .plan import Kind, stale_names


@dataclass(slots=True)
class Findings:
    """How a job's files in OUT differ from the plan."""

    to_write: set[int] = field(default_factory=set)  # copy numbers
    lacks_only_rows: bool = True  # the files to write are there already
    has_files: bool = False
    has_stale: bool = False
    has_vanished: bool = False  # recorded files that are no longer there
    needs_overwrite: str | None = None  # the reason
    edited: list[str] = field(default_factory=list)  # and left alone
    in_the_way: list[str] = field(default_factory=list)  # not ours, where other bytes must go
    unrecorded: list[str] = field(default_factory=list)  # ours, though this source has no row


def inspect(files: SourceFiles, may_adopt: bool) -> Findings:
    job, known, found = files.job, files.known, Findings()
    statuses = {name: files.out.status(name) for name in {*job.outputs, *known}}
    present = [name for name in known if statuses[name].kind is not Entry.NOTHING]
    found.has_files = bool(present)
    found.has_vanished = len(present) < len(known)

    label_checksums = _read_label(files)
    expected = Entry.LINK if job.kind is Kind.LINK else Entry.FILE
    for name, copy in job.outputs.items():
        kind, size = statuses[name]
        if kind is Entry.NOTHING:
            found.to_write.add(copy)
            found.lacks_only_rows = False
        elif kind is not expected or not (name in known or may_adopt):
            found.in_the_way.append(name)
        elif job.kind in (Kind.INDEX, Kind.LINK):  # the parent looks into these
            found.to_write.add(copy)
        else:
            _inspect_file(files, name, size, label_checksums.get(name), found)

    # One that is in the way may yet prove to be another source's stale file.
    found.to_write.update(job.outputs[name] for name in found.in_the_way)
    if found.has_files and not found.lacks_only_rows:
        _find_mixed_channels(files, statuses, found)
    if job.kind is Kind.UNSELECTED:
        _check_none_is_empty(files, statuses)
    _find_stale(files, present, found)
    return found


def _read_label(files: SourceFiles) -> dict[str, Checksum]:
    """Labels and masks are read even if they are new, so that a bad one stops its photo in time."""
    job = files.job
    if not job.outputs or not (job.photo or job.kind is Kind.TEXT):
        return {}
    contents = files.recipe.contents(job, files.encoded)
    if job.kind is not Kind.TEXT:
        return {}
    return {content.name: Checksum.of(content.chunks) for content in contents}


def _inspect_file(
    files: SourceFiles, name: str, size: int, planned: Checksum | None, found: Findings
) -> None:
    """A plain rerun gets no further than the size. `planned` is known only for a label."""
    row, copy = files.known.get(name), files.job.outputs[name]
    if row is None or not row.is_finished:
        if not files.is_ours(name):
            found.in_the_way.append(name)
            return
        found.to_write.add(copy)
        found.lacks_only_rows = False
        if row is None:
            found.unrecorded.append(name)
        return

    difference = files.difference(row)
    is_current = not difference and not row.in_flight
    plans_the_same = is_current and planned in (None, row.checksum)
    if plans_the_same and row.size == size:
        if row.left_out and not files.recipe.options.skip_bad:  # as a failed photo is tried again
            found.to_write.add(copy)
    elif files.is_from_version_1(name, size):
        files.check_is_whole(name)
        found.to_write.add(copy)  # for its checksum
    elif files.is_ours(name):  # and out of date, or cut short
        found.to_write.add(copy)
        if row.checksum or not (is_current and size):
            found.lacks_only_rows = False
        if difference and size and not _may_refresh(files, row):
            found.needs_overwrite = f"{row.source} {difference}, so {name} would be replaced"
    # From here on the user has edited it. That can stay only if no other bytes are due.
    elif plans_the_same and row.checksum:
        found.edited.append(name)
    elif files.is_unchanged(name, planned or Checksum.of(files.planned(name))):
        found.edited.append(name)
        found.to_write.add(copy)  # for its row alone
    else:
        found.in_the_way.append(name)


def _find_mixed_channels(files: SourceFiles, statuses: dict[str, Status], found: Findings) -> None:
    """New copies of a grey photo are grey, and must not lie beside older ones in colour."""
    copies = files.job.shifted
    staying = [
        name
        for name, copy in copies.items()
        if copy not in found.to_write or files.is_from_version_1(name, statuses[name].size)
    ]
    for name in staying if len(staying) < len(copies) else ():
        if files.turned_grey_to_colour(name) and files.is_ours(name):
            found.to_write.add(copies[name])
            found.needs_overwrite = (
                f"{name} holds grey as RGB, and new copies stay grey, so it would be replaced"
            )


def _may_refresh(files: SourceFiles, row: Row) -> bool:
    """A label is refreshed unasked, unless nothing shows that it is unedited."""
    return files.job.kind is Kind.TEXT and (bool(row.checksum) or keeps_its_bytes(row.output))


def _check_none_is_empty(files: SourceFiles, statuses: dict[str, Status]) -> None:
    """The copy of a source that is left out cannot be restored."""
    for name, row in files.known.items():
        if row.size and statuses[name] == Status(Entry.FILE, 0):
            raise BadFile(f"its copy {name} is empty; delete that, or take this file in again")


def _find_stale(files: SourceFiles, present: list[str], found: Findings) -> None:
    job = files.job
    is_gone = not job.outputs and files.source.is_gone(job.source)
    stale = stale_names(job, present, is_gone)
    if not stale:
        return
    found.has_stale = True
    found.edited += [name for name in stale if not files.may_remove(name)]
    if is_gone:
        why = "no longer exists"
    elif job.outputs and files.known.keys() >= job.outputs.keys():
        why = "gets fewer copies than before"
    else:
        why = "has another role or name than before"
    found.needs_overwrite = f"{job.source} {why}, so {stale[-1]} would be removed"
