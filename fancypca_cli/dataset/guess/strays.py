"""Files that are neither labels nor indexes: to carry, to leave behind, or to leave in doubt."""

import re
from collections.abc import Callable, Collection
from functools import cached_property
from typing import NamedTuple

from ...errors import BadFile
from ...files import MEGABYTE, parse_json
from ..doubts import Choice, Doubt
from ..rewrite.finder import PICTURE_SUFFIX
from ..tree.paths import folder_of, may_be_data, name_of, stem_of, suffix_of
from ..tree.source import Source
from ..tree.splits import TRAIN
from .words import (
    ANNOTATIONS,
    BINARY_DATA,
    BY_PRODUCTS,
    CLASSES,
    LABELS,
    MAPS,
    NAMES,
    NOTES,
    PHOTOS,
    PLAIN_SPLITS,
    RUNS,
    SPLITTING,
    TEXT_DATA,
    TRAINING,
    has_word,
    is_generic,
    is_held_out,
    is_most,
    split_of,
    splits_named,
    words_of,
)

_BYTES_JUDGED = 1 << 18
_CLASS_MAP_LIMIT = 10 * MEGABYTE
_MANY_PHOTOS = 10

_ABOUT_THE_SET = re.compile(r"(readme|licen[cs]e|copying)([._-].*)?", re.IGNORECASE | re.DOTALL)
_A_MAP = re.compile(r"[a-z](_to_|2)(name|label|class|id|idx|index)s?$", re.IGNORECASE)
_HAS_CLASSES = re.compile(
    r"""(?i)\b(\w*classes|class_?names|names|\w*labels|categories)["']?\s*[:=]"""
)
_LISTS_A_SPLIT = re.compile(r"""\b(\w+)["']?\s*:\s*\[\s*(?:\d+\s*[,\]]|["'][^"']*\d)""")
_NUMBERS = re.compile(r"[-+\d\s.,;eE]*\d[-+\d\s.,;eE]*")

DESCRIBE = Choice("", "save it as a table with a column of the photos' names, which then follows")
CARRY = Choice("--carry", "to copy it as it is; it then describes only the originals")
EXCLUDE = Choice("--exclude", "to leave it out, and lose what it says")
HOLD_OUT = Choice("", "name the photos that it holds out, under held_out or with --hold-out GLOB")


class Facts(NamedTuple):
    """What is known of the dataset by now."""

    source: Source
    mentioned: Callable[[str], set[str]]
    counts: Collection[int] = ()  # of photos: in all, and in each folder
    folders: Collection[str] = ()  # the names of those folders, which may be classes
    is_labelled: bool = False
    has_accents: bool = False  # in the photos' names


def is_a_note(path: str) -> bool:
    return suffix_of(path) in ("", ".txt", ".json") and has_word(stem_of(path), NOTES)


def is_a_by_product(path: str) -> bool:
    """By its name: a note, or what a training run reads or leaves."""
    is_of_a_run = has_word(folder_of(path), RUNS) or has_word(stem_of(path), BY_PRODUCTS)
    return is_of_a_run or is_a_note(path)


