"""One source's files in OUT, and whose they are.

A file is the tool's only while it holds the tool's bytes: those that its row records, those that
this run would write, the start of such a picture or shard, or none at all.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from hashlib import sha256

from ...dataset.layout.fields import Photo, photos_in
from ...dataset.rewrite.labels import keeps_its_bytes
from ...dataset.tree.paths import name_of, suffix_of
from ...dataset.tree.source import Source
from ...errors import BadFile, FancyPCAError
from ...files import Chunks
from ...images.formats import SUFFIXES, check_is_whole, open_image
from ...images.opening import EncodedImage
from ...output import rows
from ...output.folder import Entry, OutputFolder
from ...output.rows import Block, Checksum, Row
from ...shards import shard_suffix
from ...workers.batches import report_progress
from .contents import Recipe
from .plan import Job, Kind
from .shard_contents import ShardPass

_COPY_NUMBER = re.compile(r"^(.*_pca)(\d{1,9})", re.DOTALL)


class SourceFiles:
    def __init__(
        self, source: Source, out: OutputFolder, recipe: Recipe, job: Job, blocks: list[Block]
    ) -> None:
        self.source, self.out, self.recipe, self.job = source, out, recipe, job
        self.known = rows.replay(blocks)
        self._blocks = blocks

    @cached_property
    def encoded(self) -> EncodedImage:
        job, source = self.job, self.source
        if job.kind is Kind.PHOTO:
            return source.read_photo(job.source)
        if self._is_a_picture:
            return source.as_image(source.read_picture(job.source))
        if job.photo:
            return source.as_image(source.read_label(job.source))
        return source.as_image(source.read_index(job.source))

    @cached_property
    def sha256(self) -> str:
        return sha256(self.encoded.data).hexdigest()

    @property
    def _is_a_picture(self) -> bool:
        return self.job.kind is Kind.PHOTO or suffix_of(self.job.source) in SUFFIXES

    @property
    def _may_be_cut(self) -> bool:
        """A shorter text is an edit, but nobody shortens a picture on purpose."""
        return self._is_a_picture

    def planned(self, name: str) -> Chunks:
        job = self.job._replace(outputs={name: self.job.outputs[name]})
        return self._chunks_of(job, self.recipe)

    def _chunks_of(self, job: Job, recipe: Recipe) -> Chunks:
        [content] = recipe.contents(job, self.encoded)
        return content.chunks

    def difference(self, row: Row) -> str | None:
        """Why a finished row is not what this run would write under its name."""
        if row.sha256 != self.sha256:
            return "has changed"
        if self._has_another_role(row):
            return "had a photo that is now a mask, or the reverse"
        if row.outdated:
            return "was copied with other settings"
        if row.alpha:
            alpha = self.recipe.alpha(self.job.draw_key, self.job.outputs[row.output])
            if not math.isclose(row.alpha[0], alpha[0]):
                return "now shares its draw with other photos than before"
        return None

    def _has_another_role(self, row: Row) -> bool:
        return row.is_shifted != (self.job.kind is Kind.PHOTO and self.job.outputs[row.output] > 0)

    def is_from_version_1(self, name: str, size: int) -> bool:
        """Is it a copy that lacks nothing but its checksum?"""
        row = self.known.get(name)
        if row is None or row.checksum:
            return False
        return row.is_shifted and size > 0 and not self.difference(row)

    def is_unchanged(self, name: str, planned: Checksum) -> bool:
        """Are the planned bytes those that were written before? Then an edit of them can stay."""
        row = self.known.get(name)
        if row is None or not row.is_finished:
            return False
        if row.checksum:
            return row.checksum == planned
        return not row.is_shifted and self.difference(row) is None

    def put(
        self, name: str, checksum: Checksum, add: Callable[[], bool], replace: Callable[[], None]
    ) -> bool:
        """Return whether it was written. A file may have appeared or changed since the survey."""
        if name not in self.known and add():
            return True
        kind, size = self.out.status(name)
        if kind is Entry.NOTHING and add():
            return True
        if kind is Entry.FILE:
            if size == checksum.size and self.out.checksum(name) == checksum:
                return False
            if self.is_ours(name):
                replace()
                return True
            if self.is_unchanged(name, checksum):
                return False
        raise self.out.in_the_way([name])

    def may_remove(self, name: str) -> bool:
        kind, row = self.out.entry(name), self.known.get(name)
        if kind is Entry.LINK:
            return row is not None and row.link is not None and self.out.links_to(name, row.link)
        if kind is Entry.FILE:
            return self.is_ours(name)
        return kind is Entry.NOTHING

    def is_ours(self, name: str) -> bool:
        """For a name under which a regular file lies."""
        row, found = self.known.get(name), self.out.checksum(name)
        if row is None and self.out.is_source(name, self.job.source):
            return False
        if not found.size or (row and row.checksum == found):
            return True
        if row and row.is_finished and not row.checksum and self._is_ours_from_version_1(row):
            return True
        with suppress(BadFile):
            for chunks in self._what_may_have_been_written(name):
                if self.out.holds(name, chunks, or_their_start=self._may_be_cut):
                    return True
        if row and row.is_shifted and found.size < (row.size or 0) and not self._can_remake(row):
            self.check_is_whole(name)
        return False

    def _can_remake(self, row: Row) -> bool:
        """An earlier release may have written other bytes, so that their start is not known."""
        with suppress(BadFile):
            remade = self._what_may_have_been_written(row.output)
            return any(Checksum.of(chunks) == row.checksum for chunks in remade)
        return False

    def check_is_whole(self, name: str) -> None:
        try:
            if shard_suffix(name):
                with self._out_as_source.open_shard(name) as shard:
                    shard.check_is_whole(strictly=True)
            else:
                check_is_whole(self._out_as_source.read_photo(name))
        except BadFile as error:
            raise BadFile(
                f"its copy {name} is cut short or damaged; delete that to have it made again"
            ) from error

    @property
    def _out_as_source(self) -> Source:
        return self.source._replace(root=self.out.path)

    def turned_grey_to_colour(self, name: str) -> bool:
        """Releases before 0.3.0 did that. WebP has no other way to store grey."""
        if self.recipe.options.format == "webp":
            return False
        fields = self.job.fields and self.job.fields._replace(is_plain=True)  # --format renames
        with suppress(BadFile):
            return self._has_grey and not _any_grey(photos_in(self._out_as_source, name, fields))
        return False

    @cached_property
    def _has_grey(self) -> bool:
        return _any_grey(photos_in(self.source, self.job.source, self.job.fields, report_progress))

    def _is_ours_from_version_1(self, row: Row) -> bool:
        """It has no checksum, so it is taken as it stands unless an edit can be shown."""
        if row.is_shifted or self.job.kind is Kind.INDEX:
            return True
        if self._is_a_picture or keeps_its_bytes(row.source) or not row.copy:
            return self.out.sha256(row.output) == row.sha256
        return not self.job.photo or row.sha256 != self.sha256

    def _what_may_have_been_written(self, name: str) -> Iterator[Chunks]:
        """Making a file again gives the same bytes, so a cut one is known without a checksum."""
        if name in self.job.outputs:
            yield self.planned(name)
        yield [self.encoded.data]
        number = _COPY_NUMBER.match(name_of(name))
        if not number:
            return
        copy = int(number[2])
        job = self.job._replace(outputs={name: copy})
        if self._is_a_picture:
            as_a_photo = job._replace(kind=Kind.PHOTO)
            if name not in self.job.shifted:
                yield self._chunks_of(as_a_photo, self.recipe)
            for recipe in self._earlier_recipes():
                yield self._chunks_of(as_a_photo, recipe)
        elif job.photo:
            some_copy = job.photo_names[max(job.photo_names)]
            photo_name = _COPY_NUMBER.sub(rf"\g<1>{copy}", some_copy)
            yield self._chunks_of(job._replace(photo_names={copy: photo_name}), self.recipe)

    def _earlier_recipes(self) -> Iterator[Recipe]:
        seen = []
        for _, settings in reversed(self._blocks):
            if settings is not None and settings not in seen:
                seen.append(settings)
                with suppress(FancyPCAError, KeyError, TypeError, ValueError):  # they were edited
                    yield self.recipe.with_settings(settings)


def _any_grey(photos: Iterable[Photo]) -> bool:
    for _, image, _ in photos:
        with suppress(BadFile), image.decoding():
            file = open_image(image)
            frames = file.stored_frames()  # which show a palette of greys
            if file.is_grey or (file.declared().bands < 3 and all(f.has_no_colour for f in frames)):
                return True
    return False


class ShardFiles(SourceFiles):
    """A shard may be larger than memory, so all its bytes come as a stream."""

    @cached_property
    def sha256(self) -> str:
        with self.source.open_hashed(self.job.source) as file:
            for _ in file.pieces():
                report_progress(file.fraction_read)
            return file.sha256()

    @property
    def _may_be_cut(self) -> bool:
        return True

    def _chunks_of(self, job: Job, recipe: Recipe) -> Chunks:
        for _, chunks in ShardPass(self.source, recipe, job).pieces():
            yield from chunks

    def _has_another_role(self, row: Row) -> bool:
        fields = self.job.fields
        if not fields:
            return False
        were_masks = {name.lower() for name in row.mask_fields or ()}
        were_photos = {name.lower() for name in row.photo_fields or ()}
        return not were_masks <= fields.masks or not were_photos.isdisjoint(fields.masks)

    def _what_may_have_been_written(self, name: str) -> Iterator[Chunks]:
        if name in self.job.outputs:
            yield self.planned(name)
