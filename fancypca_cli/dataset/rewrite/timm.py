"""timm's `_info.json`, which lists the tars of each split with their numbers of samples."""

import json
from collections.abc import Iterable
from typing import Any

from ...errors import BadFile
from ...files import parse_json
from ..layout.model import IndexRule
from ..tree.paths import folder_of, join, normalised, relative_to
from .base import Index, Outputs, split_named

TIMM_FILES = "_info.json", "info.json"


class TimmInfo(Index):
    kind = "timm"

    def __init__(self, path: str, rule: IndexRule, data: bytes) -> None:
        super().__init__(path, rule)
        try:
            for name, split in parse_json(data)["splits"].items():
                self.add_places([shard for shard, _ in self._shards(split)], split_named(name))
        except KeyError, TypeError, ValueError, AttributeError, OverflowError:
            raise BadFile('each of its "splits" needs "filenames", and a length for each') from None

    def _shards(self, split: dict[str, Any]) -> list[tuple[str, int]]:
        paths = [normalised(join(folder_of(self.path), name)) for name in split["filenames"]]
        total, count = split.get("num_samples", 0), len(paths)
        even = [(total + place) // count for place in range(count)]
        lengths = map(int, split.get("shard_lengths") or even)
        return list(zip(paths, lengths, strict=True))

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        document, home = parse_json(data), folder_of(self.path)
        for key, split in list(document["splits"].items()):
            shards = self._shards(split)
            copies = [(name, size) for path, size in shards for name in outputs.of(path).values()]
            if shards and not copies:
                del document["splits"][key]
            elif copies != shards:
                split["filenames"] = [relative_to(name, home) for name, _ in copies]
                split["shard_lengths"] = [size for _, size in copies]
                split["num_samples"] = sum(split["shard_lengths"])
        return [json.dumps(document, indent=2).encode()]
