"""From class folders or from pairs, make the small labelled arrays that the trials share."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...dataset.dataset import Dataset
from ...dataset.doubts import stop_for
from ...dataset.find import find_dataset
from ...dataset.layout.validation import choose_fraction, classes_of, is_in_fraction
from ...dataset.overview import check_has_photos
from ...dataset.tree.source import Source
from ...dataset.tree.splits import NO_SPLIT
from ...errors import BadFile, Failure, FancyPCAError, NoUsableImage
from ...files import StrPath
from ...images.counting import moments_of
from ...images.picture import Frame, on_white, to_pixels
from ...images.thumbnail import thumbnail
from ...options import FitOptions, Options, TuneOptions
from ...pca.moments import Moments
from ...pca.stats import Stats
from ...pca.white import White
from ...system import real_path
from ...workers import SMALL_JOB_FILES, start_local_workers
from ..given import check_selects_nothing, checked_image, is_a_path, is_decoded, picture_of
from ..ranges import white_for_thumbnails
from .examples import Example, choose_from_stream

SIDE = 40
_FIFTH = 0.2
_BELOW_TRAIN = re.compile(r"(?i)(?:^|/)train(?:ing)?/([^/]+)/")
_ENOUGH_TO_JUDGE = 10  # held-out photos of one class
_INSTEAD = (
    "It takes a folder for each class, or from Python (image, label) pairs. Without classes, "
    "compare the settings that `fancypca preview` shows on your own model"
)

Labelled = StrPath | Iterable[tuple[Any, Any]]


class Tile(NamedTuple):
    pixels: NDArray[np.uint8]
    moments: Moments


@dataclass
class Gathered:
    """`examples` hold tiles. The counts are of all that there was to choose from."""

    judged_on: str = "a fifth of the photos"
    layout_file: str | None = None
    labels: set[str] = field(default_factory=set)
    training_photos: int = 0
    examples: list[Example] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def gather(
    source: Labelled, options: TuneOptions, side: int = SIDE, stats: Stats | None = None
) -> Gathered:
    found, dataset = Gathered(), None
    if is_a_path(source):
        dataset = _photos_of(source, options, found)
        own = _in_class_folders(dataset, options, found)
    else:
        check_selects_nothing(options)
        own = _in_pairs(source, "image", options.validate_on is None)
    if options.validate_on is not None:
        own = chain(own, _given_for_validation(options.validate_on, options, found))
    white = white_for_thumbnails(options.white, stats, dataset)
    decode = partial(_decoded, options.max_pixels, side, white)

    def shrink(example: Example) -> Example:
        """At once, since the owner of an array may reuse it. Files can wait for the workers."""
        if is_decoded(example.image):
            try:
                return decode(example)
            except BadFile as error:
                return example._replace(image=error)
        return example

    chosen = choose_from_stream(_counted(own, found), options.seed, shrink)
    with start_local_workers(options, len(chosen) <= SMALL_JOB_FILES) as workers:
        results = workers.map(decode, chosen, stage="reading", total=len(chosen))
        by_name = {example.name: result for example, result in results}
    for example in chosen:
        if isinstance(result := by_name[example.name], BadFile):
            found.failures.append(Failure(example.name, str(result)))
        else:
            found.examples.append(result)
    found.examples = _fit_to_judge(_without_repeats(found), found)
    return found


def _without_repeats(found: Gathered) -> list[Example]:
    """A link or a copy may have brought a training photo among the held-out ones."""
    trained = {each.image.pixels.tobytes() for each in found.examples if not each.is_held_out}
    kept = [
        e for e in found.examples if not (e.is_held_out and e.image.pixels.tobytes() in trained)
    ]
    if repeats := len(found.examples) - len(kept):
        found.warnings.append(
            f"{repeats:,} held-out photo(s) equal training photos, and were not used"
        )
    return kept


def _fit_to_judge(examples: list[Example], found: Gathered) -> list[Example]:
    """Every class counts equally, so one with hardly a held-out photo would add only noise."""
    trained = {each.label for each in examples if not each.is_held_out}
    if len(trained) < 2:
        raise NoUsableImage("no two classes have a training photo that can be read", found.failures)
    counts = Counter(each.label for each in examples if each.is_held_out and each.label in trained)
    fewest = min(max(counts.values(), default=0) / 5, _ENOUGH_TO_JUDGE)
    judged = {label for label, count in counts.items() if count >= fewest}
    if len(judged) < 2:  # the verdict will be that they are too few
        return [each for each in examples if not each.is_held_out]
    if rare := sorted(trained - judged):
        found.warnings.append(
            f"{len(rare):,} class(es), such as {rare[0]}, have too few held-out photos (under "
            f"{math.ceil(fewest)}) and were left out; whether colour tells those apart was not "
            "measured"
        )
    return [each for each in examples if each.label in judged]


def _counted(own: Iterator[Example], found: Gathered) -> Iterator[Example]:
    first_of: dict[str, str] = {}  # the labels of held-out photos
    for example in own:
        if example.is_held_out:
            first_of.setdefault(example.label, example.name)
        else:
            found.labels.add(example.label)
            found.training_photos += 1
        yield example

    if len(found.labels) < 2:
        raise FancyPCAError(f"tune needs photos of two or more classes. {_INSTEAD}")
    if unknown := [(name, label) for label, name in first_of.items() if label not in found.labels]:
        name, label = unknown[0]
        problem = f"{name} is of the class {label!r}, which is no training class"
        if len(unknown) == len(first_of):
            raise FancyPCAError(f"{problem}, such as {min(found.labels)!r}; nor is any other")
        found.warnings.append(f"{problem}; {len(unknown):,} such class(es) were left out")


def _in_pairs(pairs: Any, noun: str, holds_out: bool) -> Iterator[Example]:
    for number, pair in enumerate(pairs):
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise TypeError(
                f"expected (image, label) pairs, not a {type(pair).__name__}; "
                'for rows, pass zip(rows["image"], rows["label"])'
            )
        name, (image, label) = f"{noun} {number}", pair
        is_held_out = holds_out and is_in_fraction(name, _FIFTH)
        yield Example(name, _as_text(label, name), is_held_out, checked_image(image))


def _as_text(label: Any, name: str) -> str:
    """NumPy's and torch's numbers must equal Python's, and 1.0 must equal 1."""
    label = label.tolist() if hasattr(label, "tolist") else label
    if label is None or label != label:
        raise ValueError(f"{name} has the label {label}; leave out what has none")
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _in_class_folders(dataset: Dataset, options: TuneOptions, found: Gathered) -> Iterator[Example]:
    found.layout_file = dataset.layout.file
    if dataset.labels or dataset.indexes:
        found.warnings.append("the classes are the folders; no label, mask or table was used")
    photos, held_out = dataset.photos, sorted(dataset.validation)
    if is_a_path(options.validate_on):
        elsewhere = os.path.join(real_path(options.validate_on), "")
        root = real_path(dataset.source.root)
        photos = [photo for photo in photos if not f"{root}/{photo}".startswith(elsewhere)]
        if not photos:
            raise FancyPCAError(f"--validate-on {options.validate_on} holds every training photo")
    label_of = _labels_of(photos)
    if len(set(label_of.values())) < 2:
        return
    if options.validate_on is not None:
        held_out = []
    elif held_out:
        found.judged_on = "the validation photos"
    else:
        held_out = [photo for photo in choose_fraction(dataset, _FIFTH) if photo in label_of]

    for photo in sorted(label_of.keys() - held_out):
        yield Example(photo, label_of[photo], False, f"{dataset.source.root}/{photo}")
    for photo in held_out:
        label = label_of.get(photo) or _class_in(photo, found.labels)
        yield Example(photo, label, True, f"{dataset.source.root}/{photo}")


