"""What a worker does with one source of `augment`: look at its files, or write them."""

from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from ..dataset import labels
from ..dataset.source import Source
from ..images.copier import Wanted, make_copies
from ..images.opening import EncodedImage
from ..images.picture import Copy
from ..options import AugmentOptions
from ..output import rows
from ..output.folder import Entry, OutputFolder
from ..pca.draws import Triple
from ..pca.shift import Basis
from ..plan import Job, Kind, Observed, Verdict, reconcile
from ..workers.batches import stop_if_cancelled
from .statistics import stats_of_image


class Written(NamedTuple):
    rows: bytes  # for the manifest
    routes: list[str]
    repeats: int = 0
    losses: tuple[str, ...] = ()
    typical_shift: float = 0


class Tasks(NamedTuple):
    source: Source
    out: OutputFolder
    basis: Basis | None  # None for each image's own
    options: AugmentOptions

    def write(self, job: Job) -> Written:
        data = self.read(job)
        own = {"source": job.source, "sha256": sha256(data).hexdigest()}
        lines = []
        for name, content in self._carried(job, data):
            stop_if_cancelled()
            self.out.write(name, [content])
            lines.append(rows.line({"output": name, **own, "copy": job.outputs[name]}))
        if not job.shifted:
            return Written(b"".join(lines), [])

        image = self.source.as_image(data)
        basis = self.basis_for(image)
        routes, shifts = [], {(0.0, 0.0, 0.0)}
        for name, alpha, made in self.copies(job, image, basis):
            stop_if_cancelled()
            self.out.write(name, made.chunks)
            shift = [round(level, 4) + 0.0 for level in made.shift]
            drawn = {"copy": job.outputs[name], "alpha": alpha, "shift": shift, "route": made.route}
            lines.append(rows.line({"output": name, **own, **drawn}))
            routes.append(made.route)
            shifts.add(made.shift)
        repeats, typical = (
            len(routes) + 1 - len(shifts),
            basis.typical_shift(self.options.alpha_scale),
        )
        return Written(b"".join(lines), routes, repeats, made.losses, typical)

    def basis_for(self, image: EncodedImage) -> Basis:
        return self.basis or Basis(stats_of_image(image), self.options.method)

    def copies(
        self, job: Job, image: EncodedImage, basis: Basis
    ) -> Iterator[tuple[str, Triple, Copy]]:
        """Draw, shift and encode each of a photo's copies in turn."""
        options, shifted = self.options, job.shifted
        alphas = [job.alpha(copy, options) for copy in shifted.values()]
        format = options.format and options.format.upper()
        wanted = Wanted(format, options.quality, basis.grey)
        made = make_copies(image, map(basis.shift, alphas), wanted)
        return zip(shifted, alphas, made, strict=True)

    def inspect(self, item: tuple[Job, list[rows.Block]]) -> Verdict:
        """Labels are read even if they are new, so that a bad one can stop its photo in time."""
        job, blocks = item
        known = rows.replay(blocks)
        entries = {name: self.out.entry(name) for name in [*job.outputs, *known]}
        return reconcile(job, known, self._observe(job, known, entries), self.options)

    def _observe(self, job: Job, known: dict[str, rows.Row], entries: dict[str, Entry]) -> Observed:
        if job.kind in (Kind.INDEX, Kind.LINK):  # the parent refreshes these
            return Observed(None, entries)
        if not job.outputs:
            return Observed(None, entries, (), self.source.is_gone(job.source))
        if not (known or job.photo):
            return Observed(None, entries)

        data = self.read(job)
        contents = self._carried(job, data) if job.kind is Kind.TEXT else ()
        differing = {
            name
            for name, content in contents
            if entries[name] is Entry.FILE and not self.out.holds(name, [content])
        }
        if self.options.overwrite and job.kind is Kind.PHOTO:  # as a power cut leaves them
            differing = {name for name in known if self.out.holds(name, [])}
        return Observed(sha256(data).hexdigest(), entries, differing)

    def read(self, job: Job) -> bytes:
        if job.kind is Kind.PHOTO:
            return self.source.read_photo(job.source).data
        if job.kind is Kind.PICTURE:
            return self.source.read_picture(job.source)
        if job.photo:
            return self.source.read_label(job.source)
        return self.source.read_index(job.source)

    @staticmethod
    def _carried(job: Job, data: bytes) -> Iterator[tuple[str, bytes]]:
        """The files that are not shifted: originals, masks and labels."""
        template = None
        if job.kind is Kind.TEXT and any(job.outputs.values()):
            template = labels.label_template(job.source, data, job.photo)
        for name, copy in job.outputs.items():
            if copy and template:
                yield name, template(job.photo_names[copy])
            elif not copy or job.kind is Kind.PICTURE:
                yield name, data