class Stray:
    """One such file, judged by its name and its start."""

    def __init__(self, path: str, facts: Facts) -> None:
        self.path, self._facts = path, facts
        self._stem, self._suffix = stem_of(path), suffix_of(path)
        self._start, self._trouble = b"", ""
        try:
            if may_be_data(path):
                self._start = facts.source.read_start(path, _BYTES_JUDGED)
        except BadFile as error:
            self._trouble = str(error)

    @cached_property
    def _text(self) -> str:
        """Without the NULs, names show in UTF-16 and in most binary formats too."""
        return self._start.replace(b"\0", b"").decode("utf-8-sig", "replace").strip()

    @cached_property
    def _lines(self) -> list[str]:
        return list(filter(None, map(str.strip, self._text.splitlines())))

    @cached_property
    def photos_named(self) -> int:
        return len(self._facts.mentioned(self._text))

    def is_a_companion(self) -> bool:
        """Google Photos exports one beside each photo, with the place where it was taken."""
        return self._suffix == ".json" and bool(
            re.search(b'"geoData"|"photoTakenTime"', self._start)
        )

    def is_a_document(self) -> bool:
        """A README, a licence, or a map from the numbers of classes to their names."""
        stem = self._stem
        if _ABOUT_THE_SET.fullmatch(name_of(self.path)) or self._suffix in (".names", ".labels"):
            return True
        if self._suffix not in TEXT_DATA or self._trouble or has_word(folder_of(self.path), RUNS):
            return False
        if _A_MAP.search(stem) or (has_word(stem, CLASSES | LABELS) and has_word(stem, MAPS)):
            is_a_class_map = True
        elif splits_named(stem):
            is_a_class_map = False
        elif has_word(stem, {"label"}):
            is_a_class_map = is_generic(stem) and self._lists_each_once()
        else:
            is_a_class_map = has_word(stem, CLASSES) or self._describes_the_set()
        is_small = self._facts.source.size(self.path) <= _CLASS_MAP_LIMIT
        return is_a_class_map and is_small and not self._names_many_photos()

    def is_surely_a_document(self) -> bool:
        """`0,cat` in a class map is no row about `0.jpg`, but `labels.csv` may hold such rows."""
        titles = set(words_of(" ".join(re.findall(r'"(\w+)"\s*:', self._text)) or self._header))
        if "id" in titles and not titles <= NAMES | CLASSES | MAPS | {"supercategory"}:
            return False
        has_values = bool(self._lines and re.search(r"\D[,;\t]|\D\s+-?\d", self._lines[-1]))
        is_named_as_one = has_word(self._stem, CLASSES | MAPS) or "name" in titles or not has_values
        return is_named_as_one and not PICTURE_SUFFIX.search(self._text) and self.is_a_document()

    def _describes_the_set(self) -> bool:
        """Whatever it is called: it lists classes, or is a few constants such as a camera's."""
        if self._is_by_position() or self._is_prose() or self._is_about_training():
            return False
        folders, words = (
            self._facts.folders,
            set(re.split(r"""[\n\r\t,;:"'\[\]{}]+ *""", self._text)),
        )
        if len(folders) > 1 and is_most(len(words.intersection(folders)), len(folders)):
            return True
        are_constants = len(self._lines) <= 4 and bool(_NUMBERS.fullmatch(self._text))
        are_constants &= not is_a_by_product(self.path)
        is_a_setting = are_constants or bool(_HAS_CLASSES.search(self._text))
        return (
            self._facts.is_labelled
            and is_a_setting
            and not has_word(self._stem, LABELS | SPLITTING)
        )

    def doubt(self) -> Doubt | None:
        """Is it the set's own? Then it must not be left behind in silence."""
        is_data = self._suffix in BINARY_DATA | TEXT_DATA
        if not may_be_data(self.path) or is_a_by_product(self.path) or self.is_a_companion():
            return None
        if b"\0" in self._start and not is_data:
            return None
        if trouble := self._why_unreadable():
            return self.in_doubt(f"may name photos, but {trouble}", Choice("", "mend it"), EXCLUDE)
        if self._names_many_photos():
            return self.in_doubt("names photos, in a form that cannot follow their copies")
        if not is_data or not self._holds_values():
            return None
        if has_word(self._stem, ANNOTATIONS | {"label", "gt", "truth"}) or self._stem == "metadata":
            return self.in_doubt("named like labels, but its form is not known")
        if self._is_like_a_split():
            cause = "like a split, but its form is not known"
            return self.in_doubt(cause, HOLD_OUT, CARRY)
        if self._is_by_position():
            return self.in_doubt("has a row for each photo, but does not name them")
        if self._facts.is_labelled and not self._is_about_something_else():
            carry = Choice("--carry", "to copy it as it is", is_safe=self._suffix in TEXT_DATA)
            return self.in_doubt("may be a part of the dataset", carry, EXCLUDE)
        return None

    def may_label_shards(self) -> bool:
        """Any data may, except a list of the shards themselves."""
        is_data = self._suffix in TEXT_DATA | BINARY_DATA and not is_a_by_product(self.path)
        return is_data and not re.search(r"\.(tar|tgz)\b", self._text)

    def in_doubt(self, cause: str, *choices: Choice) -> Doubt:
        is_a_split = is_held_out(self._stem) or has_word(self._stem, SPLITTING)
        is_a_split |= _are_several_splits(re.findall(r"[A-Za-z]+", self._text))
        if not choices:
            choices = (DESCRIBE, HOLD_OUT, CARRY) if is_a_split else (DESCRIBE, CARRY, EXCLUDE)
        return Doubt([self.path], cause, is_a_split, choices)

    def _why_unreadable(self) -> str:
        if self._suffix not in TEXT_DATA or self._trouble:
            return self._trouble and f"cannot be read: {self._trouble}"
        if b"\0" in self._start[:4]:
            return "it is saved as UTF-16; save it as UTF-8" * (not self._is_prose())
        # Some bytes of other encodings pass for UTF-8, and then give other letters.
        is_a_table = self._suffix in (".csv", ".tsv") or PICTURE_SUFFIX.search(self._text)
        is_garbled = is_a_table and not (self._text.isascii() or self._is_about_something_else())
        if self._facts.has_accents and (is_garbled or "\ufffd" in self._text[:-1]):
            return "its names match no photo, as when it is not UTF-8; save it as UTF-8"
        return ""

    def _names_many_photos(self) -> bool:
        if self.photos_named >= _MANY_PHOTOS:
            return True
        is_most_of_a_folder = any(is_most(self.photos_named + 1, n) for n in self._facts.counts)
        return self.photos_named > 1 and is_most_of_a_folder and not self._is_prose()

    def _is_by_position(self) -> bool:
        rows = len(self._lines) - bool(self._header)
        if self._suffix == ".json" or len(self._start) == _BYTES_JUDGED:
            rows = self._count_rows()
        return rows > 4 and rows in self._facts.counts

    def _count_rows(self) -> int:
        try:
            data = self._facts.source.read_label(self.path)
            if self._suffix != ".json":
                return data.strip().count(b"\n") + 1 - bool(self._header)
            return len(items) if isinstance(items := parse_json(data), list) else 0
        except BadFile:
            return 0

    def _is_like_a_split(self) -> bool:
        """`train.yaml` is settings, unless it lists ids by split."""
        stem, text = self._stem, self._text
        if has_word(stem, SPLITTING) or _are_several_splits(_LISTS_A_SPLIT.findall(text)):
            return True
        if not has_word(stem, PLAIN_SPLITS) or self._suffix in (".yaml", ".yml"):
            return False
        if self._suffix in BINARY_DATA:
            return True
        return not self._is_about_something_else() and (self._suffix != ".json" or "[" in text)

    @cached_property
    def _header(self) -> str:
        """A first line of words, above lines with numbers."""
        first, *rest = self._lines[:2] or [""]
        is_a_table = self._suffix in (".csv", ".tsv") or any(map(str.isdigit, "".join(rest)))
        is_data = re.search(r"^[^\s,;]*\d|[\s,;]-?\d|[{<:]", first) or PICTURE_SUFFIX.search(first)
        return first[:2000] if is_a_table and not is_data else ""

    def _is_about_something_else(self) -> bool:
        """A table whose titles have none of our words. `PassengerId` is not `id`."""
        titles = re.split(r"[\t,;|]", self._header)
        is_ours = (has_word(t, PHOTOS | LABELS | CLASSES) or is_generic(t) for t in titles)
        return bool(self._header) and not any(is_ours)

    def _holds_values(self) -> bool:
        if self._suffix in BINARY_DATA:
            return True
        are_addresses = is_most(self._text.count("://"), len(self._lines))
        return bool(self._text) and not (
            are_addresses or self._is_prose() or self._is_about_training()
        )

    def _is_about_training(self) -> bool:
        return has_word(self._text[:400], TRAINING)

    def _is_prose(self) -> bool:
        """Sentences have several words a line, and few numbers."""
        tokens = self._text.split()
        words = sum(token.strip(".,:;!?()'\"").isalpha() for token in tokens)
        are_long = len(self._lines) == 1 or len(tokens) > 2 * len(self._lines)
        return self._suffix in ("", ".txt") and is_most(words, len(tokens)) and are_long

    def _lists_each_once(self) -> bool:
        """A list of classes has each once. A label for each photo, by position, repeats them."""
        if self._text[:1] in ("{", "["):
            strings = re.findall(r'"([^"]*)"(\s*:)?', self._text)
            entries = [string for string, is_key in strings if not is_key]
            entries = entries or [string for string, _ in strings]
        else:
            entries = [re.sub(r"^\d+[\s,;:]+", "", line) for line in self._lines]
        if not all(entry.isdigit() or any(map(str.isalpha, entry)) for entry in entries):
            return False  # measurements
        return len(set(entries)) > 0.9 * len(entries) or not self._text


def _are_several_splits(words: list[str]) -> bool:
    splits = {split_of(word) for word in set(words) if is_generic(word)} - {""}
    return TRAIN in splits and len(splits) > 1
