"""A few globs that match some files, and no others."""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from itertools import chain

from ..doubts import Doubt
from ..layout.model import Line
from ..tree.listing import Listing
from ..tree.paths import folder_of, join, matching, name_of, scattered, suffix_of, upwards

_WORTH_A_WILDCARD = 4  # fewer files go by their names, so that a new one is not taken for them


def _globs_for(paths: list[str], listing: Listing, avoid: Container[str] | None) -> list[str]:
    """The files vote, and the glob with the most votes that takes no other file wins."""
    pending = sorted(paths)
    wanted, globs, refused = set(pending), [], set()

    def is_safe(text: str) -> bool:
        found = chain(matching(text, listing.pictures), matching(text, listing.others))
        return all(path in wanted or (avoid is not None and path not in avoid) for path in found)

    while pending:
        votes = Counter(text for path in scattered(pending, 200) for text in _candidates(path))
        before = len(pending)
        for text, count in votes.most_common(100):
            is_a_folder = not glob.has_magic(text)
            if text in refused or not (is_a_folder or count >= _WORTH_A_WILDCARD):
                continue
            refused.add(text)
            if (taken := set(matching(text, pending))) and is_safe(text):
                globs.append(text)
                pending = [path for path in pending if path not in taken]
        if len(pending) == before:
            break
    for path in pending:
        text = glob.escape(path)
        globs.append(text if "/" in path or is_safe(text) else f"./{text}")
    return sorted(globs)


def lines_for(
    reasons: dict[str, str], listing: Listing, avoid: Container[str] | None = None
) -> list[Line]:
    """They match no other file; or if there are files to `avoid`, no other of those."""
    by_reason = defaultdict(list)
    for path, reason in reasons.items():
        by_reason[reason].append(path)
    return [Line(g, why) for why, own in by_reason.items() for g in _globs_for(own, listing, avoid)]


def with_globs(doubts: list[Doubt], listing: Listing) -> list[Doubt]:
    """The same doubt about many files becomes one."""
    alike: dict[Doubt, list[str]] = defaultdict(list)
    for doubt in doubts:
        alike[doubt._replace(paths=(), choices=tuple(doubt.choices))] += doubt.paths
    return [
        doubt._replace(paths=sorted(paths), globs=_globs_for(paths, listing, None))
        for doubt, paths in alike.items()
    ]


def _candidates(path: str) -> Iterator[str]:
    """Of those that have equal votes, the first wins."""
    folder, name = folder_of(path), glob.escape(name_of(path))
    for above in reversed(list(upwards(folder))[:-1]):
        yield glob.escape(above)
        if "/" not in above:
            yield f"./{glob.escape(above)}"
    suffix = name[len(name) - len(suffix_of(name)) :]
    shapes = [name, re.sub(r"\d.*\d|\d", "*", name.removesuffix(suffix)) + suffix, f"*{suffix}"]
    shapes += [f"*{ending}" for ending in re.findall(r"[_.-][A-Za-z]+\.\w+$", name)]
    for shape in dict.fromkeys(shapes):
        if "*" in shape:
            yield join(glob.escape(folder) or ".", shape)
        yield shape if "*" in shape else f"*/{shape}"
    for inner in folder.split("/")[1:]:
        yield f"*/{glob.escape(inner)}"
