"""The dataset YAML of YOLO, which names the folder or the list file of each split."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import yaml

from ...errors import BadFile
from ...files import MEGABYTE, check_size
from ..paths import folder_of, is_within, join, upwards
from ..words import TRAIN, split_of
from .base import Index, Outputs
from .locator import Locator

SIZE_LIMIT = 10 * MEGABYTE
_SPLIT_KEYS = (TRAIN, "val", "valid", "validation", "minival", "test")
_ITS_KEYS = [re.compile(rb"\b%b['\"]?\s*:" % key) for key in (b"train", b"(names|nc)")]


@dataclass
class DatasetYaml(Index):
    document: dict[str, Any] = field(default_factory=dict)

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        return [
            yaml.safe_dump(self.document, encoding="utf-8", sort_keys=False, allow_unicode=True)
        ]


def read(path: str, locator: Locator) -> Index | None:
    data = locator.read(path)
    if not all(key.search(data.replace(b"\0", b"")) for key in _ITS_KEYS):
        return None
    document = _parse(data)
    if not (isinstance(document, dict) and TRAIN in document and {"names", "nc"} & {*document}):
        return None

    # Without `path`, the splits start from the YAML's own folder and so stay inside OUT.
    base = str(document.pop("path", None) or "")
    index = DatasetYaml(path, "YOLO", document=document)
    for key in _SPLIT_KEYS:
        value = document.get(key)
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            document[key] = [_take_split(index, key, base, item, locator) for item in value]
        elif isinstance(value, str) and value:
            document[key] = _take_split(index, key, base, value, locator)
        elif value:
            raise BadFile(f"{key} must be a path or a list of paths")
    return index


def _parse(data: bytes) -> Any:
    check_size(len(data), SIZE_LIMIT)
    try:
        return yaml.safe_load(data)
    except RecursionError:
        raise BadFile("nested too deeply") from None
    except (yaml.YAMLError, ValueError) as error:
        raise BadFile(f"not valid YAML in UTF-8: {' '.join(str(error).split())}") from error


def _take_split(index: Index, key: str, base: str, written: str, locator: Locator) -> str:
    """Add the split's photos to the index, and return its path from the YAML's folder."""
    home = folder_of(index.path)
    base, written = base.replace("\\", "/"), written.replace("\\", "/")
    whole = posixpath.normpath(written if ":" in written[:2] else posixpath.join(base, written))
    parts = [part for part in whole.split("/") if part not in ("", ".", "..")]
    # Leading folders may be from another machine, but one that names a split is never dropped.
    last = max((n for n, part in enumerate(parts) if split_of(part)), default=len(parts) - 1)
    endings = ["/".join(parts[start:]) for start in range(last + 1)]
    guesses = [join(above, ending) for ending in endings for above in upwards(home)]
    if not whole.startswith("/"):
        guesses[:0] = [posixpath.normpath(join(home, p)) for p in (whole, written.lstrip("/"))]
    guesses.append(posixpath.normpath(join(home, written.removeprefix("../"))))

    for guess in ("" if guess == "." else guess for guess in guesses):
        if guess in locator.folders:
            inside = [real for name, real in locator.pictures.items() if is_within(name, guess)]
            index.add(inside, split_of(key))
        elif guess in locator.listing.others:
            if locator.list_splits.get(guess, TRAIN) == TRAIN:
                locator.list_splits[guess] = split_of(key)
        else:
            continue
        return posixpath.relpath(f"/{guess}", f"/{home}")
    index.warnings.append(f"{index.path}: its {key} split, {written}, is not in SOURCE")
    return endings[-1] if endings else "."
