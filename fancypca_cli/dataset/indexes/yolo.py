"""The dataset YAML of YOLO, which names the folder or the list file of each split.

It is edited as a tree of nodes, so that a class called `no` or `010` keeps its text.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from ...errors import BadFile
from ...files import MEGABYTE, check_size
from ..paths import folder_of, is_within, join, relative_to, upwards
from ..words import TRAIN, split_of
from .base import Index, Outputs
from .locator import Locator

SIZE_LIMIT = 10 * MEGABYTE
_SPLIT_KEYS = (TRAIN, "val", "valid", "validation", "minival", "test")
_ITS_KEYS = [re.compile(rb"\b%b['\"]?\s*:" % key) for key in (b"train", b"(names|nc)")]
_TEXT, _NOTHING = "tag:yaml.org,2002:str", "tag:yaml.org,2002:null"


@dataclass
class DatasetYaml(Index):
    text: str = ""
    base: str = ""  # its `path`
    places: dict[str, str] = field(default_factory=dict)  # in SOURCE: the path that led there

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        return [self.text.encode()]

    def take(self, key: str, node: yaml.Node, locator: Locator) -> yaml.Node:
        """Add a split's photos, and return its paths as they are from the YAML's own folder."""
        if isinstance(node, yaml.SequenceNode):
            paths = [
                self.take(key, item, locator) if _is_path(item) else item for item in node.value
            ]
            return yaml.SequenceNode(node.tag, paths, flow_style=node.flow_style)
        if not _is_path(node):
            return node
        return yaml.ScalarNode(_TEXT, self._find(key, node.value.replace("\\", "/"), locator))

    def _find(self, key: str, written: str, locator: Locator) -> str:
        home = folder_of(self.path)
        whole = written if ":" in written[:2] else posixpath.join(self.base, written)
        for place, is_shortened in _guesses(home, whole, written):
            if is_shortened and self.places.get(place, whole) != whole:
                continue  # `/elsewhere/images` is not the training split's `images`
            if place in locator.folders:
                inside = [path for name, path in locator.pictures.items() if is_within(name, place)]
                self.add(inside, split_of(key))
            elif place not in locator.others:
                continue
            elif locator.list_splits.get(place, TRAIN) == TRAIN:
                locator.list_splits[place] = split_of(key)
            self.places[place] = whole
            return relative_to(place, home)
        self.warnings.append(f"{self.path}: its {key} split, {written}, is not in SOURCE")
        return "/".join(_parts(written)) or "."


def read(path: str, locator: Locator) -> Index | None:
    data = locator.read(path)
    if not all(key.search(data.replace(b"\0", b"")) for key in _ITS_KEYS):
        return None
    document = _compose(data)
    pairs = document.value if isinstance(document, yaml.MappingNode) else []
    values = {key.value: value for key, value in pairs if isinstance(key, yaml.ScalarNode)}
    if not {"names", "nc"} & {*values} or isinstance(values.get(TRAIN), yaml.MappingNode | None):
        return None

    base = values["path"].value if _is_path(values.get("path")) else ""
    index = DatasetYaml(path, "YOLO", base=base.replace("\\", "/"))
    splits = {key: index.take(key, values[key], locator) for key in _SPLIT_KEYS if key in values}
    # Without `path`, the splits start from the YAML's own folder and so stay inside OUT.
    pairs[:] = [(k, splits.get(str(k.value), value)) for k, value in pairs if k.value != "path"]
    index.text = yaml.serialize(document, allow_unicode=True)
    return index


def _compose(data: bytes) -> Any:
    check_size(len(data), SIZE_LIMIT)
    try:
        return yaml.compose(data, yaml.SafeLoader)
    except RecursionError:
        raise BadFile("nested too deeply") from None
    except yaml.YAMLError as error:
        raise BadFile(f"not valid YAML in UTF-8: {' '.join(str(error).split())}") from error


def _is_path(node: yaml.Node | None) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.tag != _NOTHING and bool(node.value)


def _guesses(home: str, whole: str, written: str) -> Iterator[tuple[str, bool]]:
    """Places in SOURCE that a split's path may mean, and whether folders were cut from it."""
    for path in whole, written, written.removeprefix("../"):
        if not path.startswith("/"):
            place = posixpath.normpath(join(home, path))
            yield "" if place == "." else place, False
    # Leading folders may be from another machine, but one that names a split is never cut.
    parts = _parts(whole)
    last = max((n for n, part in enumerate(parts) if split_of(part)), default=len(parts) - 1)
    for start in range(last + 1):
        yield from ((join(above, "/".join(parts[start:])), True) for above in upwards(home))


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".", "..") and part[-1] != ":"]
