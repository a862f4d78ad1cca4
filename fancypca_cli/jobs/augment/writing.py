"""Put one source's files into OUT, and return their rows for the journal."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from ...output import receipts
from ...output.rows import Checksum, Row
from ...workers.batches import stop_if_cancelled
from .contents import Content
from .ownership import SourceFiles
from .plan import Job
from .shard_contents import ShardPass
from .tally import Tally

_GROUP_BYTES = 500_000
_COPIES_A_PASS = 32  # each holds a file open, and a batch of samples in memory


@dataclass
class Written:
    rows: bytes = b""
    copies: int = 0
    carried: int = 0
    unchanged: int = 0
    tally: Tally = field(default_factory=Tally)

    def count(self, row: Row, was_written: bool) -> None:
        if not was_written:
            self.unchanged += 1
        elif row.is_shifted:
            self.copies += 1
        else:
            self.carried += 1


def write_files(files: SourceFiles) -> Written:
    """For a photo, a mask or a label."""
    out, written = files.out, Written()
    rows = _rows_from_version_1(files)
    written.unchanged = len(rows)
    job = files.job.without([row.output for row in rows])

    encoded, mode = files.encoded, files.source.mode(job.source)
    new_copies = []
    for group in _in_groups(files.recipe.contents(job, encoded)):
        checksums = [Checksum.of(content.chunks) for content in group]
        stop_if_cancelled()
        receipts.note(out.path, checksums)
        for content, checksum in zip(group, checksums, strict=True):
            stop_if_cancelled()
            add = partial(out.add, content.name, content.chunks, mode, job.source)
            replace = partial(out.replace, content.name, content.chunks, mode)
            was_written = files.put(content.name, checksum, add, replace)
            rows.append(_row(job, files.sha256, content, checksum))
            written.count(rows[-1], was_written)
            if was_written and content.shifted:
                new_copies.append(content.shifted.without_bytes())
    written.tally.add_photo(job.source, new_copies, encoded.suspicion)
    written.rows = b"".join([row.line() for row in rows])
    return written


def write_shards(files: SourceFiles) -> Written:
    """One pass over a shard makes all its copies, unless they are very many."""
    job, written = files.job, Written()
    copies = sorted(job.shifted.values())
    passes = [copies[at : at + _COPIES_A_PASS] for at in range(0, len(copies), _COPIES_A_PASS)]
    if 0 in job.outputs.values():
        passes.append([0])
    for numbers in passes:
        _write_one_pass(files, job.only(numbers), written)
    return written


def _write_one_pass(files: SourceFiles, job: Job, written: Written) -> None:
    out, mode = files.out, files.source.mode(job.source)
    making = ShardPass(files.source, files.recipe, job)
    with ExitStack() as stack:
        drafts = {
            name: stack.enter_context(out.draft(name, mode, job.source)) for name in job.outputs
        }
        for name, chunks in making.pieces():
            drafts[name].write(chunks)

        stop_if_cancelled()
        receipts.note(out.path, [draft.checksum for draft in drafts.values()])
        for name, draft in drafts.items():
            row = making.row(name, draft.checksum)
            written.count(row, files.put(name, draft.checksum, draft.add, draft.replace))
            written.rows += row.line()
    written.tally.add(making.tally)


def _rows_from_version_1(files: SourceFiles) -> list[Row]:
    """Such a copy stands as it is, and only gets its checksum."""
    due = files.job.shifted if files.known else {}
    names = [name for name in due if files.is_from_version_1(name, files.out.status(name).size)]
    if len(names) < len(due):  # the others will be new
        names = [name for name in names if not files.turned_grey_to_colour(name)]
    return [files.known[name].with_checksum(files.out.checksum(name)) for name in names]


def _in_groups(contents: Iterable[Content]) -> Iterator[list[Content]]:
    """Small files are made faster together: each write in between would cool the CPU's caches."""
    group, size = [], 0
    for content in contents:
        group.append(content)
        size += sum(map(len, content.chunks))
        if size > _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _row(job: Job, sha256: str, content: Content, checksum: Checksum) -> Row:
    name, shifted = content.name, content.shifted
    if not shifted:
        return Row(name, job.source, sha256, job.outputs[name], *checksum)
    shift = [round(level, 4) + 0.0 for level in shifted.copy.shift]  # the sum turns -0.0 into 0.0
    route = shifted.copy.route
    return Row(name, job.source, sha256, job.outputs[name], *checksum, shifted.alpha, shift, route)
