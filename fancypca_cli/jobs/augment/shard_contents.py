"""The bytes of a shard's copies, piece by piece. Nothing here touches OUT."""

from collections.abc import Iterator

from ...dataset.layout.fields import SortedSamples, member_name
from ...dataset.tree.source import Source
from ...errors import BadFile, Failure, cause_of
from ...options import FORMAT_SUFFIXES
from ...output.rows import SHARD_ROUTE, Checksum, Row
from ...shards.base import Sample, SampleCopy, Shard
from ...workers.batches import report_progress
from .contents import Recipe, Shifted
from .plan import Job
from .tally import Tally

Piece = tuple[str, list[bytes]]  # a name in OUT, and the next bytes of that file


class ShardPass:
    """One read of a shard: for its shifted copies, or else for the one that keeps its bytes."""

    def __init__(self, source: Source, recipe: Recipe, job: Job) -> None:
        self._source, self._recipe, self._job = source, recipe, job
        self._copies = list(job.shifted.values())
        self._sha256 = ""
        self._photo_fields: list[str] = []
        self._mask_fields: list[str] = []
        self.tally = Tally()
        self.fraction_read = 0.0

    def pieces(self) -> Iterator[Piece]:
        with self._source.open_shard(self._job.source) as shard:
            if self._copies:
                yield from self._shifted(shard)
            else:
                yield from self._unchanged(shard)

    def row(self, name: str, checksum: Checksum) -> Row:
        """For after the last piece."""
        row = Row(name, self._job.source, self._sha256, self._job.outputs[name], *checksum)
        if not self._copies:
            return row
        return row._replace(
            route=SHARD_ROUTE,
            photos=self.tally.photos,
            photo_fields=self._photo_fields,
            mask_fields=self._mask_fields,
            left_out=len(self.tally.failures) or None,
        )

    def _unchanged(self, shard: Shard) -> Iterator[Piece]:
        [name] = self._job.outputs
        shard.check_is_whole()
        with self._source.open_hashed(self._job.source) as file:
            for piece in file.pieces():
                report_progress(file.fraction_read)
                yield name, [piece]
            self._sha256 = file.sha256()

    def _shifted(self, shard: Shard) -> Iterator[Piece]:
        job, suffix = self._job, FORMAT_SUFFIXES.get(self._recipe.options.format or "")
        assert job.fields
        writers = {name: shard.writer(copy, suffix) for name, copy in job.shifted.items()}
        samples = SortedSamples(self._source, job.source, shard, job.fields)
        for batch in samples.batches():
            self.fraction_read, copies_by_sample = shard.fraction_read, []
            for sample, places in batch:
                report_progress(self.fraction_read)
                if copies := self._copies_of(sample, places):
                    copies_by_sample.append(copies)
            for position, (name, writer) in enumerate(writers.items()):
                yield name, writer.add([copies[position] for copies in copies_by_sample])

        if self.tally.failures and not self.tally.photos:
            path, cause = self.tally.failures[0]
            raise BadFile(f"all its photos failed, the first being {path}: {cause}")
        for name, writer in writers.items():
            yield name, writer.finish()
        self._sha256 = shard.file.sha256()
        self._photo_fields = sorted(samples.photo_fields)
        self._mask_fields = sorted(samples.mask_fields)

    def _copies_of(self, sample: Sample, places: list[int]) -> list[SampleCopy]:
        """One for each copy of the shard; or none, if any photo of the sample fails."""
        if sample.fault:
            self._leave_out(sample, *sample.fault)
            return []
        key = f"{self._job.source}/{sample.key}"  # a sample's photos share a draw
        made: dict[int, list[Shifted]] = {}
        images = {place: self._source.as_image(sample.pictures[place].data) for place in places}
        for place, image in images.items():
            try:
                made[place] = list(self._recipe.shifted(image, key, self._copies))
            except (BadFile, MemoryError) as error:
                self._leave_out(sample, sample.pictures[place].field, cause_of(error))
                return []

        for place, image in images.items():
            name = member_name(self._job.source, sample, sample.pictures[place].field)
            self.tally.add_photo(name, made[place], image.suspicion)
        return [
            SampleCopy(sample, {place: made[place][position].copy.chunks for place in places})
            for position in range(len(self._copies))
        ]

    def _leave_out(self, sample: Sample, field: str, cause: str) -> None:
        self.tally.failures.append(Failure(member_name(self._job.source, sample, field), cause))
