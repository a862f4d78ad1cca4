"""One run at a time in a folder, or any number of different shards.

Each run locks its own journal and then looks at the others', so of two that start together at
least one sees the other. The system drops a lock when its process dies.
"""

import errno
import fcntl
import os
import re
from contextlib import suppress
from typing import BinaryIO

from ..errors import FancyPCAError
from ..options import Shard
from ..own_files import JOURNAL, JOURNAL_STEM
from .history import open_own

_SHARD_JOURNAL = re.compile(rf"{JOURNAL_STEM}\.(\d+)-of-(\d+)\.jsonl")


def journal_name(shard: Shard | None) -> str:
    return f"{JOURNAL_STEM}.{shard.number}-of-{shard.total}.jsonl" if shard else JOURNAL


def shards_in(names: list[str]) -> list[Shard]:
    matches = filter(None, map(_SHARD_JOURNAL.fullmatch, names))
    return sorted(Shard(int(match[1]), int(match[2])) for match in matches)


def lock_journal(folder: str, shard: Shard | None) -> BinaryIO:
    """Return this run's journal, open for appending. Closing it ends the lock."""
    path = f"{folder}/{journal_name(shard)}"
    journal = open(path, "ab", opener=open_own)  # noqa: SIM115
    # A run that ends removes its journal, perhaps just after we opened it.
    if _try_lock(journal, fcntl.LOCK_EX) and os.fstat(journal.fileno()).st_nlink:
        return journal
    journal.close()
    raise _in_use(folder)


def check_alone(folder: str, shard: Shard | None, shards: list[Shard]) -> None:
    if shard and (other := next((other for other in shards if other.total != shard.total), None)):
        raise FancyPCAError(
            f"{folder} holds shard {other}; use the same N, or first run without --shard"
        )
    for rival in [None] if shard else shards:
        path = f"{folder}/{journal_name(rival)}"
        with suppress(FileNotFoundError), open(path, "rb", opener=open_own) as journal:
            if not _try_lock(journal, fcntl.LOCK_SH):
                raise _in_use(folder)


def _try_lock(file: BinaryIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        # Some cluster disks have no locks at all, and must not be unusable for that.
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
    return True


def _in_use(folder: str) -> FancyPCAError:
    return FancyPCAError(f"{folder} is in use by another run; wait for it, or use another -o")
