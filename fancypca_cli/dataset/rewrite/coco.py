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
_ID = int, float, str

Entry = dict[str, Any]
_NEEDED: Entry = {"images": {"id": _ID, "file_name": (str,)}, "annotations": {"image_id": _ID}}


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
        for entry in annotations:
            if (mask := self._mask_of(entry)) and (photo := photos.get(_key(entry["image_id"]))):
                self.add_row([photo, mask])

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        """One entry at a time, so that memory does not grow with the number of copies."""
        document = parse_json(data)
        if all(self._names(i, outputs) == {0: i["file_name"]} for i in document["images"]):
            yield data
            return
        lists = {"images": self._images, "annotations": self._annotations}
        for number, (key, value) in enumerate(document.items()):
            yield f"{', ' if number else '{'}{json.dumps(key)}: ".encode()
            if key in lists and value:
                yield b"["
                for position, text in enumerate(lists[key](document, outputs)):
                    yield (f",\n{text}" if position else text).encode()
                yield b"]"
            else:
                yield json.dumps(value).encode()
        yield b"}\n"

    def _names(self, image: Entry, outputs: Outputs) -> dict[int, str]:
        reference = self.finders[PHOTO_NAMES].find(image["file_name"])
        return reference.names(outputs) if reference else {}

    def _mask_of(self, entry: Entry) -> Reference | None:
        if MASK_NAMES in self.finders and isinstance(entry.get("file_name"), str):
            return self.finders[MASK_NAMES].find(entry["file_name"])
        return None

    def _images(self, document: Entry, outputs: Outputs) -> Iterator[str]:
        for image in document["images"]:
            for copy, name in self._names(image, outputs).items():
                own = {"id": _id_of_copy(image["id"], copy, self.image_stride), "file_name": name}
                if copy and isinstance(image.get("path"), str):  # some tools load by this one
                    own["path"] = renamed(image["path"], name_of(name))
                yield json.dumps(image | own)

    def _annotations(self, document: Entry, outputs: Outputs) -> Iterator[str]:
        photos, shared = {}, dict[tuple[int, ...], tuple[int, ...]]()
        for image in document["images"]:
            numbers = tuple(self._names(image, outputs))
            photos[_key(image["id"])] = image["id"], shared.setdefault(numbers, numbers)
        for entry in document["annotations"]:
            image_id, copies = photos.get(_key(entry["image_id"]), (None, ()))
            mask = self._mask_of(entry)
            mask_names, ending = mask.names(outputs) if mask else {}, ""
            for copy in (copy for copy in copies if copy in mask_names or not mask):
                own = {}
                if "id" in entry:
                    own["id"] = _id_of_copy(entry["id"], copy, self.annotation_stride)
                own["image_id"] = _id_of_copy(image_id, copy, self.image_stride)
                if mask:
                    own["file_name"] = mask_names[copy]
                if not ending:  # the outline is most of the text, so it is encoded only once
                    same = {key: value for key, value in entry.items() if key not in own}
                    ending = f", {json.dumps(same)[1:]}" if same else "}"
                yield json.dumps(own).removesuffix("}") + ending


def outline_of(data: bytes) -> Entry:
    """The images, and of the annotations only ids and names, which take little of the memory."""
    document = parse_json(data, object_hook=_without_outlines)
    if not (isinstance(document, dict) and "images" in document):
        raise BadFile('it is neither a list of records nor COCO, which has "images"')
    outline = {"images": document["images"], "annotations": document.get("annotations") or []}
    for name, entries in outline.items():
        if not isinstance(entries, list):
            raise BadFile(f'its "{name}" are not a list')
        for number, entry in enumerate(entries, 1):
            for key, types in _NEEDED[name].items():
                if not (isinstance(entry, dict) and type(entry.get(key)) in types):
                    raise BadFile(f'as COCO, entry {number} of its "{name}" has no usable "{key}"')
    for key in filter(_NAMES_A_MASK.fullmatch, set().union(*outline["images"])):
        raise BadFile(f'its images name further files in "{key}", which cannot follow')
    return outline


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


def _key(image_id: Any) -> str:
    """Some tools write an id as "7" in one place, and as 7 or 7.0 in another."""
    return str(int(image_id) if _is_number(image_id) else image_id)


def _stride(entries: list[Entry]) -> int:
    """The first power of ten above every id, so that the source's id can be read off a copy's."""
    ids = [0, *(int(entry["id"]) for entry in entries if _is_number(entry.get("id")))]
    if max(map(abs, ids)) >= 10**_LONGEST_ID:
        raise BadFile(f"one of its ids has more than {_LONGEST_ID} digits")
    return int(10 ** len(str(max(ids) - min(ids))))


def _is_number(value: object) -> bool:
    """A table exported through pandas has ids such as 12.0."""
    return isinstance(value, int) or (isinstance(value, float) and value.is_integer())


def _id_of_copy(source_id: Any, copy: int, stride: int) -> Any:
    if _is_number(source_id):
        return source_id + copy * stride
    return f"{source_id}_pca{copy}" if copy else source_id
