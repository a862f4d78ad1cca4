"""One run at a time in a folder, or any number of different shares.

Each run takes a lock of its own and then tries the others', so of two that start together at
least one sees the other. The system drops a lock when its process dies.
"""

import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from .. import system
from ..errors import FancyPCAError
from ..options import Share
from ..own_files import JOURNAL_STEM, LOCK_STEM

_OF_A_SHARE = re.compile(
    rf"(?:{JOURNAL_STEM}|{re.escape(LOCK_STEM)})\.(\d{{1,99}})-of-(\d{{1,99}})\b"
)
_PAUSES = (0, 0.05, 0.1, 0.15)  # in seconds, for another run that is only trying the lock


def share_name(stem: str, share: Share | None) -> str:
    return f"{stem}.{share.number}-of-{share.total}" if share else stem


def lock_path(folder: str, share: Share | None) -> str:
    return f"{folder}/{share_name(LOCK_STEM, share)}"


def shares_in(names: Iterable[str]) -> list[Share]:
    """Those that have a journal or a lock among these files."""
    matches = filter(None, map(_OF_A_SHARE.match, names))
    return sorted({Share(int(match[1]), int(match[2])) for match in matches})


@contextmanager
def locked(folder: str, share: Share | None) -> Iterator[None]:
    with _holding(folder, share):
        shares = shares_in(os.listdir(folder))
        for other in shares:
            if share and other.total != share.total:
                raise FancyPCAError(
                    f"{folder} holds the work of --shard {other}; "
                    "use the same N, or first run without --shard"
                )
        rivals: Sequence[Share | None] = shares
        if share:
            rivals = [None]  # only the run that joins the shares
        for rival in rivals:
            if os.path.lexists(lock_path(folder, rival)):
                with _holding(folder, rival):
                    pass  # it was left by a run that was killed, and is gone now
        yield


@contextmanager
def _holding(folder: str, share: Share | None) -> Iterator[None]:
    path = lock_path(folder, share)
    file = _take(path)
    try:
        yield
    finally:
        # The file goes while it is held. But Windows removes no open file, nor so a rival's lock.
        if system.IS_WINDOWS:
            _close(file)
        with suppress(OSError):
            os.unlink(path)
        if not system.IS_WINDOWS:
            _close(file)


def _close(file: int) -> None:
    with suppress(OSError):  # a mounted bucket objects, though nothing was written
        os.close(file)


def _take(path: str) -> int:
    for seconds in _PAUSES:
        time.sleep(seconds)
        _close(system.open_own(path, os.O_RDWR | os.O_CREAT))  # only then does a bucket have it
        file = system.open_own(path, os.O_RDWR | os.O_CREAT)
        with suppress(FileNotFoundError):  # its last holder has removed it
            if system.try_lock(file) and os.path.samestat(os.fstat(file), os.stat(path)):
                return file
        _close(file)
    folder = os.path.dirname(path)
    raise FancyPCAError(f"{folder} is in use by another run; wait for it, or use another -o")
