"""Paths with placeholders, such as `images/{split}/{id}.jpg`.

Each wildcard but `{id}` takes the least that it can and never gives it back, so the time of a
match is a low power of the path's length, whatever the pattern.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import repeat
from operator import itemgetter

from ...errors import BadFile
from ...images.formats import SUFFIXES
from .listing import Listing
from .paths import folded, suffix_of

ID, EXT = "id", "ext"
Match = re.Match[str]

_TOKEN = re.compile(r"\{\{|\}\}|\{[^{}]*\}|[^{}*]+|\*+|.", re.DOTALL)
_ESCAPES = {"{{": "{", "}}": "}", "{*}": "*"}
_ANY_FOLDERS = re.compile(r"\*\*|\{([^{}*]*)\*\*\}")
_ANY_SUFFIX = "(?i:" + "|".join(sorted(re.escape(suffix[1:]) for suffix in SUFFIXES)) + ")"
_ID_ENDS_THE_STEM = re.compile(r"\{id\}\.(\{ext\}|\w+)$")
_PADDING = re.compile(r"(?<![^/])0+(?=\d+(?:/|$))")
_LONGEST, _MOST_DEPTHS = 1000, 2


def unpadded(key: str) -> str:
    """A set may pad the numbers of only its masks or labels with zeros."""
    return _PADDING.sub("", key)


def literal(text: str) -> str:
    """A pattern that matches just this text."""
    return text.replace("{", "{{").replace("}", "}}").replace("*", "{*}")


class Pattern:
    def __init__(self, text: str) -> None:
        *folders, name = parts = text.removeprefix("./").split("/")
        if "" in parts or ".." in parts or re.match(r"[A-Za-z]:$", parts[0]):
            raise BadFile("must be the path of a file inside SOURCE, from its top")
        if len(text) > _LONGEST or text.count("**") > _MOST_DEPTHS:
            raise BadFile(f"may have {_LONGEST:,} characters, and ** at most twice")
        self.text = text
        self.groups: dict[str, str] = {}  # each placeholder's group in the expression
        self._example = ""  # a path that only this pattern and broader ones match
        of_folders = "".join(map(self._folder, folders))
        self.has_id_in_name = ID not in self.groups and "{id}" in _TOKEN.findall(name)

        self._suffix = suffix_of(name) if re.search(r"\.[A-Za-z0-9]+$", name) else ""
        stem = self._name(name[: len(name) - len(self._suffix)])
        self._example += self._suffix
        self._folder_fits = re.compile(of_folders).fullmatch
        self.match = re.compile(f"{of_folders}{stem}(?i:{re.escape(self._suffix)})").fullmatch

    def files(self, listing: Listing, *, only_pictures: bool = False) -> list[str]:
        found: list[str] = []
        for folder, suffix, paths in (
            listing.groups_of_pictures if only_pictures else listing.groups
        ):
            if self._suffix in ("", suffix) and self._folder_fits(folder and f"{folder}/"):
                found += filter(self.match, paths)
        return found

    def value(self, match: Match, name: str) -> str:
        return match[self.groups[name]]

    def keys(self, paths: Sequence[str], names: Sequence[str]) -> Iterator[str]:
        """What each of its files has for these placeholders, in any letter case."""
        if not names:
            return repeat("", len(paths))
        values = map(itemgetter(*map(self.groups.get, names)), filter(None, map(self.match, paths)))
        return map(folded, map("/".join, values) if names[1:] else values)

    def endings(self, paths: Sequence[str]) -> dict[str, int]:
        """How many characters of its files' stems follow `{id}`, if any do."""
        if not self.has_id_in_name or _ID_ENDS_THE_STEM.search(self.text):
            return {}
        matches = filter(None, map(self.match, paths))
        return {m.string: max(m.string.rfind(".") - m.end(self.groups[ID]), 0) for m in matches}

    def is_narrower_than(self, other: Pattern) -> bool:
        """As `{id}_mask.png` is than `{id}.png`."""
        return bool(other.match(self._example)) and not self.match(other._example)

    def _folder(self, text: str) -> str:
        depth = _ANY_FOLDERS.fullmatch(text)
        if depth:
            self._example += "\0/\0/"
            return self._group(None if depth[1] is None else f"{depth[1]}**", "(?:[^/]+/)*")
        expression = self._name(text)
        self._example += "/"
        return f"(?>{expression}/)"

    def _name(self, text: str) -> str:
        """Each run is a wildcard, with the fixed text that follows it."""
        runs = [""]
        for token in _TOKEN.findall(text):
            name = token[1:-1]
            if token in _ESCAPES or token[0] not in "{}*":
                self._example += _ESCAPES.get(token, token)
                runs[-1] += re.escape(_ESCAPES.get(token, token))
            elif token != "*" and (not name or "*" in token):
                raise BadFile(f"has a stray {token}; ** and {{name**}} stand for whole folders")
            elif name == EXT:
                self._example += max(SUFFIXES)[1:]
                runs[-1] += self._group(EXT, _ANY_SUFFIX)
            else:
                self._example += "\0"
                if name in self.groups:
                    runs[-1] += self._group(name, "")
                elif name:
                    runs.append(self._group(name, "[^/]+" if name == ID else "[^/]+?"))
                else:
                    runs.append("[^/]*?")
        own_group = f"(?P<{self.groups.get(ID)}>"
        for number, run in enumerate(runs[:-1]):
            if not run.startswith(own_group):
                runs[number] = f"(?>{run})"
        return "".join(runs)

    def _group(self, name: str | None, expression: str) -> str:
        if name is None:
            return expression
        if name in self.groups:
            return f"(?P={self.groups[name]})"
        self.groups[name] = f"g{len(self.groups)}"
        return f"(?P<{self.groups[name]}>{expression})"


compiled = lru_cache(maxsize=1024)(Pattern)
