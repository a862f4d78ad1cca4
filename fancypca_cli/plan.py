"""What OUT should hold, and how that differs from what it does. Nothing here touches the disk."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from enum import Enum
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from .dataset.paths import folder_of, name_of, shared_depth, stem_of, suffix_of
from .dataset.roles import Dataset
from .dataset.selection import in_shard
from .dataset.words import TRAIN, split_of_path
from .errors import FancyPCAError
from .options import FORMAT_SUFFIXES, AugmentOptions
from .output.folder import Entry
from .output.rows import Row
from .pca.draws import digest


class Kind(Enum):
    PHOTO = "photo"  # shifted
    PICTURE = "picture"  # a mask or a held-out photo: its bytes as they are
    TEXT = "text"  # a label, a list of classes or a README
    INDEX = "index"
    LINK = "link"
    UNSELECTED = "unselected"  # recorded earlier, and left out of this run
    UNLISTED = "unlisted"  # recorded earlier, and not found: deleted, or out of reach
    DROPPED = "dropped"  # recorded earlier, and now of no use, such as a label with no photo


class Job(NamedTuple):
    """One source, and its files in OUT by copy number. Number 0 keeps the source's name."""

    source: str
    kind: Kind
    outputs: dict[int, str]
    photo: str = ""  # for a label or a mask: its photo, and that photo's files
    photo_outputs: dict[int, str] = {}  # noqa: RUF012

    @property
    def shifted(self) -> list[int]:
        """The numbers of the files that get a shift; the others are carried."""
        return [copy for copy in self.outputs if copy] if self.kind is Kind.PHOTO else []

    def only(self, copies: Container[int]) -> "Job":
        return self._replace(outputs={n: name for n, name in self.outputs.items() if n in copies})


class Verdict(NamedTuple):
    """How a job's files in OUT differ from the plan."""

    to_write: tuple[int, ...]
    has_stale: bool
    has_vanished: bool  # recorded files that are no longer there
    needs_overwrite: str | None  # the reason
    foreign: list[str]  # names that are taken by files which this source has no record of


class Plan:
    """Jobs are made on demand, since a million names would not fit in memory."""

    def __init__(self, dataset: Dataset, options: AugmentOptions) -> None:
        self.dataset, self.options = dataset, options
        self._balanced = _balance(dataset.photos, options) if options.balance else {}
        self._suffix = FORMAT_SUFFIXES.get(options.format or "")
        self.photos = [photo for photo in dataset.photos if in_shard(photo, options.shard)]
        carried = [*dataset.held_out, *dataset.unpaired_masks]
        self.carried = [picture for picture in carried if in_shard(picture, options.shard)]
        labels = dataset.labels.items()
        self.labels = [label for label, photos in labels if in_shard(photos[0], options.shard)]
        self.documents = [] if options.shard else dataset.documents
        self.indexes = [] if options.shard else dataset.indexes
        links = {} if options.shard else dataset.listing.links
        self.links = {link: to for link, to in links.items() if link not in dataset.unselected}

    def sources(self) -> list[str]:
        indexes = [index.path for index in self.indexes]
        return [*self.photos, *self.carried, *self.labels, *self.documents, *indexes, *self.links]

    def jobs(self) -> Iterator[Job]:
        yield from self.picture_jobs()
        yield from self.label_jobs()
        yield from (Job(index.path, Kind.INDEX, {0: index.path}) for index in self.indexes)
        yield from (Job(link, Kind.LINK, {0: link}) for link in self.links)

    def picture_jobs(self) -> Iterator[Job]:
        yield from (Job(photo, Kind.PHOTO, self._outputs(photo)) for photo in self.photos)
        yield from (Job(picture, Kind.PICTURE, {0: picture}) for picture in self.carried)

    def label_jobs(self, failed: Container[str] = ()) -> Iterator[Job]:
        for label in self.labels:
            photos = [photo for photo in self.dataset.labels[label] if photo not in failed]
            if photos:
                names = {n: name for p in photos[::-1] for n, name in self._outputs(p).items()}
                start, end = self._split(label, photos[0])
                outputs = {n: f"{start}_pca{n}{end}" if n else label for n in sorted(names)}
                if self._suffix and end.lower().startswith(suffix_of(photos[0]) + "."):
                    # `a.jpg.txt` repeats its photo's suffix, which --format changes.
                    outputs |= {n: names[n] + suffix_of(label) for n in names if n}
                kind = Kind.PICTURE if label in self.dataset.masks else Kind.TEXT
                yield Job(label, kind, outputs, photos[0], names)
        yield from (Job(document, Kind.TEXT, {0: document}) for document in self.documents)

    def leftover_jobs(self, recorded: list[str]) -> list[Job]:
        """Jobs without outputs, for the recorded sources that have no part in this run."""
        if not recorded or self.options.shard:
            return []
        dataset, planned = self.dataset, set(self.sources())
        kinds = dict.fromkeys(dataset.others, Kind.DROPPED)
        kinds |= dict.fromkeys(dataset.unselected, Kind.UNSELECTED)
        return [Job(s, kinds.get(s, Kind.UNLISTED), {}) for s in recorded if s not in planned]

    def _outputs(self, photo: str) -> dict[int, str]:
        if photo in self.dataset.held_out:
            return {0: photo}
        start, end = self._split(photo, photo)
        if self._suffix:
            end = end[: len(end) - len(suffix_of(photo))] + self._suffix
        first = 0 if self.options.keep_originals else 1
        last = self._balanced.get(photo, self.options.copies)
        return {n: f"{start}_pca{n}{end}" if n else photo for n in range(first, last + 1)}

    def _split(self, path: str, photo: str) -> tuple[str, str]:
        """A copy's number goes after the stem that a photo shares with its labels."""
        name, stem = name_of(path), self.dataset.short_stems.get(photo) or stem_of(photo)
        cut = len(path) - len(name) + len(stem if name.startswith(stem) else stem_of(name))
        return path[:cut], path[cut:]


