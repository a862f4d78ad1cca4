"""How the tool knows its own files, so that it never takes them for a user's images."""

import json
from typing import Any

from .files import StrPath

MANIFEST = "fancypca-manifest.jsonl"
JOURNAL_STEM = "fancypca-unfinished"
JOURNAL = f"{JOURNAL_STEM}.jsonl"
LOCK_STEM = ".fancypca-lock"
NEW_YAML = "data.yaml"  # what --val-fraction makes for a YOLO set that has none

LAYOUT_FILE = "fancypca.yaml"
DEFAULT_PREVIEW = "preview.png"
PREVIEW_TAG = ("Software", "fancypca preview")


def marks_output(name: str) -> bool:
    return name == MANIFEST or (name.startswith(JOURNAL_STEM) and name.endswith(".jsonl"))


def names_in(line: dict[str, Any]) -> list[str]:
    """The files that a line of the manifest or of a journal says are the tool's, or may be."""
    if "output" in line:
        return [line["output"]]
    names: list[str] = line.get("writing", [])
    return names


def listed_outputs(record: str) -> set[str] | None:
    """The files that a manifest or a journal lists; None if it is empty or damaged."""
    names: set[str] = set()
    try:
        with open(record, "rb") as file:
            for text in file:
                if text.rstrip().endswith(b"}") or (text.strip() and text.endswith(b"\n")):
                    line = json.loads(text)  # but not a last one that a kill has torn
                    names.update(names_in(line))
                    names.difference_update(line.get("removed", ()))
            return names if file.tell() else None
    except OSError, ValueError, TypeError, AttributeError, RecursionError:
        return None


def is_preview(path: StrPath) -> bool:
    return "\0".join(PREVIEW_TAG).encode() in _start_of(path)


def is_stats_file(path: str) -> bool:
    return path.endswith(".json") and b'"fancypca-stats"' in _start_of(path)


def _start_of(path: StrPath) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(128)
    except OSError:
        return b""
