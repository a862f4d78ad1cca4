"""A Hugging Face dataset card. `load_dataset` refuses a folder that differs from its counts."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import yaml

from ...errors import BadFile
from .base import Index, Outputs
from .finder import Finder
from .yolo import compose

_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?\s*---[ \t]*(?:\r\n|\r|\n)(.*?[\r\n])---", re.DOTALL)
_COUNTS = ("splits", "download_size", "dataset_size", "download_checksums")


@dataclass
class Card(Index):
    text: bytes = b""

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        return [self.text]


def read(path: str, finder: Finder) -> Index | None:
    data = finder.source.read_index(path)
    front = _FRONT_MATTER.match(data)
    if not front or b"dataset_info" not in front[1]:
        return None
    try:
        document = compose(front[1])
    except BadFile:
        return None  # no loader reads it either, so it is a README like any other
    if not isinstance(document, yaml.MappingNode):
        return None
    for key, value in document.value:
        if key.value == "dataset_info":
            for config in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if isinstance(config, yaml.MappingNode):
                    config.value = [pair for pair in config.value if pair[0].value not in _COUNTS]
    rewritten = yaml.serialize(document, allow_unicode=True).encode()
    text = data[: front.start(1)] + rewritten + data[front.end(1) :]
    return Card(path, "Hugging Face", text=text)
