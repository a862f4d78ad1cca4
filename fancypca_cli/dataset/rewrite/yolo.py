"""The dataset YAML of YOLO, which names the folder or the list file of each split.

It is edited as a tree of nodes, so that a class called `no` or `010` keeps its text.
"""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import yaml

from ...files import decode_text
from ...own_files import NEW_YAML
from ..layout.model import IndexRule
from ..tree.listing import Listing
from ..tree.paths import folded, folder_of, join, normalised, relative_to, upwards
from ..tree.splits import SPLITS, TRAIN, VAL, splits_in, stricter
from .base import Index, NoDatasetYaml, Outputs
from .yaml_nodes import compose, text_of

_SPLIT_KEYS = (TRAIN, VAL, "valid", "validation", "minival", "test")
_TEXT, _LIST = (f"tag:yaml.org,2002:{kind}" for kind in ("str", "seq"))


class DatasetYaml(Index):
    kind = "YOLO"

    def __init__(
        self, path: str, rule: IndexRule, listing: Listing, data: bytes, makes_splits: bool
    ) -> None:
        super().__init__(path, rule)
        self._listing, self._makes_splits = listing, makes_splits
        self.places: dict[str, str] = {}  # in SOURCE: the path that led there
        self.trained_on: list[str] = []

        document = compose(data)
        pairs = document.value if isinstance(document, yaml.MappingNode) else []
        values = {key.value: value for key, value in pairs}
        if isinstance(values.get(TRAIN), yaml.MappingNode | None):
            raise NoDatasetYaml("its key train names no folder or list of photos")
        self._base = text_of(values.get("path")).replace("\\", "/")
        new = self._new_values(values)
        if VAL in new and VAL not in values:
            pairs.append((yaml.ScalarNode(_TEXT, VAL), new[VAL]))
        # Without `path`, the splits start from the YAML's own folder and so stay inside OUT.
        pairs[:] = [(key, new.get(key.value, value)) for key, value in pairs if key.value != "path"]
        self._text = yaml.serialize(document, allow_unicode=True)

    def files(self, sides: Sequence[str]) -> dict[str, str]:
        return {self.path: ""}

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        return [self._text.encode()]

    def _new_values(self, values: dict[str, yaml.Node]) -> dict[str, yaml.Node]:
        new = {key: self._take(key, values[key]) for key in _SPLIT_KEYS if key in values}
        for key, node in values.items():
            # Keys such as `train_json` start from `path` too, or may lead to the originals.
            is_a_path = key not in new and key != "path" and "/" in text_of(node)
            if is_a_path and (place := self._find(node.value)):
                new[key] = self._node_for(join(TRAIN, place) if self._makes_splits else place)
        if self._makes_splits and self.trained_on:
            new |= {key: self._side(VAL) for key in [VAL, *new] if SPLITS.get(key) == VAL}
            new[TRAIN] = self._side(TRAIN)
        return new

    def _take(self, key: str, node: yaml.Node) -> yaml.Node:
        """Add a split's photos, and return its paths as they are from the YAML's own folder."""
        if isinstance(node, yaml.SequenceNode):
            paths = [self._take_one(key, item) for item in node.value]
            return yaml.SequenceNode(node.tag, paths, flow_style=node.flow_style)
        return self._take_one(key, node)

    def _take_one(self, key: str, node: yaml.Node) -> yaml.Node:
        if not (written := text_of(node).replace("\\", "/")):
            return node
        if (place := self._find(written)) is None:
            if not (self._makes_splits and SPLITS[key] == VAL):
                self.warnings.append(f"{self.path}: its {key} split, {written}, is not in SOURCE")
            return yaml.ScalarNode(_TEXT, "/".join(_parts(written)) or ".")
        if key == TRAIN:
            self.trained_on.append(place)
        elif self._makes_splits and place in self.trained_on:  # --val-fraction mends that
            return self._node_for(join(VAL, place))
        if self._listing.has(listed := self._listing.resolve(place)):
            self.lists[listed] = stricter(self.lists.get(listed, ""), SPLITS[key])
        else:
            self.add_places([place], SPLITS[key])
        return self._node_for(place)

    def _find(self, written: str) -> str | None:
        whole = written
        if ":" not in written[:2]:  # a drive makes it absolute
            whole = posixpath.join(self._base, written)
        for spelled, is_shortened in _places_meant(folder_of(self.path), whole, written):
            place = spelled if self._exists(spelled) else self._in_any_case.get(folded(spelled))
            # `/elsewhere/images` is not the training split's `images`.
            if place is not None and not (is_shortened and self.places.get(place, whole) != whole):
                self.places[place] = whole
                return place
        return None

    def _exists(self, place: str) -> bool:
        listed = self._listing.resolve(place)
        return listed in self._listing.folders or self._listing.has(listed)

    @cached_property
    def _in_any_case(self) -> dict[str, str]:
        """A YAML that was written on Windows or macOS may spell a path in another case."""
        listing = self._listing
        return {folded(p): p for p in sorted([*listing.folders, *listing.others, *listing.links])}

    def _node_for(self, place: str) -> yaml.ScalarNode:
        return yaml.ScalarNode(_TEXT, relative_to(place, folder_of(self.path)))

    def _side(self, side: str) -> yaml.Node:
        """The training folders, as --val-fraction mirrors them under `train` or `val`."""
        paths = [self._node_for(join(side, place)) for place in self.trained_on]
        return paths[0] if len(paths) == 1 else yaml.SequenceNode(_LIST, paths)


class ClassList(Index):
    """For a YOLO set that has no YAML, --val-fraction makes one from `classes.txt`."""

    kind = "YOLO"

    def __init__(self, path: str, folders: list[str]) -> None:
        super().__init__(path, IndexRule(()))
        self._folders = folders

    def files(self, sides: Sequence[str]) -> dict[str, str]:
        return super().files(sides) | {NEW_YAML: ""}

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        if outputs.side:
            return [data]
        document = {side: [join(side, folder) for folder in self._folders] for side in (TRAIN, VAL)}
        document["names"] = [name.strip() for name in decode_text(data).strip().splitlines()]
        return [yaml.safe_dump(document, allow_unicode=True, sort_keys=False).encode()]


def _places_meant(home: str, whole: str, written: str) -> Iterator[tuple[str, bool]]:
    """Places in SOURCE that a split's path may mean, and whether folders were cut from it."""
    for path in whole, written, written.removeprefix("../"):
        if not path.startswith("/"):
            yield normalised(join(home, path)), False
    # Leading folders may be from another machine, but one that names a split is never cut.
    parts = _parts(whole)
    innermost = list(enumerate(parts))[-3:]  # further out, `test` is someone's project
    last = max((n for n, part in innermost if splits_in(part)), default=len(parts) - 1)
    for start in range(last + 1):
        yield from ((join(above, "/".join(parts[start:])), True) for above in upwards(home))


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".", "..") and part[-1] != ":"]
