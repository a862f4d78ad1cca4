"""Run a task over many files: in this process, in a pool, or on a Dask cluster."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from ..files import MEGABYTE
from ..options import Options
from .batches import Executor, InProcess, Workers
from .cpus import usable_cpus

_SMALL_JOB_FILES, _SMALL_JOB_BYTES = 32, MEGABYTE


@contextmanager
def start_workers(
    options: Options, root: str, files: Sequence[str], shared: Sequence[str] = ()
) -> Iterator[Workers]:
    """`files` are the pictures in `root` to be worked on; all workers must also see `shared`."""
    executor: Executor
    count = min(options.workers or usable_cpus(), max(len(files), 1))
    if options.scheduler:
        from .cluster import Cluster

        executor = Cluster(options.scheduler, [root, *shared])
    elif count == 1 or (options.workers is None and _is_small(root, files)):
        executor = InProcess()
    else:
        from .pool import Pool

        executor = Pool(count)
    with closing(executor):
        yield Workers(executor, options.progress)


def _is_small(root: str, files: Sequence[str]) -> bool:
    """Would starting workers take longer than they save?"""
    with suppress(OSError):
        if len(files) <= _SMALL_JOB_FILES:
            return sum(os.path.getsize(f"{root}/{path}") for path in files) < _SMALL_JOB_BYTES
    return False
