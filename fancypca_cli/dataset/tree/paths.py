"""Paths relative to SOURCE, as plain POSIX strings: pathlib is too slow for 200,000 files."""

import fnmatch
import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from random import Random
from unicodedata import normalize

from ...images.formats import SUFFIXES

_TWO_SUFFIXES = re.compile(r"\.(ome\.tiff?|tar\.gz)$", re.IGNORECASE)

# Files with these suffixes say nothing about a photo, so no layout has to mention them.
_CODE = ".py .pyc .ipynb .sh .bat .ps1 .js .ts .css .html .htm .c .h .cc .cpp .cu .java .go .rs"
_CODE += " .m .r .lua .env .lock .so .dll .exe .pth .ckpt .onnx .safetensors .weights"
_DOCUMENTS = ".md .rst .tex .doc .docx .odt .rtf .pdf .ppt .pptx .odp .pages"
_VIDEOS = ".mp4 .mov .avi .mkv .webm .m4v .mts .mpg .mpeg .wmv .3gp"
_COMPANIONS = ".xmp .aae .thm .lrv .pp3 .dop .on1"
_LEFTOVERS = ".zip .tar .tgz .7z .rar .log .out .err .bak .tmp .cache .db .md5 .sha1 .sha256"
_NEVER_DATA = frozenset(
    f"{_CODE} {_DOCUMENTS} {_VIDEOS} {_COMPANIONS} {_LEFTOVERS} .lnk .url".split()
)


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def stem_of(path: str) -> str:
    name = name_of(path)
    return name.rpartition(".")[0] or name


def suffix_of(path: str) -> str:
    """In lower case, with its dot."""
    dot = path.rfind(".")
    if dot <= path.rfind("/") + 1:  # there is none, or it only hides the file
        return ""
    return path[dot:].lower()


def is_a_picture(path: str) -> bool:
    return suffix_of(path) in SUFFIXES


def may_be_data(path: str) -> bool:
    return suffix_of(path) not in _NEVER_DATA


def split_for_number(path: str, ending: int) -> tuple[str, str]:
    """What goes before and after `_pca1`. Readers know OME by the whole of `.ome.tif`."""
    whole = _TWO_SUFFIXES.search(path, max(len(path) - len(".ome.tiff"), 0))
    cut = len(path) - len(suffix_of(path)) - ending
    if whole and not ending:
        cut = whole.start()
    return path[:cut], path[cut:]


def folded(name: str) -> str:
    """A name as a disk that ignores case sees it."""
    return normalize("NFC", name).lower()


def join(folder: str, name: str) -> str:
    if folder and name:
        return f"{folder}/{name}"
    return folder or name


def normalised(path: str) -> str:
    """Without `.` and `a/..`. The path of SOURCE itself is empty."""
    path = posixpath.normpath(path)
    return "" if path == "." else path


def relative_to(path: str, folder: str) -> str:
    """The way from one place in SOURCE to another, whatever the working directory."""
    return posixpath.relpath(f"/{path}", f"/{folder}")


def upwards(path: str) -> Iterator[str]:
    """The path, then each folder that holds it, ending with SOURCE itself, which is ""."""
    while path:
        yield path
        path = folder_of(path)
    yield ""


def by_folder(paths: Iterable[str]) -> dict[str, list[str]]:
    folders = defaultdict(list)
    for path in paths:
        folders[folder_of(path)].append(path)
    return folders


def by_suffix(paths: list[str]) -> dict[str, list[str]]:
    """Most folders hold files of one kind, and that is quick to check."""
    if paths and (suffix := suffix_of(paths[0])) and all(path.endswith(suffix) for path in paths):
        return {suffix: paths}
    suffixes = defaultdict(list)
    for path in paths:
        suffixes[suffix_of(path)].append(path)
    return suffixes


def with_parents(paths: Iterable[str]) -> set[str]:
    return {above for path in set(paths) for above in upwards(path)}


def is_within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(folder.rstrip("/") + "/")


def shared_depth(*paths: Sequence[str]) -> int:
    """For how many parts do these split paths agree?"""
    levels = zip(*paths, strict=False)
    return sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, levels))


def glob_matcher(glob: str) -> Callable[[str], bool]:
    """A glob matches a path or any folder above it; one with no slash also matches any name."""
    forms = [glob.removeprefix("./").strip("/")]
    if "/" not in glob.strip("/"):
        forms.append(f"*/{forms[0]}")
    elif forms[0].startswith("**/"):
        forms.append(forms[0].removeprefix("**/"))
    patterns = [fnmatch.translate(form + rest) for form in forms for rest in ("", "/*")]
    match = re.compile("|".join(patterns)).match
    return lambda path: match(path) is not None


def matching(glob: str, paths: list[str]) -> Iterator[str]:
    """Of sorted paths. The glob's fixed text rules out most of them cheaply."""
    pieces = re.split(r"\[.*\]|[*?[]", glob.removeprefix("./").strip("/"), flags=re.DOTALL)
    if "/" in glob.strip("/"):
        paths = starting_with(pieces[0], paths)
    longest = max(pieces, key=len).strip("/")
    return filter(glob_matcher(glob), (path for path in paths if longest in path))


def starting_with(start: str, paths: list[str]) -> list[str]:
    """Of sorted paths."""
    return paths[bisect_left(paths, start) : bisect_left(paths, f"{start}\U0010ffff")]


def spread[Item](items: Sequence[Item], count: int = 9) -> Sequence[Item]:
    """At most that many items, from all over the sequence."""
    count = min(count, len(items))
    return [items[number * len(items) // count] for number in range(count)]


def scattered[Item](items: list[Item], count: int) -> list[Item]:
    """The same at random, since even steps could land on one of two alternating endings."""
    return items if len(items) <= count else Random(0).sample(items, count)
