"""From class folders or from pairs, make the small labelled arrays that the trials share."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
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
from ...errors import BadFile, Failure, FancyPCAError
from ...files import StrPath
from ...images.opening import EncodedImage
from ...images.picture import Frame, on_white, to_pixels
from ...images.sample import moments_of_picture
from ...images.thumbnail import reduced, upright
from ...options import FitOptions, Options, TuneOptions
from ...pca.moments import Moments
from ...system import real_path
from ...workers import SMALL_JOB_FILES, start_local_workers
from ..given import check_selects_nothing, checked_image, is_a_path, picture_of
from .examples import Example, choose_from_stream

SIDE = 40
_FIFTH = 0.2
_USE_PAIRS = (
    "From Python, fancypca_cli.tune takes (image, label) pairs. Without classes, compare the "
    "settings that `fancypca preview` shows on your own model"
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


def gather(source: Labelled, options: TuneOptions, side: int = SIDE) -> Gathered:
    found, decode = Gathered(), partial(_decoded, options.max_pixels, side)

    def shrink(example: Example) -> Example:
        """At once, since the owner of an array may reuse it. Files can wait for the workers."""
        if isinstance(example.image, Image.Image | np.ndarray):
            try:
                return decode(example)
            except BadFile as error:
                return example._replace(image=error)
        return example

    chosen = choose_from_stream(_all_examples(source, options, found), options.seed, shrink)
    with start_local_workers(options, len(chosen) <= SMALL_JOB_FILES) as workers:
        results = workers.map(decode, chosen, stage="reading", total=len(chosen))
        by_name = {example.name: result for example, result in results}
    for example in chosen:
        if isinstance(result := by_name[example.name], BadFile):
            found.failures.append(Failure(example.name, str(result)))
        else:
            found.examples.append(result)
    return found


def _all_examples(source: Labelled, options: TuneOptions, found: Gathered) -> Iterator[Example]:
    if is_a_path(source):
        own: Iterable[Example] = _in_class_folders(source, options, found)
    else:
        check_selects_nothing(options)
        own = _in_pairs(source, "image", options.validate_on is None)
    for example in own:
        if not example.is_held_out:
            found.labels.add(example.label)
            found.training_photos += 1
        yield example
    if len(found.labels) < 2:
        raise FancyPCAError(f"tune needs two or more classes, each in a folder. {_USE_PAIRS}")
    if options.validate_on is not None:
        yield from _given_for_validation(options.validate_on, options, found)


def _in_pairs(pairs: Any, noun: str, holds_out: bool) -> Iterator[Example]:
    for number, pair in enumerate(pairs):
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise TypeError(f"expected (image, label) pairs, not a {type(pair).__name__}")
        name, (image, label) = f"{noun} {number}", pair
        if hasattr(label, "tolist"):  # NumPy's and torch's numbers must equal Python's
            label = label.tolist()
        is_held_out = holds_out and is_in_fraction(name, _FIFTH)
        yield Example(name, str(label), is_held_out, checked_image(image))


def _in_class_folders(source: StrPath, options: TuneOptions, found: Gathered) -> Iterator[Example]:
    dataset = _photos_of(source, options)
    found.failures += dataset.failures
    found.layout_file = dataset.layout.file
    if dataset.labels or dataset.indexes:
        found.warnings.append("the classes are the folders; no label, mask or table was used")
    photos, held_out = dataset.photos, sorted(dataset.validation)
    if is_a_path(options.validate_on):
        elsewhere = os.path.join(real_path(options.validate_on), "")
        root = real_path(dataset.source.root)
        photos = [photo for photo in photos if not f"{root}/{photo}".startswith(elsewhere)]
    classes = classes_of(photos)
    if len(classes) < 2:
        return
    if options.validate_on is not None:
        held_out = []
    elif held_out:
        found.judged_on = "the validation photos"
    else:
        held_out = choose_fraction(dataset, _FIFTH)

    taken = set(held_out)
    for label, members in classes.items():
        for photo in members:
            if photo not in taken:
                yield Example(photo, label, False, f"{dataset.source.root}/{photo}")
    if held_out:
        yield from _by_folder(dataset, held_out, "", found)


def _given_for_validation(given: Labelled, options: Options, found: Gathered) -> Iterator[Example]:
    if is_a_path(given):
        found.judged_on = f"the photos in {os.fspath(given)}"
        dataset = _photos_of(given, Options(max_megapixels=options.max_megapixels))
        found.failures += dataset.failures
        photos = dataset.photos + sorted(dataset.validation)
        yield from _by_folder(dataset, photos, os.path.join(given, ""), found)
    else:
        found.judged_on = "the photos of validate_on"
        for example in _in_pairs(given, "validation image", holds_out=False):
            yield example._replace(is_held_out=True)


def _photos_of(source: StrPath, options: Options) -> Dataset:
    dataset = find_dataset(source, options)
    if dataset.is_sharded:
        raise FancyPCAError(f"{source}: tune reads class folders, and not shards. {_USE_PAIRS}")
    stop_for([doubt for doubt in dataset.doubts if doubt.is_about_photos])
    check_has_photos(dataset, source)
    return dataset


def _by_folder(
    dataset: Dataset, photos: list[str], prefix: str, found: Gathered
) -> Iterator[Example]:
    """A held-out photo has the class of the innermost folder that is named as one."""
    unknown = []
    for photo in photos:
        labels = [folder for folder in photo.split("/")[:-1] if folder in found.labels]
        if labels:
            yield Example(prefix + photo, labels[-1], True, f"{dataset.source.root}/{photo}")
        else:
            unknown.append(prefix + photo)
    if len(unknown) == len(photos):
        raise FancyPCAError(
            f"no photo to judge on, such as {unknown[0]}, is in a folder that is named as a "
            f"training class, such as {min(found.labels)}; sort them so, or --exclude them"
        )
    if unknown:
        found.warnings.append(
            f"{len(unknown):,} photo(s), such as {unknown[0]}, are of no training class"
        )


def _decoded(max_pixels: int, side: int, example: Example) -> Example:
    if isinstance(example.image, BadFile):
        raise example.image
    if isinstance(example.image, Tile):
        return example
    picture = picture_of(Source(os.getcwd(), max_pixels), example.image)
    if isinstance(picture, EncodedImage):
        image = upright(picture, FitOptions.size)
    else:
        image = reduced(picture, FitOptions.size)
    moments = moments_of_picture(Frame(to_pixels(image)), FitOptions.size)
    pixels = on_white(to_pixels(image.resize((side, side), Image.Resampling.BILINEAR)))
    return example._replace(image=Tile(pixels, moments))
