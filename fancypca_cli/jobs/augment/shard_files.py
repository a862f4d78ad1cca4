"""The copies of a shard. It may be larger than memory, so all its bytes come as a stream."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import batched

from ...dataset.layout.fields import SortedRecords, member_name
from ...errors import BadFile, Failure, cause_of
from ...files import Chunks
from ...options import FORMAT_SUFFIXES
from ...output.folder import NewFile
from ...output.rows import SHARD_ROUTE, Checksum, Row
from ...shards import is_a_tar
from ...shards.base import Record, RecordCopy, Shard
from ...workers.batches import report_progress
from .plan import Job
from .report import Report
from .source_files import SourceFiles

Piece = tuple[str, list[bytes]]  # a name in OUT, and the next bytes of that file

_COPIES_A_PASS = 32  # each holds a file open, and a batch of samples in memory
_LACKS_SAMPLES = "lacks samples"
_MAY_BE_A_CLASS = (
    "the tars hold no labels. If each is a class, as in ImageNet, a loader takes each copy for "
    "another class; then unpack them into class folders, and give those as SOURCE"
)


class ShardFiles(SourceFiles):
    @cached_property
    def sha256(self) -> str:
        with self.source.open_hashed(self.job.source) as file:
            for _ in file.pieces():
                report_progress(file.fraction_read)
            return file.sha256()

    def make(self, report: Report) -> Iterator[list[NewFile]]:
        """One pass over a shard makes all its copies, unless they are very many."""
        passes = list(batched(self.job.shifted.values(), _COPIES_A_PASS, strict=False))
        if 0 in self.job.outputs.values():
            passes.append((0,))
        for numbers in passes:
            making = ShardPass(self, self.job.only(numbers))
            with ExitStack() as stack:
                drafts = {
                    name: stack.enter_context(self.out.draft(name, self.job.source, self.mode))
                    for name in making.job.outputs
                }
                for name, chunks in making.pieces():
                    drafts[name].write(chunks)
                yield [NewFile(making.row(n, draft.checksum), draft) for n, draft in drafts.items()]
            report.add(making.report)

    def chunks(self, name: str) -> Chunks:
        job = self.job._replace(outputs={name: self.job.outputs[name]})
        for _, chunks in ShardPass(self, job).pieces():
            yield from chunks

    def change(self, row: Row) -> str:
        """Bad samples are tried again, as a failed photo is."""
        is_to_try_again = row.left_out and not self.recipe.options.skip_bad
        return super().change(row) or (_LACKS_SAMPLES if is_to_try_again else "")

    def may_refresh(self, row: Row) -> bool:
        return super().may_refresh(row) or self.change(row) == _LACKS_SAMPLES

    def has_another_role(self, row: Row) -> bool:
        fields = self.job.fields
        if not fields:
            return False
        were_masks = {name.lower() for name in row.mask_fields or ()}
        were_photos = {name.lower() for name in row.photo_fields or ()}
        return not were_masks <= fields.masks or not were_photos.isdisjoint(fields.masks)


class ShardPass:
    """One read of a shard: for its shifted copies, or else for the one that keeps its bytes."""

    def __init__(self, files: SourceFiles, job: Job) -> None:
        self._files, self._source, self._recipe, self.job = files, files.source, files.recipe, job
        self._copies = list(job.shifted.values())
        self._photo_fields: list[str] = []
        self._mask_fields: list[str] = []
        self.report = Report()
        self.fraction_read = 0.0

    def pieces(self) -> Iterator[Piece]:
        with self._source.open_shard(self.job.source) as shard:
            if self._copies:
                yield from self._shifted(shard)
            else:
                yield from self._unchanged(shard)

    def row(self, name: str, checksum: Checksum) -> Row:
        """For after the last piece."""
        row = self._files.row(name, checksum)
        if not self._copies:
            return row
        return row._replace(
            route=SHARD_ROUTE,
            photos=self.report.photos,
            photo_fields=self._photo_fields,
            mask_fields=self._mask_fields,
            left_out=len(self.report.failures) or None,
        )

    def _unchanged(self, shard: Shard) -> Iterator[Piece]:
        [name] = self.job.outputs
        shard.check_is_whole()
        with self._source.open_hashed(self.job.source) as file:
            for piece in file.pieces():
                report_progress(file.fraction_read)
                yield name, [piece]
            self._files.sha256 = file.sha256()

    def _shifted(self, shard: Shard) -> Iterator[Piece]:
        job, suffix = self.job, FORMAT_SUFFIXES.get(self._recipe.options.format or "")
        assert job.fields
        writers = {name: shard.writer(copy, suffix) for name, copy in job.shifted.items()}
        samples = SortedRecords(self._source, job.source, shard, job.fields)
        has_labels = not is_a_tar(job.source)
        for batch in samples.batches():
            self.fraction_read, copies_by_sample = shard.fraction_read, []
            for sample, places in batch:
                report_progress(self.fraction_read)
                has_labels = has_labels or sample.has_labels
                if copies := self._copies_of(sample, places):
                    copies_by_sample.append(copies)
            for position, (name, writer) in enumerate(writers.items()):
                yield name, writer.add([copies[position] for copies in copies_by_sample])

        if self.report.failures and not self.report.photos:
            path, cause = self.report.failures[0]
            raise BadFile(f"all its photos failed, the first being {path}: {cause}")
        for name, writer in writers.items():
            yield name, writer.finish()
            if writer.warning:
                self.report.warnings.append(f"{job.source}: {writer.warning}")
        if not has_labels:
            self.report.warnings.append(_MAY_BE_A_CLASS)
        self._files.sha256 = shard.file.sha256()
        self._photo_fields = sorted(samples.photo_fields)
        self._mask_fields = sorted(samples.mask_fields)

    def _copies_of(self, sample: Record, places: list[int]) -> list[RecordCopy]:
        """One for each copy of the shard; or none, if any photo of the sample fails."""
        shard = self.job.source
        if sample.fault:
            field, cause = sample.fault
            self.report.failures.append(Failure(member_name(shard, sample, field), cause))
            return []
        alphas = [self._recipe.alpha(f"{shard}/{sample.key}", copy) for copy in self._copies]
        report = Report() if places[1:] else self.report  # the photos count together or not at all
        made = {}
        for place in places:
            field, data = sample.pictures[place]
            name, image = member_name(shard, sample, field), self._source.as_image(data)
            try:
                made[place] = list(self._recipe.copies(name, image, alphas, report))
            except (BadFile, MemoryError) as error:
                self.report.failures.append(Failure(name, cause_of(error)))
                return []
        if report is not self.report:
            self.report.add(report)
        return [
            RecordCopy(sample, {place: made[place][position].chunks for place in places})
            for position in range(len(self._copies))
        ]
