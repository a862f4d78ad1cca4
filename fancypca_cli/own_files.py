"""How the tool knows its own files, so that it never takes them for a user's images."""

from .files import StrPath

MANIFEST = "fancypca-manifest.jsonl"
JOURNAL_STEM = "fancypca-unfinished"
JOURNAL = f"{JOURNAL_STEM}.jsonl"
NEW_YAML = "data.yaml"  # what --val-fraction makes for a YOLO set that has none

DEFAULT_PREVIEW = "preview.png"
PREVIEW_TAG = ("Software", "fancypca preview")


def marks_output(name: str) -> bool:
    return name == MANIFEST or (name.startswith(JOURNAL_STEM) and name.endswith(".jsonl"))


def is_preview(path: StrPath) -> bool:
    try:
        with open(path, "rb") as file:
            return "\0".join(PREVIEW_TAG).encode() in file.read(128)
    except OSError:
        return False