def _labels_of(photos: list[str]) -> dict[str, str]:
    """In `site/train/cat`, the class is what follows `train`."""
    after_train = {p: found[1] for p in photos if (found := _BELOW_TRAIN.search(p))}
    if len(set(after_train.values())) > 1 and len(after_train) == len(photos):
        return after_train
    classes = classes_of(photos).items()
    return {
        photo: label for label, own in classes if label.lower() not in NO_SPLIT for photo in own
    }


def _class_in(photo: str, labels: set[str]) -> str:
    """The outermost folder that is named as a training class; or else its own."""
    folders = photo.split("/")[:-1] or [""]
    return next((folder for folder in folders if folder in labels), folders[-1])


def _given_for_validation(given: Labelled, options: Options, found: Gathered) -> Iterator[Example]:
    if is_a_path(given):
        found.judged_on = f"the photos in {os.fspath(given)}"
        dataset = _photos_of(given, Options(max_megapixels=options.max_megapixels), found)
        for photo in dataset.photos + sorted(dataset.validation):
            label, path = _class_in(photo, found.labels), f"{dataset.source.root}/{photo}"
            yield Example(os.path.join(given, photo), label, True, path)
    else:
        found.judged_on = "the photos of validate_on"
        for example in _in_pairs(given, "validation image", holds_out=False):
            yield example._replace(is_held_out=True)


def _photos_of(source: StrPath, options: Options, found: Gathered) -> Dataset:
    dataset = find_dataset(source, options)
    if dataset.is_sharded:
        raise FancyPCAError(f"{source}: tune reads no shards. {_INSTEAD}")
    stop_for([doubt for doubt in dataset.doubts if doubt.is_about_photos])
    check_has_photos(dataset, source)
    found.failures += dataset.failures
    return dataset


def _decoded(max_pixels: int, side: int, white: White, example: Example) -> Example:
    if isinstance(example.image, BadFile):
        raise example.image
    if isinstance(example.image, Tile):
        return example
    picture = picture_of(Source(os.getcwd(), max_pixels), example.image)
    image = thumbnail(picture, FitOptions.size, white).convert("RGBA")
    moments = moments_of(Frame(to_pixels(image)), FitOptions.size)
    pixels = on_white(to_pixels(image.resize((side, side), Image.Resampling.BILINEAR)))
    return example._replace(image=Tile(pixels, moments))
