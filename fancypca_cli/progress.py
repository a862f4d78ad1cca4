"""A progress bar on stderr, for terminals only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], object]

_FORM = "{l_bar}{bar}| {n:,.0f}/{total:,} [{elapsed}<{remaining}, {rate_fmt}]"


@contextmanager
def progress_bar(wanted: bool, stage: str, total: int | None = None) -> Iterator[Advance]:
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield lambda count: None
        return

    from tqdm import tqdm  # slow to import, and CI never needs it

    class Bar(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0  # a monitor thread would make forking the workers unsafe

    form = _FORM if total else None
    unit = " networks" if stage == "training" else " files"
    with Bar(desc=stage, total=total, unit=unit, leave=False, miniters=0, bar_format=form) as bar:
        # A file whose worker died is counted again.
        yield lambda count: bar.update(min(count, total - bar.n) if total else count)