def _balance(photos: list[str], options: AugmentOptions) -> dict[str, int]:
    """Return copies per photo. Classes are the folders just below the one that holds them all."""
    # Beside a training folder there may be unlabelled photos, which are no class.
    in_training = (p for p in photos if split_of_path(folder_of(folder_of(p))) == TRAIN)
    photos = list(in_training) or photos
    depth = shared_depth(*{tuple(photo.split("/")[:-1]) for photo in photos})
    classes = defaultdict(list)
    for photo in photos:
        if folders := photo.split("/")[depth:-1]:
            classes[folders[0]].append(photo)
    if len(classes) < 2:
        raise FancyPCAError("--balance needs two or more class folders in SOURCE")

    originals = int(options.keep_originals)
    images = max(map(len, classes.values())) * (options.copies + originals)
    copies: dict[str, int] = {}
    for members in classes.values():
        each, extra = divmod(images, len(members))
        members.sort(key=lambda photo: digest("balance", photo))
        copies |= {photo: each - originals + (rank < extra) for rank, photo in enumerate(members)}
    return copies


def folded(name: str) -> str:
    """A name as a disk that ignores case sees it."""
    return normalize("NFC", name).lower()


def check_names(plan: Plan, disk_ignores_case: Callable[[], bool]) -> None:
    """Refuse two sources with one output name. Hashes find the suspects in little memory."""
    if plan.options.shard:  # the two may fall to different shards
        plan = Plan(plan.dataset, replace(plan.options, shard=None))
    hashes = np.fromiter(
        (hash(folded(n)) for j in plan.jobs() for n in j.outputs.values()), np.int64
    )
    hashes.sort()
    if not (suspects := set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())):
        return
    key = folded if disk_ignores_case() else str
    owners: dict[str, str] = {}
    for job in plan.jobs():
        for name in job.outputs.values():
            if hash(folded(name)) in suspects:
                owner = owners.setdefault(key(name), job.source)
                if owner != job.source:
                    raise FancyPCAError(
                        f"{owner} and {job.source} would both be written as {name}; "
                        "rename one, or --exclude it"
                    )


class Observed(NamedTuple):
    """What a job's source and its files in OUT are like now."""

    sha256: str | None  # None if it was not needed
    entries: dict[str, Entry]  # for every planned or recorded name
    differing: Container[str] = ()  # files whose bytes are not what they should be
    source_is_gone: bool = False


def reconcile(job: Job, known: dict[str, Row], now: Observed) -> Verdict:
    ours = Entry.LINK if job.kind is Kind.LINK else Entry.FILE
    to_write, foreign, reason = [], [], None
    for copy, name in job.outputs.items():
        row, entry = known.get(name), now.entries[name]
        if entry is not Entry.NOTHING and (row is None or entry is not ours):
            foreign.append(name)
        elif row and entry is ours and "sha256" in row:  # else it is missing, or was in flight
            if not (why := _difference(job, copy, row, now)):
                continue
            if job.kind in (Kind.PHOTO, Kind.PICTURE):
                reason = f"{job.source} {why}, so {name} would be replaced"
        to_write.append(copy)

    present = {name: row for name, row in known.items() if now.entries[name] is not Entry.NOTHING}
    if stale := stale_names(job, present, now.source_is_gone):
        is_fewer = job.outputs and known.keys() >= set(job.outputs.values())
        why = (
            "gets fewer copies than before" if is_fewer else "has another role or name than before"
        )
        why = "no longer exists" if now.source_is_gone else why
        reason = f"{job.source} {why}, so {stale[-1]} would be removed"
    return Verdict(tuple(to_write), bool(stale), len(present) < len(known), reason, foreign)


def _difference(job: Job, copy: int, row: Row, now: Observed) -> str | None:
    if row["sha256"] != now.sha256 or row["output"] in now.differing:
        return "has changed"
    if ("alpha" in row) != (job.kind is Kind.PHOTO and copy > 0):
        return "was a photo and is now a mask, or the reverse"
    return "was copied with other settings" if row.get("outdated") else None


def stale_names(job: Job, known: dict[str, Row], source_is_gone: bool = True) -> list[str]:
    """A source that is merely left out or out of reach keeps its copies."""
    if job.kind is Kind.UNSELECTED or (job.kind is Kind.UNLISTED and not source_is_gone):
        return []
    planned = set(job.outputs.values())
    return [name for name in known if name not in planned]
