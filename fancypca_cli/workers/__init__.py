"""Run a task over many files: in this process, in a pool, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from ..files import MEGABYTE
from ..options import Options
from ..system import MOST_WORKERS
from .batches import Executor, InProcess, Workers
from .cpus import usable_cpus

SMALL_JOB_FILES, _SMALL_JOB_BYTES = 32, MEGABYTE


@contextmanager
def start_workers(
    options: Options,
    root: str,
    files: Sequence[str],
    shared: Sequence[str] = (),
    clean_up: Callable[[], None] | None = None,
) -> Iterator[Workers]:
    """`files` are the pictures in `root` to be worked on; all workers must also see `shared`.

    `clean_up` runs at the end in those workers that outlive the job.
    """
    executor: Executor
    if options.scheduler:
        from .cluster import Cluster

        executor = Cluster(options.scheduler, [root, *shared], clean_up)
    else:
        executor = _local(min(_count(options, _is_small(root, files)), len(files)))
    with closing(executor):
        yield Workers(executor, options.progress)


@contextmanager
def start_local_workers(options: Options, is_small: bool) -> Iterator[Workers]:
    with closing(_local(_count(options, is_small))) as executor:
        yield Workers(executor, options.progress)


def _count(options: Options, is_small: bool) -> int:
    if options.workers:
        return options.workers
    return 1 if is_small else usable_cpus()


def _local(count: int) -> Executor:
    if count <= 1:
        return InProcess()
    from .pool import Pool

    return Pool(min(count, MOST_WORKERS))


def _is_small(root: str, files: Sequence[str]) -> bool:
    """Would starting workers take longer than they save?"""
    with suppress(OSError):
        if len(files) <= SMALL_JOB_FILES:
            return sum(os.path.getsize(f"{root}/{path}") for path in files) < _SMALL_JOB_BYTES
    return False
