"""What a worker does with one source: look at its files in OUT, write them, or remove them."""

from typing import NamedTuple

from ...dataset.tree.source import Source
from ...output.folder import OutputFolder
from ...output.rows import Block
from ...workers.batches import stop_if_cancelled
from .contents import Recipe
from .findings import Findings, inspect
from .ownership import ShardFiles, SourceFiles
from .plan import Job, Kind
from .writing import Written, write_files, write_shards

Item = tuple[Job, list[Block]]  # a job, and what is recorded of its source


class Removal(NamedTuple):
    job: Job
    blocks: list[Block]
    names: list[str]


class Removed(NamedTuple):
    files: int
    edited: list[str]  # and so left alone


class Tasks(NamedTuple):
    source: Source
    out: OutputFolder
    recipe: Recipe
    may_adopt: bool  # files that have no row, since the record may have lost some

    def _files(self, job: Job, blocks: list[Block]) -> SourceFiles:
        kind = ShardFiles if job.kind is Kind.SHARD else SourceFiles
        return kind(self.source, self.out, self.recipe, job, blocks)

    def inspect(self, item: Item) -> Findings:
        return inspect(self._files(*item), self.may_adopt)

    def write(self, item: Item) -> Written:
        files = self._files(*item)
        if files.job.kind is Kind.SHARD:
            return write_shards(files)
        return write_files(files)

    def remove(self, removal: Removal) -> Removed:
        job, blocks, names = removal
        files, removed, edited = self._files(job, blocks), 0, []
        for name in names:
            stop_if_cancelled()
            if files.may_remove(name):
                removed += self.out.remove(name)
            else:
                edited.append(name)
        return Removed(removed, edited)
