"""A Hugging Face dataset card.

`load_dataset` refuses a folder that differs from the card's counts, and loads only the files that
the card's patterns match.
"""

import glob
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import yaml

from ...errors import BadFile
from ..layout.model import IndexRule
from ..tree.listing import HUB_SETTINGS, Listing
from ..tree.paths import (
    folder_of,
    is_a_picture,
    is_within,
    join,
    name_of,
    normalised,
    relative_to,
    suffix_of,
)
from .base import Index, Outputs, split_named
from .yaml_nodes import as_list, compose, text_of, value_of

_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?\s*---[ \t]*(?:\r\n|\r|\n)(.*?[\r\n])---", re.DOTALL)
_ALL_OF_IT = re.compile(rb"(.*)", re.DOTALL)
_COUNTS = ("splits", "download_size", "dataset_size", "download_checksums")

InOut = dict[str, list[str]]  # for each file of SOURCE, its files in OUT


class Card(Index):
    kind = "Hugging Face"

    def __init__(self, path: str, rule: IndexRule, listing: Listing, data: bytes) -> None:
        super().__init__(path, rule)
        self._files = listing.pictures + listing.others
        for config in as_list(value_of(self._parse(data)[1], "configs")):
            for split, patterns in _splits_of(config):
                for text in map(text_of, as_list(patterns)):
                    found = list(filter(_matcher(self._folder_of(config), text), self._files))
                    self.other_files += [each for each in found if not is_a_picture(each)]
                    self.add_places(found, split_named(split))

    def _parse(self, data: bytes) -> tuple[re.Match[bytes], Any]:
        front = (_ALL_OF_IT if name_of(self.path) == HUB_SETTINGS else _FRONT_MATTER).match(data)
        if not (front and (document := compose(front[1]))):
            raise BadFile("it has no YAML between two lines of --- at its top")
        return front, document

    def _folder_of(self, config: yaml.Node) -> str:
        return normalised(join(folder_of(self.path), text_of(value_of(config, "data_dir"))))

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        front, document = self._parse(data)
        before, side = yaml.serialize(document, allow_unicode=True), f"{outputs.side}/"
        in_out = {
            path: [name.removeprefix(side) for name in outputs.of(path).values()]
            for path in self._files
        }
        for about in as_list(value_of(document, "dataset_info")):
            if isinstance(about, yaml.MappingNode):
                about.value = [pair for pair in about.value if pair[0].value not in _COUNTS]
        if isinstance(configs := value_of(document, "configs"), yaml.SequenceNode):
            configs.value = [each for each in configs.value if self._follow(each, in_out)]
        after = yaml.serialize(document, allow_unicode=True)
        if after == before:
            return [data]
        return [data[: front.start(1)], after.encode(), data[front.end(1) :]]

    def _follow(self, config: yaml.Node, in_out: InOut) -> bool:
        """The loader refuses a split or a config without files. Return whether this has any."""
        folder, files = self._folder_of(config), value_of(config, "data_files")
        if not files:  # it takes all that is in its folder
            inside = [names for path, names in in_out.items() if is_within(path, folder)]
            return any(inside) or not inside
        if not _has_splits(files):
            return _follow_under(config, "data_files", folder, in_out)
        files.value = [each for each in files.value if _follow_under(each, "path", folder, in_out)]
        return bool(files.value)


def _has_splits(files: yaml.Node | None) -> bool:
    return isinstance(files, yaml.SequenceNode) and any(value_of(e, "path") for e in files.value)


def _splits_of(config: yaml.Node) -> Iterator[tuple[str, yaml.Node | None]]:
    files = value_of(config, "data_files")
    if not _has_splits(files):
        yield "", files
    for entry in as_list(files):
        yield text_of(value_of(entry, "split")), value_of(entry, "path")


def _follow_under(holder: yaml.Node, key: str, folder: str, in_out: InOut) -> bool:
    old = list(map(text_of, as_list(value_of(holder, key))))
    new = [pattern for text in old for pattern in _patterns_for_out(text, folder, in_out)]
    if new != old:
        files = yaml.compose(yaml.safe_dump(new))
        holder.value = [(name, files if name.value == key else own) for name, own in holder.value]
    return bool(new) or not old


def _patterns_for_out(text: str, folder: str, in_out: InOut) -> list[str]:
    """`train-*` finds the copies too, `*.jpg` may become `*.png`, and `a.tar` gives their names."""
    if not (sources := list(filter(_matcher(folder, text), in_out))):
        return [text]
    names = [name for source in sources for name in in_out[source]]
    by_suffix = [text.rpartition(".")[0] + suffix for suffix in sorted(set(map(suffix_of, names)))]
    everything = [name for own in in_out.values() for name in own]
    for texts in [text], by_suffix:
        found = [name for each in texts for name in filter(_matcher(folder, each), everything)]
        if names and sorted(found) == sorted(names):
            return texts
    return [glob.escape(relative_to(name, folder)) for name in names]


def _matcher(folder: str, pattern: str) -> Callable[[str], bool]:
    """As the loader reads a pattern: `*` stays within a folder, and `**` does not."""
    whole = join(glob.escape(folder), pattern.removeprefix("./"))
    compiled = re.compile(glob.translate(whole, recursive=True, include_hidden=True, seps="/"))
    return lambda path: compiled.fullmatch(path) is not None
