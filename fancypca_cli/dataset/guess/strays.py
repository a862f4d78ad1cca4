"""A file that is neither a label nor an index: to carry, to leave behind, or to leave in doubt."""

import re
from collections.abc import Callable, Collection, Container
from functools import cached_property
from typing import NamedTuple

from ...errors import BadFile
from ...files import MEGABYTE
from ..doubts import Choice, Doubt
from ..rewrite.finder import PICTURE_SUFFIX
from ..tree.paths import folder_of, may_be_data, name_of, stem_of, suffix_of
from ..tree.source import Source
from ..tree.splits import TRAIN
from . import words
from .words import has_word, is_generic, is_held_out, is_most

_BYTES_JUDGED = 1 << 18
_CLASS_MAP_LIMIT = 10 * MEGABYTE
_MANY_PHOTOS = 10

_ABOUT_THE_SET = re.compile(r"(?is)(readme|licen[cs]e|copying)([._-].*)?|.*\.(names|labels)")
_A_MAP = re.compile(r"(?i)[a-z](_to_|2)(name|label|class|id|idx|index)s?$")
_HAS_CLASSES = re.compile(
    r"""(?i)\b(\w*classes|\w*names|\w*labels|categories|palette)["']?\s*[:=]"""
)
_IS_ABOUT_TRAINING = re.compile(
    r"""(?i)(^|[,{"])\s*(epochs?|step|loss|lr|optimizer)["']?\s*[:=,]"""
)
_LISTS_A_SPLIT = re.compile(r"""\b(\w+)["']?\s*[:=]\s*\[\s*(?:\d+\s*[,\]]|["'][^"']*\d)""")
_CONSTANTS = re.compile(r"([-+\d .,;\teE]+\n?){1,4}")

MEND = Choice("", "mend it")
DESCRIBE = Choice("", "save it as a table with a column of the photos' names, which then follows")
HOLD_OUT = Choice("", "name the photos that it holds out, under held_out or with --hold-out GLOB")
CARRY = Choice("--carry", "to copy it as it is; it then describes only the originals")
CARRY_A_SPLIT = Choice("--carry", "to copy it as it is; without --hold-out, no photo is held out")
EXCLUDE = Choice("--exclude", "to leave it out, and lose what it says")


class Facts(NamedTuple):
    """What is known of the dataset by now."""

    source: Source
    mentioned: Callable[[str], dict[str, list[str]]]  # from a text: ids, and their pictures
    counts: Collection[int] = ()  # of photos: in all, and in each folder
    folders: Collection[str] = ()  # the names of those folders, which may be classes
    held_out: Container[str] = ()
    is_labelled: bool = False
    has_accents: bool = False  # in the photos' names


def is_a_note(path: str) -> bool:
    return suffix_of(path) not in (".csv", ".tsv") and has_word(stem_of(path), words.NOTES)


def is_a_by_product(path: str) -> bool:
    """By its name: a note, or what a training run reads or leaves."""
    is_of_a_run = has_word(folder_of(path), words.RUNS)
    return is_of_a_run or has_word(stem_of(path), words.BY_PRODUCTS) or is_a_note(path)


