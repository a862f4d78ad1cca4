"""Workers on a Dask cluster that shares a disk with this process."""

import logging
import time
from asyncio import CancelledError
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from threading import Thread
from typing import Any, NamedTuple

from .. import __version__
from ..errors import FancyPCAError, cause_of
from ..progress import Advance
from .batches import Batch, Outcome, is_cancelled

_CONNECT_SECONDS = 3
_FIRST_WORKER_SECONDS = 10
_RECOUNT_SECONDS = 1
_SILENT_SECONDS = 60


class Cluster:
    def __init__(
        self, address: str, paths: Sequence[str], clean_up: Callable[[], None] | None = None
    ) -> None:
        self._clean_up = clean_up
        try:
            import distributed
        except ImportError:
            raise FancyPCAError(
                '--scheduler needs the dask extra: pip install ".[dask]" in the clone'
            ) from None
        for name in "distributed", "distributed.client":  # its failures are ours to word
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self._client = _in_time(
                lambda: distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise FancyPCAError(
                f"--scheduler {address}: cannot connect: {cause_of(error)}"
            ) from error
        self._batches: dict[Any, Batch] = {}
        self._paths, self._checked = paths, set[str]()
        self._topic, self._gains = f"fancypca-{self._client.id}", deque[float]()
        try:
            with _talking_to_the_scheduler():
                _in_time(self._count_workers)
                self._client.subscribe_topic(
                    self._topic, lambda e: self._gains.append(e[1]["gain"])
                )
        except BaseException:
            self.close()
            raise

    def _count_workers(self) -> None:
        """Workers may join at any time, and each is checked when it is first seen."""
        threads, self._counted = self._threads_of_workers(), time.monotonic()
        if new := sorted(threads.keys() - self._checked):
            self._check_workers(new)
        self.capacity = 3 * sum(threads.values())  # hides the scheduler's delay

    def _check_workers(self, workers: list[str]) -> None:
        answers = self._client.run(_probe(), self._paths, workers=workers, on_error="ignore")
        self._checked.update(answers)
        for worker, (version, unseen) in answers.items():
            if version != __version__:
                raise FancyPCAError(_other_version(worker, version, __version__))
            if unseen:
                raise FancyPCAError(
                    f"Dask worker {worker} cannot see {unseen[0]}; workers need the same disk "
                    "under the same path"
                )

    def submit(self, batch: Batch) -> None:
        remote = _Remote(batch, self._topic, __version__)
        # A bound method travels whole; as an argument, Dask would search every item for tasks.
        with _talking_to_the_scheduler():
            self._batches[self._client.submit(remote.run, pure=False)] = batch

    def collect(self, advance: Advance) -> tuple[Batch, Outcome | None]:
        from distributed import KilledWorker

        with _talking_to_the_scheduler():
            future = self._next_finished(advance)
            batch, failure = self._batches.pop(future), future.exception()
            if failure is None:
                return batch, future.result()
        if isinstance(failure, KilledWorker):
            return batch, None
        raise failure

    def _next_finished(self, advance: Advance) -> Any:
        from distributed import wait

        while True:
            while self._gains:
                advance(self._gains.popleft())
            if time.monotonic() > self._counted + _RECOUNT_SECONDS:
                _in_time(self._count_workers)
            if finished := [future for future in self._batches if future.done()]:
                return finished[0]
            with suppress(TimeoutError), self._client.as_current():
                wait(list(self._batches), timeout=_RECOUNT_SECONDS, return_when="FIRST_COMPLETED")

    def _threads_of_workers(self) -> dict[str, int]:
        """Dask's own wait would overlook a worker that has paused for want of memory."""
        deadline = time.monotonic() + _FIRST_WORKER_SECONDS
        while time.monotonic() < deadline:
            if threads := self._client.nthreads():
                return dict(threads)
            time.sleep(0.1)
        raise FancyPCAError("the Dask cluster has no workers; start some, and run again")

    def close(self) -> None:
        if self._clean_up:
            with suppress(FancyPCAError), _talking_to_the_scheduler():
                clean_up = partial(self._client.run, self._clean_up, on_error="ignore")
                _in_time(clean_up, _CONNECT_SECONDS)
        with suppress(TimeoutError):  # the scheduler drops the tasks of a client that has left
            _in_time(self._client.close, _CONNECT_SECONDS)


def _other_version(worker: str, found: str, wanted: str) -> str:
    return f"Dask worker {worker} has fancypca {found}; install {wanted} there"


def _in_time[Result](call: Callable[[], Result], seconds: float | None = None) -> Result:
    """A machine that has lost its power closes no connection, and Dask would wait for ever."""
    answer: Future[Result] = Future()

    def run() -> None:
        try:
            answer.set_result(call())
        except BaseException as error:
            answer.set_exception(error)

    Thread(target=run, daemon=True).start()
    return answer.result(seconds or _SILENT_SECONDS)


@contextmanager
def _talking_to_the_scheduler() -> Iterator[None]:
    """Dask reports its loss in many ways, some of which would pass for errors of the disk."""
    try:
        yield
    except FancyPCAError:
        raise
    except (Exception, CancelledError) as error:
        raise FancyPCAError("lost the Dask scheduler; run again to go on") from error


class _Remote(NamedTuple):
    batch: Batch
    topic: str  # of the events that move the bar
    version: str  # the client's

    def run(self) -> Outcome:
        """Dask lets a task run on after its client has gone, but marks it as cancelled."""
        from distributed import get_worker

        worker = get_worker()
        if self.version != __version__:  # it may have joined since the last check
            raise FancyPCAError(_other_version(worker.address, __version__, self.version))
        task = worker.state.tasks[worker.get_current_task()]
        is_cancelled.set(lambda: task.state == "cancelled")
        return self.batch.run(lambda gain: worker.log_event(self.topic, {"gain": gain}))


def _probe() -> Callable[[Sequence[str]], tuple[str, list[str]]]:
    """A local function is sent by value, so it runs even where fancypca is not installed."""

    def probe(paths: Sequence[str]) -> tuple[str, list[str]]:
        import os

        try:
            from fancypca_cli import __version__ as version
        except ImportError:
            version = "missing"
        return version, [path for path in paths if not os.path.exists(path)]

    return probe
