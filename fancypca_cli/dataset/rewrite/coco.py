"""COCO JSON: each copy gets an image entry, and its source's annotations."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ...errors import BadFile
from ...files import parse_json
from ..layout.model import IndexRule
from ..tree.paths import name_of
from .base import Index, Outputs
from .finder import Finder, MisfitLine, Reference
from .labels import renamed

PHOTO_NAMES, MASK_NAMES = "file_name", "annotations.file_name"
_LONGEST_ID = 100
_NAMES_A_MASK = re.compile(r"\w*(seg|mask|depth)\w*_file_name")

Entry = dict[str, Any]


class Coco(Index):
    kind = "COCO"

    def __init__(
        self, path: str, rule: IndexRule, finders: dict[str, Finder], outline: Entry
    ) -> None:
        super().__init__(path, rule, finders)
        if PHOTO_NAMES not in finders or finders.keys() - {PHOTO_NAMES, MASK_NAMES}:
            raise MisfitLine(f"its columns are {PHOTO_NAMES}, and {MASK_NAMES} for panoptic masks")
        images, annotations = outline["images"], outline["annotations"]
        # A copy's id is its source's plus the copy's number times one of these.
        self.image_stride, self.annotation_stride = _stride(images), _stride(annotations)

        photos = {}
        for image in images:
            photos[_key(image["id"])] = photo = finders[PHOTO_NAMES].find(image["file_name"])
            cell = image.get(rule.split_column.name, "") if rule.split_column else ""
            self.add_row([photo], str(cell))
        self.names_nothing = bool(images) and not self.splits
        if len(photos) < len(images):
            raise BadFile('two of its "images" have the same id')
        if strays := [a for a in annotations if _key(a["image_id"]) not in photos]:
            self.warnings.append(
                f"{path}: {len(strays):,} annotation(s) have an image_id that no image has, "
                f"such as {strays[0]['image_id']!r}"
            )
        for entry in annotations if MASK_NAMES in finders else ():
            if (mask := self._mask_of(entry)) and (photo := photos.get(_key(entry["image_id"]))):
                self.add_row([photo, mask])

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        document = parse_json(data)
        images = document["images"]
        if all(self._names(image, outputs) == {0: image["file_name"]} for image in images):
            return [data]
        return (text.encode() for text in self._stream(document, outputs))

    def _names(self, image: Entry, outputs: Outputs) -> dict[int, str]:
        reference = self.finders[PHOTO_NAMES].find(image["file_name"])
        return reference.names(outputs) if reference else {}

    def _mask_of(self, entry: Entry) -> Reference | None:
        if MASK_NAMES in self.finders and isinstance(entry.get("file_name"), str):
            return self.finders[MASK_NAMES].find(entry["file_name"])
        return None

    def _stream(self, document: Entry, outputs: Outputs) -> Iterator[str]:
        """One entry at a time, so that memory does not grow with the number of copies."""
        shared: dict[tuple[int, ...], tuple[int, ...]] = {}
        copies_of = {}
        for image in document["images"]:
            numbers = tuple(self._names(image, outputs))
            copies_of[_key(image["id"])] = image["id"], shared.setdefault(numbers, numbers)

        def annotations(entries: list[Entry]) -> Iterator[str]:
            for entry in entries:
                image_id, copies = copies_of.get(_key(entry["image_id"]), (None, ()))
                yield from self._annotations(entry | {"image_id": image_id}, copies, outputs)

        separator = "{"
        for key, value in document.items():
            yield f"{separator}{json.dumps(key)}: "
            separator = ", "
            if key == "images":
                yield from _array(text for image in value for text in self._images(image, outputs))
            elif key == "annotations" and value:
                yield from _array(annotations(value))
            else:
                yield json.dumps(value)
        yield "}\n"

    def _images(self, image: Entry, outputs: Outputs) -> Iterator[str]:
        for copy, name in self._names(image, outputs).items():
            own_id = _id_of_copy(image["id"], copy, self.image_stride)
            own = {"id": own_id, "file_name": name}
            if copy and isinstance(image.get("path"), str):  # some tools load by this one
                own["path"] = renamed(image["path"], name_of(name))
            yield json.dumps(image | own)

    def _annotations(self, entry: Entry, copies: Iterable[int], outputs: Outputs) -> Iterator[str]:
        """The outline is most of the text and the same in every copy, so it is encoded once."""
        strides = {"id": self.annotation_stride, "image_id": self.image_stride}
        ids = {key: entry[key] for key in strides if key in entry}
        mask = self._mask_of(entry)
        differing, mask_names = set(ids), {}
        if mask:
            differing.add("file_name")
            mask_names = mask.names(outputs)
        same = {key: value for key, value in entry.items() if key not in differing}
        ending = "}"
        if same:
            ending = ", " + json.dumps(same).removeprefix("{")

        for copy in copies:
            own = {key: _id_of_copy(value, copy, strides[key]) for key, value in ids.items()}
            if mask:
                if copy not in mask_names:
                    continue
                own["file_name"] = mask_names[copy]
            yield json.dumps(own).removesuffix("}") + ending


def outline_of(data: bytes) -> Entry:
    """The images, and of the annotations only ids and names, which take little of the memory."""
    document = parse_json(data, object_hook=_without_outlines)
    if not (isinstance(document, dict) and "images" in document):
        raise BadFile('it is neither a list of records nor COCO, which has "images"')
    images, annotations = document["images"], document.get("annotations") or []
    _check(images, "images", {"id": (int, float, str), "file_name": (str,)})
    _check(annotations, "annotations", {"image_id": (int, float, str)})
    for key in {key for image in images for key in image}:
        if _NAMES_A_MASK.fullmatch(key):
            raise BadFile(f'its images name further files in "{key}", which cannot follow')
    return {"images": images, "annotations": annotations}


def _key(image_id: Any) -> str:
    """Some tools write an id as "7" in one place, and as 7 or 7.0 in another."""
    return str(int(image_id) if _is_number(image_id) else image_id)


def share_strides(indexes: list[Index]) -> None:
    """With one stride for all files, a copy has the same id in each and shares it with none."""
    files = [index for index in indexes if isinstance(index, Coco)]
    images = max((file.image_stride for file in files), default=1)
    annotations = max((file.annotation_stride for file in files), default=1)
    for file in files:
        file.image_stride, file.annotation_stride = images, annotations


def _without_outlines(entry: Entry) -> Entry:
    if "image_id" not in entry:
        return entry
    return {key: entry[key] for key in ("id", "image_id", "file_name") if key in entry}


def _check(entries: Any, name: str, keys: dict[str, tuple[type, ...]]) -> None:
    if not isinstance(entries, list):
        raise BadFile(f'its "{name}" are not a list')
    for number, entry in enumerate(entries, 1):
        for key, types in keys.items():
            if not (isinstance(entry, dict) and type(entry.get(key)) in types):
                raise BadFile(f'as COCO, entry {number} of its "{name}" has no usable "{key}"')


def _stride(entries: list[Entry]) -> int:
    """The first power of ten above every id, so that the source's id can be read off a copy's."""
    ids = [int(entry["id"]) for entry in entries if _is_number(entry.get("id"))]
    if max(map(abs, ids), default=0) >= 10**_LONGEST_ID:
        raise BadFile(f"one of its ids has more than {_LONGEST_ID} digits")
    return int(10 ** len(str(max([0, *ids]) - min([0, *ids]))))


def _is_number(value: object) -> bool:
    """A table exported through pandas has ids such as 12.0."""
    return isinstance(value, int) or (isinstance(value, float) and value.is_integer())


def _id_of_copy(source_id: Any, copy: int, stride: int) -> Any:
    if not copy:
        return source_id
    if _is_number(source_id):
        return source_id + copy * stride
    return f"{source_id}_pca{copy}"


def _array(texts: Iterable[str]) -> Iterator[str]:
    yield "["
    separator = ""
    for text in texts:
        yield separator + text
        separator = ",\n"
    yield "]"