class Stray:
    """One such file, judged by its name and its start."""

    def __init__(self, path: str, facts: Facts) -> None:
        self.path, self._facts = path, facts
        self._stem, self._suffix = stem_of(path), suffix_of(path)
        self._start, self._trouble = b"", ""
        try:
            self._start = facts.source.read_start(path, _BYTES_JUDGED) if may_be_data(path) else b""
        except BadFile as error:
            self._trouble = f"it cannot be read: {error}"
        # Without the NULs, names show in UTF-16 and in most binary formats too.
        self._text = self._start.replace(b"\0", b"").decode("utf-8-sig", "replace").strip()
        self._lines = list(filter(None, map(str.strip, self._text.splitlines())))

    @cached_property
    def photos_named(self) -> dict[str, list[str]]:
        return self._facts.mentioned(self._text)

    def is_a_companion(self) -> bool:
        """Google Photos exports one beside each photo, with the place where it was taken."""
        return self._suffix == ".json" and bool(re.search('"geoData"|"photoTakenTime"', self._text))

    def why_carried(self) -> str:
        if _ABOUT_THE_SET.fullmatch(name_of(self.path)):
            return "a README, a licence or class names"
        if self._suffix not in words.TEXT_DATA or self._trouble or is_a_note(self.path):
            return ""
        if self._names_many_photos():
            is_held = self._facts.held_out.__contains__
            are_held = all(any(map(is_held, own)) for own in self.photos_named.values())
            return "names only held-out photos" * (are_held and is_held_out(self.path))
        is_small = self._facts.source.size(self.path) <= _CLASS_MAP_LIMIT
        if not is_small or has_word(folder_of(self.path), words.RUNS):
            return ""
        return "class names or constants" * (self._is_named_as_classes() or self._holds_classes())

    def is_a_class_map(self) -> bool:
        """`0,cat` in a class map is no row about `0.jpg`, but `labels.csv` may hold such rows."""
        titles = set(
            words.words_of(" ".join(re.findall(r'"(\w+)"\s*:', self._text)) or self._header)
        )
        if "id" in titles and not titles <= words.NAMES | words.CLASSES | words.MAPS:
            return False
        has_values = re.search(r"\D[,;\t]|\D\s+-?\d", "".join(self._lines[-1:]))
        if (
            has_values
            and "name" not in titles
            and not has_word(self._stem, words.CLASSES | words.MAPS)
        ):
            return False
        return self._is_named_as_classes() and not PICTURE_SUFFIX.search(self._text)

    def _is_named_as_classes(self) -> bool:
        stem, is_about_labels = self._stem, has_word(self._stem, words.CLASSES | words.LABELS)
        if _A_MAP.search(stem) or (is_about_labels and has_word(stem, words.MAPS)):
            return True
        if words.splits_named(stem):
            return False
        if has_word(stem, {"label"}):  # a label for each photo, by position, repeats the classes
            return is_generic(stem) and self._lists_each_once()
        is_a_legend = self._facts.is_labelled and has_word(stem, words.LEGENDS)
        return (is_a_legend and not self._is_by_position()) or has_word(stem, words.CLASSES)

    def _holds_classes(self) -> bool:
        """Whatever it is called: it lists classes, or is a few constants such as a camera's."""
        if self._is_by_position() or self._is_prose() or self._is_like_labels_or_a_split():
            return False
        folders, cells = self._facts.folders, re.split(r"""[\n\r\t,;:"'\[\]{}]+ *""", self._text)
        if len(folders) > 1 and is_most(len(set(cells).intersection(folders)), len(folders)):
            return not is_a_by_product(self.path)
        are_constants = len(self._text) < 1000 and _CONSTANTS.fullmatch("\n".join(self._lines))
        is_a_setting = are_constants and not is_a_by_product(self.path)
        return self._facts.is_labelled and bool(is_a_setting or _HAS_CLASSES.search(self._text))

    def doubt(self) -> Doubt | None:
        """Is it the set's own? Then it must not be left behind in silence."""
        is_data = self._suffix in words.BINARY_DATA | words.TEXT_DATA
        if not may_be_data(self.path) or is_a_by_product(self.path) or self.is_a_companion():
            return None
        if b"\0" in self._start and not is_data:
            return None
        if trouble := self._trouble or self._why_garbled():
            return self.in_doubt(f"may name photos, but {trouble}", MEND, EXCLUDE)
        if self._names_many_photos():
            return self.in_doubt("names photos, in a form that cannot follow their copies")
        if not (self._text or self._suffix in words.BINARY_DATA) or self._is_a_remark():
            return None
        if is_data and (cause := self._is_like_labels_or_a_split()):
            return self.in_doubt(f"{cause}, but its form is not known")
        if self._is_by_position() or self._suffix in words.ARRAYS:
            return self.in_doubt("may have a row for each photo, but does not name them")
        if self._facts.is_labelled and self._suffix and not self._is_about_something_else():
            carry = Choice("--carry", "to copy it as it is", is_safe=b"\0" not in self._start)
            return self.in_doubt("may be a part of the dataset", carry, EXCLUDE)
        return None

    def may_label_shards(self) -> bool:
        """Any data may, except a list of the shards themselves."""
        is_data = self._suffix in words.TEXT_DATA | words.BINARY_DATA
        return is_data and not (
            is_a_by_product(self.path) or re.search(r"\.(tar|tgz)\b", self._text)
        )

    def in_doubt(self, cause: str, *choices: Choice) -> Doubt:
        is_a_split = is_held_out(self._stem) or has_word(self._stem, words.SPLITTING)
        is_a_split |= _are_several_splits(re.findall(r"[A-Za-z]+", self._text))
        if is_a_split and not choices:
            choices = (*[DESCRIBE][: len(self.photos_named)], HOLD_OUT, CARRY_A_SPLIT)
        return Doubt([self.path], cause, is_a_split, choices or (DESCRIBE, CARRY, EXCLUDE))

    def _why_garbled(self) -> str:
        if self._suffix not in words.TEXT_DATA or self._is_prose():
            return ""
        if b"\0" in self._start[:4]:
            return "it is saved as UTF-16; save it as UTF-8"
        # Some bytes of other encodings pass for UTF-8, and then give other letters.
        is_a_table = self._suffix in (".csv", ".tsv") or PICTURE_SUFFIX.search(self._text)
        is_odd = is_a_table and not (self._text.isascii() or self._is_about_something_else())
        if self._facts.has_accents and (is_odd or "\ufffd" in self._text[:-1]):
            return "its names match no photo, as when it is not UTF-8; save it as UTF-8"
        return ""

    def _names_many_photos(self) -> bool:
        named = len(self.photos_named)
        is_most_of_a_folder = any(is_most(named + 1, count) for count in self._facts.counts)
        return named >= _MANY_PHOTOS or (named > 1 and is_most_of_a_folder and not self._is_prose())

    def _is_by_position(self) -> bool:
        """Has it as many rows as there are photos? A JSON list counts by its commas."""
        text = self._text
        if (
            len(self._start) == _BYTES_JUDGED
            and self._facts.source.size(self.path) < 100 * MEGABYTE
        ):
            text = self._facts.source.read_label(self.path).decode("latin-1").strip()
        marks = ["\n", ",", "],", "},"] if text.startswith("[") else ["\n"]
        counts = (text.count(mark) + 1 - bool(self._header) for mark in marks)
        return any(rows > 4 and rows in self._facts.counts for rows in counts)

    def _is_like_labels_or_a_split(self) -> str:
        """`train.yaml` is settings, unless it lists ids by split."""
        stem = self._stem
        if has_word(stem, words.ANNOTATIONS | {"label", "gt", "truth"}) or stem == "metadata":
            return "named like labels"
        is_a_list = self._suffix not in (".yaml", ".yml", ".json") or "[" in self._text
        if is_a_list and self._suffix != ".yaml" and has_word(stem, words.PLAIN_SPLITS):
            return "like a split" * (not self._is_about_something_else())
        has_lists = _are_several_splits(_LISTS_A_SPLIT.findall(self._text))
        return "like a split" * (has_lists or has_word(stem, words.SPLITTING))

    @cached_property
    def _header(self) -> str:
        """A first line of words, above lines with numbers."""
        first, second = [*self._lines, "", ""][:2]
        is_a_table = self._suffix in (".csv", ".tsv") or words.has_digit(second)
        is_data = re.search(r"^[^\s,;]*\d|[\s,;]-?\d|[{<:=[]", first) or PICTURE_SUFFIX.search(
            first
        )
        return first[:2000] if is_a_table and not is_data else ""

    def _is_about_something_else(self) -> bool:
        """A table whose titles have none of our words, and which numbers no classes from 0."""
        ours = words.PHOTOS | words.LABELS | words.CLASSES
        titles = re.split(r"[\t,;|]", self._header)
        if not self._header or re.match(r"0\b", "".join(self._lines[1:2])):
            return False
        return not any(has_word(title, ours) or is_generic(title) for title in titles)

    def _is_a_remark(self) -> bool:
        """Sentences, a list of addresses, or the settings or the course of a training run."""
        if self._suffix in words.BINARY_DATA:
            return False
        addresses = sum(bool(re.match(r"\w+://", line)) for line in self._lines)
        is_about_training = _IS_ABOUT_TRAINING.search(self._text[:400].replace("\n", ","))
        is_keyed = bool(self._header) or ":" in self._text or "=" in self._text
        return (
            is_most(addresses, len(self._lines))
            or self._is_prose()
            or bool(is_keyed and is_about_training)
        )

    def _is_prose(self) -> bool:
        """Sentences have several words a line, and few numbers."""
        tokens = self._text.split()
        plain = sum(token.strip(".,:;!?()'\"").isalpha() for token in tokens)
        are_long = len(self._lines) == 1 or len(tokens) > 2 * len(self._lines)
        return self._suffix in ("", ".txt") and is_most(plain, len(tokens)) and are_long

    def _lists_each_once(self) -> bool:
        entries = [re.sub(r"^\d+[\s,;:]+", "", line) for line in self._lines]
        if self._text[:1] in ("{", "["):
            strings = re.findall(r'"([^"]*)"(\s*:)?', self._text)
            entries = [text for text, is_key in strings if not is_key] or [s[0] for s in strings]
        are_names = all(entry.isdigit() or any(map(str.isalpha, entry)) for entry in entries)
        return are_names and (len(set(entries)) > 0.9 * len(entries) or not self._text)


def _are_several_splits(names: list[str]) -> bool:
    splits = {words.split_of(name) for name in set(names) if is_generic(name)} - {""}
    return TRAIN in splits and len(splits) > 1
