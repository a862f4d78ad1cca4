"""How the tool knows its own files, so that it never takes them for a user's images."""

import json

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


def listed_outputs(record: str) -> set[str] | None:
    """The files that a record has rows for; None if it is empty or has other lines."""
    names: set[str] = set()
    try:
        with open(record, "rb") as file:
            for text in file:
                if text.rstrip().endswith(b"}") or (text.strip() and text.endswith(b"\n")):
                    line = json.loads(text)  # but not a last one that a kill has torn
                    if "source" in line:
                        names.add(line["output"])
            return names if file.tell() else None
    except OSError, ValueError, TypeError, KeyError, RecursionError:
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
