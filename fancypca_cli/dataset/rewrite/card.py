"""A Hugging Face dataset card.

`load_dataset` refuses a folder that differs from the card's counts, and loads only the files that
the card's patterns match.
"""

import glob
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import yaml

from ...errors import BadFile
from ..layout.model import IndexRule
from ..tree.listing import HUB_SETTINGS, Listing
from ..tree.paths import folder_of, is_a_picture, join, name_of, normalised, relative_to
from ..tree.splits import SplitColumn
from .base import Index, Outputs
from .yaml_nodes import as_list, compose, text_of, value_of

_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?\s*---[ \t]*(?:\r\n|\r|\n)(.*?[\r\n])---", re.DOTALL)
_ALL_OF_IT = re.compile(rb"(.*)", re.DOTALL)
_COUNTS = ("splits", "download_size", "dataset_size", "download_checksums")


class _Patterns(NamedTuple):
    """The files of one split: the value under `key` in `holder`, which is one pattern or a list."""

    holder: yaml.Node
    key: str
    folder: str
    split: str

    def texts(self) -> list[str]:
        nodes = as_list(value_of(self.holder, self.key))
        return [node.value for node in nodes if isinstance(node, yaml.ScalarNode)]


class Card(Index):
    kind = "Hugging Face"

    def __init__(self, path: str, rule: IndexRule, listing: Listing, data: bytes) -> None:
        super().__init__(path, rule)
        self._files = listing.pictures + listing.others
        document = compose(self._front_matter(data)[1])
        for patterns in _patterns_in(document, folder_of(path)):
            split = SplitColumn("split", {}).split_of(patterns.split) or ""
            for text in patterns.texts():
                found = list(filter(_matcher(patterns.folder, text), self._files))
                self.other_files += [each for each in found if not is_a_picture(each)]
                self.add_places(found, split)

    def _front_matter(self, data: bytes) -> re.Match[bytes]:
        form = _ALL_OF_IT if name_of(self.path) == HUB_SETTINGS else _FRONT_MATTER
        if not (front := form.match(data)):
            raise BadFile("it has no YAML between two lines of --- at its top")
        return front

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        front = self._front_matter(data)
        document = compose(front[1])
        has_changed = _drop_counts(document)
        for patterns in _patterns_in(document, folder_of(self.path)):
            has_changed |= self._follow_copies(patterns, outputs)
        if not has_changed:
            return [data]
        rewritten = yaml.serialize(document, allow_unicode=True).encode()
        return [data[: front.start(1)], rewritten, data[front.end(1) :]]

    def _follow_copies(self, patterns: _Patterns, outputs: Outputs) -> bool:
        """`train-*` finds the copies too, but `train.parquet` must give way to their names."""
        in_out = {path: list(outputs.of(path).values()) for path in self._files}
        texts = []
        for text in patterns.texts():
            matches = _matcher(patterns.folder, text)
            names = [name for path in filter(matches, in_out) for name in in_out[path]]
            if [name for own in in_out.values() for name in own if matches(name)] == names:
                texts.append(text)
            else:
                texts += [glob.escape(relative_to(name, patterns.folder)) for name in names]
        if texts == patterns.texts():
            return False
        nodes = [yaml.ScalarNode("tag:yaml.org,2002:str", text) for text in texts]
        pairs = patterns.holder.value
        for position, (key, _) in enumerate(pairs):
            if key.value == patterns.key:
                pairs[position] = key, yaml.SequenceNode("tag:yaml.org,2002:seq", nodes)
        return True


def _drop_counts(document: yaml.Node) -> bool:
    configs = as_list(value_of(document, "dataset_info"))
    for config in configs:
        if isinstance(config, yaml.MappingNode):
            config.value = [pair for pair in config.value if pair[0].value not in _COUNTS]
    return bool(configs)


def _patterns_in(document: yaml.Node, home: str) -> Iterator[_Patterns]:
    for config in as_list(value_of(document, "configs")):
        folder = normalised(join(home, text_of(value_of(config, "data_dir"))))
        entries = as_list(value_of(config, "data_files"))
        if not any(isinstance(entry, yaml.MappingNode) for entry in entries):
            yield _Patterns(config, "data_files", folder, "")
        for entry in entries:
            if value_of(entry, "path"):
                yield _Patterns(entry, "path", folder, text_of(value_of(entry, "split")))


def _matcher(folder: str, pattern: str) -> Callable[[str], bool]:
    """As the loader reads a pattern: `*` stays within a folder, and `**` does not."""
    whole = join(glob.escape(folder), pattern.removeprefix("./"))
    compiled = re.compile(glob.translate(whole, recursive=True, include_hidden=True, seps="/"))
    return lambda path: compiled.fullmatch(path) is not None
