"""Find the photo that a label or a mask belongs to, by its stem and its place."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from .listing import Listing
from .paths import folder_of, name_of, stem_of
from .words import LABELS, kind_of_path, place_of, words_of

# Cityscapes and others end a photo's stem with a word that its masks replace with their own.
_PHOTO_ENDING = re.compile(r"_(?:leftImg8bit|image|img|rgb|sat)$")
_SEPARATOR = re.compile(r"[_.-]")
_MASKS_TRIED, _MOST_NAMESAKES = 5, 20


class Partners:
    """The pictures that labels can belong to. `a.jpg` and `a.png` share `a.txt`."""

    def __init__(self, pictures: Iterable[str], listing: Listing) -> None:
        self._listing = listing
        self._beside: dict[tuple[str, str], list[str]] = {}
        self._by_place: dict[tuple[tuple[str, ...], str], list[str]] = {}
        self._by_stem: dict[str, list[str]] = {}
        for picture in pictures:
            folder, stem = folder_of(picture), stem_of(picture)
            self._beside.setdefault((folder, stem), []).append(picture)
            if kind_of_path(folder) != LABELS:
                for key in {stem, _PHOTO_ENDING.sub("", stem)}:
                    self._by_stem.setdefault(key, []).append(picture)
                    for place in self._places(folder):
                        self._by_place.setdefault((place, key), []).append(picture)
        self._places_with_photos = {place for place, _ in self._by_place}

    def _places(self, folder: str) -> list[tuple[str, ...]]:
        return list(dict.fromkeys(map(place_of, self._listing.spellings(folder))))

    def beside(self, folder: str, stem: str) -> list[str]:
        return self._beside.get((folder, stem), [])

    def of_label(self, label: str) -> list[str]:
        """For a text file: beside its photo as `a.txt` or `a.jpg.txt`, or in a label folder."""
        folder, stem = folder_of(label), stem_of(label)
        beside = self.beside(folder, stem) or [
            picture for picture in self.beside(folder, stem_of(stem)) if name_of(picture) == stem
        ]
        if all(kind_of_path(name) != LABELS for name in self._listing.spellings(folder)):
            return beside
        # `labels/a_2.txt` is far more likely to have lost `a_2.jpg` than to describe `a.jpg`.
        stems = [short for short in _stems(stem) if not stem[len(short) + 1 :][:1].isdigit()]
        return self._in_place(folder, stems) or beside or self._anywhere(folder, stems)

    def of_mask(self, mask: str, *, anywhere: bool = True) -> list[str]:
        folder, stems = folder_of(mask), list(_stems(stem_of(mask)))
        return self._in_place(folder, stems) or (self._anywhere(folder, stems) if anywhere else [])

    def _in_place(self, folder: str, stems: list[str]) -> list[str]:
        keys = ((place, stem) for stem in stems for place in self._places(folder))
        return next(filter(None, map(self._by_place.get, keys)), [])

    def _anywhere(self, folder: str, stems: list[str]) -> list[str]:
        """Where no folder of photos corresponds, a stem will do if only one photo has it."""
        if place_of(folder) in self._places_with_photos:
            return []
        photos = next(filter(None, map(self._by_stem.get, stems)), [])
        return photos if len(photos) == 1 else []


class Namesakes:
    """For a folder whose name says nothing: the nearest folder that has the same stems."""

    def __init__(self, pictures: list[str]) -> None:
        self._by_stem: dict[str, list[str]] = {}
        for picture in pictures:
            self._by_stem.setdefault(_PHOTO_ENDING.sub("", stem_of(picture)), []).append(picture)
        self._near = cache(self._by_neighbourhood)

    def _by_neighbourhood(self, stem: str) -> dict[str, list[str]]:
        """Keys are a folder's name, its parent's path with a slash, or "" for all."""
        near = {"": self._by_stem.get(stem, [])}
        for picture in near[""]:
            for key in filter(None, _neighbourhoods(folder_of(picture))):
                near.setdefault(key, []).append(picture)
        return near

    def pair(
        self, masks: list[str], accept: Callable[[list[tuple[str, str]]], bool]
    ) -> dict[str, list[str]]:
        """Give the masks of one folder their photos, if most find one in an acceptable folder."""
        home = folder_of(masks[0])
        groups = (
            self._near(stem).get(key, [])
            for mask in masks[:_MASKS_TRIED]
            for stem in _stems(stem_of(mask))
            for key in (*_neighbourhoods(home), "")
        )
        # A stem that is everywhere, as those of video frames are, points nowhere.
        folders = {folder_of(p) for group in groups if len(group) <= _MOST_NAMESAKES for p in group}
        for folder in sorted(folders - {home}, key=lambda folder: _distance(home, folder)):
            first = ((mask, self._in_folder(mask, folder)) for mask in masks[:_MASKS_TRIED])
            pairs = [(mask, photos[0]) for mask, photos in first if photos]
            if 2 * len(pairs) > len(masks[:_MASKS_TRIED]) and accept(pairs):
                return {mask: self._in_folder(mask, folder) for mask in masks}
        return {}

    def _in_folder(self, mask: str, folder: str) -> list[str]:
        for stem in _stems(stem_of(mask)):
            nearby = min(
                (self._near(stem).get(key, []) for key in _neighbourhoods(folder)), key=len
            )
            if photos := [photo for photo in nearby if folder_of(photo) == folder]:
                return photos
        return []


def _neighbourhoods(folder: str) -> tuple[str, str]:
    return name_of(folder), f"{folder_of(folder)}/"


def _distance(one: str, other: str) -> tuple[int, str]:
    parts = [{*folder.split("/"), *words_of(folder)} for folder in (one, other)]
    return len(parts[0] ^ parts[1]), other


def shared_stem(photo: str, label: str) -> str:
    """The start that the two names have in common. A copy's number goes after it."""
    stem, name = stem_of(photo), name_of(label)
    short = _PHOTO_ENDING.sub("", stem)
    return short if name.startswith(short) and not name.startswith(stem) else stem


def _stems(stem: str) -> Iterator[str]:
    """The stem, then the same with ever more of its ending cut off."""
    yield stem
    for separator in reversed(list(_SEPARATOR.finditer(stem))):
        yield stem[: separator.start()]
