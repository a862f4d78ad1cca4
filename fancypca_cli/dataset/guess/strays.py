"""A file that is neither a label nor an index: to carry, to leave behind, or to leave in doubt."""

import re
from collections.abc import Collection, Container
from functools import cached_property
from typing import NamedTuple

from ...errors import BadFile
from ...files import MEGABYTE
from ..doubts import Choice, Doubt
from ..rewrite.finder import PICTURE_SUFFIX
from ..tree.paths import folder_of, may_be_data, name_of, stem_of, suffix_of
from ..tree.source import Source
from . import words
from .cells import Names
from .words import has_word, is_a_by_product, is_generic, is_held_out, is_most, words_of

_BYTES_JUDGED = 1 << 18
_MANY_PHOTOS, _FEW_ROWS = 10, 4

_ABOUT_THE_SET = re.compile(r"(?is)(readme|licen[cs]e|copying)([._-].*)?|.*\.(names|labels)")
_A_MAP = re.compile(r"(?i)[a-z](_to_|2)(name|label|class|id|idx|index)s?$")
_HAS_CLASSES = re.compile(r"""(?i)\b(\w*(classes|names|labels)|categories|palette)["']?\s*[:=]""")
_OF_TRAINING = re.compile(r"""(?im)(^|[,{"])\s*(epochs?|step|loss|lr|optimizer)["']?\s*[:=,]""")
_LISTS_A_SPLIT = re.compile(r"""\b(\w+)["']?\s*[:=]\s*\[\s*(?:\d+\s*[,\]]|["'][^"']*\d)""")
_MAY_BE_SECRET = re.compile(r"(?i)passw|secret|token|key\b|\w@\w")

MEND = Choice("", "mend it")
DESCRIBE = Choice("", "save it as a table with a column of the photos' names, which then follows")
HOLD_OUT = Choice("", "name the photos that it holds out, under held_out or with --hold-out GLOB")
CARRY = Choice("--carry", "to copy it as it is; it then describes only the originals")
CARRY_A_SPLIT = Choice("--carry", "to copy it as it is; without --hold-out, no photo is held out")
EXCLUDE = Choice("--exclude", "to leave it out, and lose what it says")


