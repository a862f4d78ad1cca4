"""The files that one source gives: how each is made, and how it differs from its row."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property, partial
from hashlib import sha256

from ...dataset.rewrite import labels
from ...dataset.tree.paths import is_a_picture
from ...files import Chunks
from ...images.opening import EncodedImage
from ...output.decision import Planned, is_a_list
from ...output.folder import NewFile, OutputFolder
from ...output.rows import Checksum, Row
from .plan import Job, Kind
from .recipe import Recipe
from .report import Report

_GROUP_BYTES = 500_000


class SourceFiles(ABC):
    def __init__(self, out: OutputFolder, recipe: Recipe, job: Job) -> None:
        self.out, self.source, self.recipe, self.job = out, out.source, recipe, job
        self.checksums: dict[str, Checksum] = {}  # of the files that have been made

    @cached_property
    def sha256(self) -> str:
        return sha256(self.data).hexdigest()

    @cached_property
    def data(self) -> bytes:
        return self.source.read_index(self.job.source)

    @cached_property
    def mode(self) -> int:
        return self.source.mode(self.job.source)

    @abstractmethod
    def make(self, report: Report) -> Iterator[list[NewFile]]:
        """All the job's files, in groups that are whole and wait for their names."""

    @abstractmethod
    def chunks(self, name: str) -> Chunks: ...

    def checksum(self, name: str) -> Checksum:
        if name not in self.checksums:
            self.checksums[name] = Checksum.of(self.chunks(name))
        return self.checksums[name]

    def row(self, name: str, checksum: Checksum, *more: object) -> Row:
        self.checksums[name] = size, crc32 = checksum
        copy = self.job.outputs[name]
        return Row(name, self.job.source, self.sha256, copy, size, f"{crc32:08x}", *more)  # type: ignore[arg-type]

    def remade(self, row: Row) -> Checksum | None:
        """What its source gives today, if that is still the same."""
        if row.output in self.job.outputs and row.sha256 == self.sha256:
            return self.checksum(row.output)
        return None

    def planned(self, name: str, row: Row | None) -> Planned:
        content, chunks = partial(self.checksum, name), partial(self.chunks, name)
        change = self.change(row) if row else ""
        may_refresh = bool(row and change and self.may_refresh(row))
        may_be_cut = self.job.kind not in (Kind.TEXT, Kind.INDEX)
        may_be_emptied = bool(self.job.photo) and is_a_list(name)
        return Planned(content, chunks, change, may_refresh, may_be_cut, may_be_emptied)

    def change(self, row: Row) -> str:
        """Why the row is not what this run would write under its name."""
        job = self.job
        if row.sha256 != self.sha256:
            return "has changed"
        if self.has_another_role(row):
            return "had a photo that is now a mask, or the reverse"
        if row.outdated:
            return "was copied with other settings"
        if row.alpha:
            alpha = self.recipe.alpha(job.draw_key, job.outputs[row.output])
            if not math.isclose(row.alpha[0], alpha[0]):
                return "now shares its draw with other photos than before"
        if job.kind is Kind.TEXT and row.content != self.checksum(row.output):
            return "names other files"
        return ""

    def has_another_role(self, row: Row) -> bool:
        return row.is_shifted != (self.job.kind is Kind.PHOTO and self.job.outputs[row.output] > 0)

    def may_refresh(self, row: Row) -> bool:
        """A label follows its source unasked, and so does a file whose writing was interrupted."""
        return self.job.kind is Kind.TEXT or row.sha256 is None


class LooseFiles(SourceFiles):
    """Of a photo, a mask or a label."""

    @cached_property
    def data(self) -> bytes:
        job = self.job
        if job.kind is Kind.PHOTO:
            return self._image.data
        if is_a_picture(job.source):
            return self.source.read_picture(job.source)
        return self.source.read_label(job.source) if job.photo else super().data

    @cached_property
    def _image(self) -> EncodedImage:
        return self.source.read_photo(self.job.source)

    @cached_property
    def _template(self) -> labels.Template:
        return labels.label_template(self.job.source, self.data)

    def make(self, report: Report) -> Iterator[list[NewFile]]:
        """Small files are made faster together: a write in between would cool the CPU's caches."""
        group, size = [], 0
        for file in self._files(self.job, report):
            group.append(file)
            size += file.row.size or 0
            if size > _GROUP_BYTES:
                yield group
                group, size = [], 0
        yield group

    def chunks(self, name: str) -> Chunks:
        copy = self.job.outputs[name]
        if copy and self.job.kind is Kind.PHOTO:
            alpha = self.recipe.alpha(self.job.draw_key, copy)
            [made] = self.recipe.copies(name, self._image, [alpha], Report())
            return made.chunks
        if copy and self.job.kind is Kind.TEXT:
            return [self._template(self.job.names_in(copy))]
        return [self.data]

    def _files(self, job: Job, report: Report) -> Iterator[NewFile]:
        shifted = job.shifted
        for name in job.outputs:
            if name not in shifted:
                chunks = list(self.chunks(name))
                yield NewFile(self.row(name, Checksum.of(chunks)), chunks)
        if shifted:
            alphas = [self.recipe.alpha(job.draw_key, copy) for copy in shifted.values()]
            copies = self.recipe.copies(job.source, self._image, alphas, report)
            for name, alpha, copy in zip(shifted, alphas, copies, strict=True):
                shift = [round(level, 4) + 0.0 for level in copy.shift]  # the sum turns -0.0 to 0.0
                row = self.row(name, Checksum.of(copy.chunks), alpha, shift, copy.route)
                yield NewFile(row, copy.chunks)
