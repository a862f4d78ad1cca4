"""Files that name many photos. Each format is one module with a `read` function."""

from importlib import import_module

from ...errors import BadFile, Failure
from ..listing import Listing
from ..paths import suffix_of
from ..source import Source
from .base import Index
from .locator import Locator

# YAML comes first, because it says which text files are lists, and of which split.
_MODULES = {".yaml": "yolo", ".yml": "yolo", ".txt": "lists", ".json": "coco"}
_MODULES |= {".csv": "huggingface", ".jsonl": "huggingface"}


def read_indexes(
    paths: list[str], source: Source, listing: Listing
) -> tuple[list[Index], list[Failure]]:
    """Return the indexes among these files, and those that look like one but cannot be read."""
    locator = Locator(source, listing)
    indexes: dict[str, Index] = {}
    failures = []
    for suffix, module in _MODULES.items():
        for path in (path for path in paths if suffix_of(path) == suffix):
            try:
                if index := import_module(f".{module}", __name__).read(path, locator):
                    indexes[path] = index
            except BadFile as error:
                failures.append(Failure(path, str(error)))
    found = [indexes[path] for path in sorted(indexes)]
    for format in {type(index) for index in found}:
        format.relate([index for index in found if type(index) is format])
    return found, failures
