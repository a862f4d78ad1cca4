"""Many names in the short form that WebDataset and shells expand, such as `a-{08..11}.tar`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby


def brace_patterns(names: Iterable[str]) -> list[str]:
    """Names that differ in just one number become one, and so on for each number from the last."""
    escaped = (re.sub(r"[{}\\]", r"\\\g<0>", name) for name in names)
    rows = [tuple(re.split(r"([0-9]+)", name)) for name in escaped]
    for at in reversed(range(1, max(map(len, rows), default=0), 2)):
        alike = defaultdict(list)
        for row in rows:
            if len(row) > at:
                alike[row[:at], row[at + 1 :]].append(row[at])
        rows = [row for row in rows if len(row) <= at]
        rows += [(*before, _braced(own), *after) for (before, after), own in alike.items()]
    return sorted(map("".join, rows))


def _braced(numbers: list[str]) -> str:
    are_padded = any(number != str(int(number)) for number in numbers)
    in_order = enumerate(sorted(numbers, key=int))
    ranges = []
    for _, run in groupby(in_order, lambda n: (int(n[1]) - n[0], are_padded and len(n[1]))):
        first, *rest = (number for _, number in run)
        ranges.append(f"{{{first}..{rest[-1]}}}" if rest else first)
    return f"{{{','.join(ranges)}}}" if len(ranges) > 1 else ranges[0]