class Facts(NamedTuple):
    """What is known of the dataset by now."""

    source: Source
    names: Names
    counts: Collection[int] = ()  # of photos: in all, and in each folder
    folders: Collection[str] = ()  # the names of those folders, which may be classes
    paths: str = ""  # of some photos, in which an id may stand
    held_out: Container[str] = ()
    is_labelled: bool = False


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
        return self._facts.names.mentioned(self._text)

    def is_a_companion(self) -> bool:
        """Google Photos exports one beside each photo, with the place where it was taken."""
        return self._suffix == ".json" and bool(re.search('"geoData"|"photoTakenTime"', self._text))

    def may_be_a_table(self) -> bool:
        """`0,cat` in a class map is no row about `0.jpg`, but `labels.csv` may hold such rows."""
        if self._suffix in words.BINARY_DATA - {".parquet"} | {".xml"}:
            return False
        if not self._is_named_as_classes() or PICTURE_SUFFIX.search(self._text):
            return True
        titles = set(words_of(" ".join(re.findall(r'"(\w+)"\s*:', self._text)) or self._header))
        if "id" in titles and not titles <= words.NAMES | words.CLASSES | words.MAPS:
            return True
        has_values = re.search(r"\D[,;\t]|\D\s+-?\d", "".join(self._lines[-1:]))
        is_a_map = "name" in titles or has_word(self._stem, words.CLASSES | words.MAPS)
        return bool(has_values and not is_a_map) or self._names_many_photos()

    def may_label_shards(self) -> bool:
        """Any data may, except a list of the shards themselves."""
        lists_shards = re.search(r"\.(tar|tgz)\b", self._text)
        return self._suffix in words.DATA and not (is_a_by_product(self.path) or lists_shards)

    def why_carried(self) -> str:
        if _ABOUT_THE_SET.fullmatch(name_of(self.path)):
            return "a README, a licence or class names"
        if not self._is_text() or has_word(folder_of(self.path), words.RUNS):
            return ""
        if self._names_many_photos():
            is_held = self._facts.held_out.__contains__
            are_held = all(any(map(is_held, own)) for own in self.photos_named.values())
            return "names only held-out photos" * (are_held and is_held_out(self.path))
        if self._trouble or self._facts.source.size(self.path) > 10 * MEGABYTE:
            return ""
        if self._is_named_as_classes():
            return "class names"
        if self._is_by_position() or self._is_prose() or self._why_like_labels():
            return ""
        if self._holds_classes():
            return "class names"
        return "about the whole set" * (self._facts.is_labelled and self._is_about_the_whole_set())

    def doubt(self) -> Doubt | None:
        """Is it the set's own? Then it must not be left behind in silence."""
        is_binary, is_data = b"\0" in self._start, self._suffix in words.DATA
        if not may_be_data(self.path) or is_a_by_product(self.path) or (is_binary and not is_data):
            return None
        if trouble := self._trouble or self._why_garbled():
            return self.in_doubt(f"may name photos, but {trouble}", MEND, EXCLUDE)
        if self._names_many_photos():
            return self.in_doubt("names photos, in a form that cannot follow their copies")
        is_a_remark = self._suffix not in words.BINARY_DATA and self._is_a_remark()
        if is_a_remark and not (self._is_prose() and self._is_by_position()):
            return None
        if is_data and (cause := self._why_like_labels()):
            return self.in_doubt(f"{cause}, but its form is not known")
        if self._is_by_position() or self._suffix in words.ARRAYS:
            return self.in_doubt("may have a row for each photo, but does not name them")
        is_weights = self._suffix == ".pt" and "yolo" in self._stem
        if (
            self._facts.is_labelled
            and self._suffix
            and not (is_weights or self._is_about_something_else())
        ):
            if self._may_split():
                return self.in_doubt("may be a part of the dataset")
            carry = Choice("--carry", "to copy it as it is", not is_binary)
            return self.in_doubt("may be a part of the dataset", carry, EXCLUDE)
        return None

    def in_doubt(self, cause: str, *choices: Choice) -> Doubt:
        is_a_split = is_held_out(self._stem) or has_word(self._stem, words.SPLITTING)
        is_a_split |= words.are_several_splits(re.findall(r"[A-Za-z]+", self._text))
        if is_a_split and not choices:
            choices = (*[DESCRIBE][: len(self.photos_named)], HOLD_OUT, CARRY_A_SPLIT)
        return Doubt([self.path], cause, is_a_split, choices or (DESCRIBE, CARRY, EXCLUDE))

    def _is_text(self) -> bool:
        if self._suffix in words.DATA or is_a_by_product(self.path):
            return self._suffix in words.TEXT_DATA
        return bool(self._suffix and self._start) and b"\0" not in self._start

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
        facts, cells = self._facts, set(re.split(r"""[\n\r\t,;:"'\[\]{}]+ *""", self._text))
        if len(facts.folders) > 1 and is_most(len(cells & {*facts.folders}), len(facts.folders)):
            return not is_a_by_product(self.path)
        return facts.is_labelled and bool(_HAS_CLASSES.search(self._text))

    def _is_about_the_whole_set(self) -> bool:
        """Whatever it is called, it is too short to be about each photo, and names none."""
        rows = max(len(self._lines), self._text.count(",") * (self._suffix == ".json"))
        if rows > _FEW_ROWS and 2 * rows >= max(self._facts.counts, default=0):
            return False
        if is_a_by_product(self.path) or self._is_a_remark() or self._is_about_something_else():
            return False
        numbers = set(re.findall(r'(?m)(?:^|")(\d+)[\s,;"]', self._text))
        if self.photos_named or sum(map(self._facts.names.knows, numbers)) > _FEW_ROWS:
            return False
        is_unclear = words.has_digit(self._stem) or self._may_split() or self._why_garbled()
        return not (is_unclear or _MAY_BE_SECRET.search(self._text))

    def _may_split(self) -> bool:
        """It may give the splits of videos or of patients."""
        start = f"{self._stem} {self._text[:10_000]}"
        is_about_splits = has_word(f"{self.path} {start}", words.SPLITTING | {"fold", "folds"})
        return is_about_splits or bool(words.splits_named(start))

    def _why_garbled(self) -> str:
        if self._suffix not in words.TEXT_DATA or self._is_prose():
            return ""
        if b"\0" in self._start[:4]:
            return "it is saved as UTF-16; save it as UTF-8"
        # Some bytes of other encodings pass for UTF-8, and then give other letters.
        is_a_table = self._suffix in (".csv", ".tsv") or PICTURE_SUFFIX.search(self._text)
        is_odd = is_a_table and not (self._text.isascii() or self._is_about_something_else())
        if not self._facts.paths.isascii() and (is_odd or "\ufffd" in self._text[:-1]):
            return "its names match no photo, as when it is not UTF-8; save it as UTF-8"
        return ""

    def _names_many_photos(self) -> bool:
        named = len(self.photos_named)
        is_most_of_a_folder = any(is_most(named + 1, count) for count in self._facts.counts)
        return named >= _MANY_PHOTOS or (named > 1 and is_most_of_a_folder and not self._is_prose())

    def _is_by_position(self) -> bool:
        """Has it as many rows as there are photos? A JSON list counts by its commas."""
        text, source = self._text, self._facts.source
        if len(self._start) == _BYTES_JUDGED and source.size(self.path) < 100 * MEGABYTE:
            text = source.read_label(self.path).decode("latin-1").strip()
        marks = ["\n", ",", "],", "},"] if text.startswith("[") else ["\n"]
        counts = (text.count(mark) + 1 - bool(self._header) for mark in marks)
        return any(rows > _FEW_ROWS and rows in self._facts.counts for rows in counts)

    def _why_like_labels(self) -> str:
        """`train.yaml` is settings, unless it lists ids by split."""
        stem = self._stem
        if has_word(stem, words.ANNOTATIONS | {"label", "gt", "truth"}) or stem == "metadata":
            return "named like labels"
        is_a_list = self._suffix not in (".yaml", ".yml", ".json") or "[" in self._text
        if is_a_list and self._suffix != ".yaml" and has_word(stem, words.PLAIN_SPLITS):
            return "like a split" * (not self._is_about_something_else())
        has_lists = words.are_several_splits(_LISTS_A_SPLIT.findall(self._text))
        return "like a split" * (has_lists or has_word(stem, words.SPLITTING))

    @cached_property
    def _header(self) -> str:
        """A first line of words, above lines with numbers."""
        first, second = [*self._lines, "", ""][:2]
        is_a_table = self._suffix in (".csv", ".tsv") or words.has_digit(second)
        is_data = re.search(r"^[^\s,;]*\d|[\s,;]-?\d|[{<:=[]", first)
        return first[:2000] if is_a_table and not (is_data or PICTURE_SUFFIX.search(first)) else ""

    def _is_about_something_else(self) -> bool:
        """A table with none of our words as titles, none of our ids, and no classes from 0."""
        if not self._header or self.photos_named or re.match(r"0\b", "".join(self._lines[1:2])):
            return False
        ids = re.findall(r"\b[A-Za-z][\w-]*\d\b", " ".join(self._lines[1:100]))
        has_our_words = has_word(self._header, words.PHOTOS | words.LABELS | words.CLASSES)
        has_our_words |= any(map(is_generic, re.split(r"[\t,;|]", self._header)))
        return not (has_our_words or any(id in self._facts.paths for id in ids[:1000]))

    def _is_a_remark(self) -> bool:
        """Nothing, sentences, addresses, or the settings or the course of a training run."""
        addresses = sum(bool(re.match(r"\w+://", line)) for line in self._lines)
        is_keyed = self._header or re.search("[:=]", self._text)
        if not self._text or is_most(addresses, len(self._lines)) or self.is_a_companion():
            return True
        return self._is_prose() or bool(is_keyed and _OF_TRAINING.search(self._text[:400]))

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
