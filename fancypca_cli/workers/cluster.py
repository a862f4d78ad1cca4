"""Workers on a Dask cluster that shares a disk with this process."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

from .. import __version__
from ..errors import FancyPCAError, cause_of
from .batches import Batch, Outcome, is_cancelled

_CONNECT_SECONDS = 3
_FIRST_WORKER_SECONDS = 10


class Cluster:
    def __init__(self, address: str, paths: Sequence[str]) -> None:
        try:
            import distributed
        except ImportError:
            raise FancyPCAError(
                '--scheduler needs the dask extra: pip install ".[dask]" in the clone'
            ) from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its failures are ours to word
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise FancyPCAError(
                f"--scheduler {address}: cannot connect: {cause_of(error)}"
            ) from error
        self._batches: dict[Any, Batch] = {}
        try:
            self._check_workers(paths)
        except BaseException:
            self.close()
            raise
        self.capacity = 3 * sum(self._client.nthreads().values())  # hides the scheduler's delay

    def _check_workers(self, paths: Sequence[str]) -> None:
        self._wait_for_a_worker()
        for worker, (version, unseen) in self._client.run(_probe(), paths).items():
            if version != __version__:
                raise FancyPCAError(
                    f"Dask worker {worker} has fancypca {version}; install {__version__} there"
                )
            if unseen:
                raise FancyPCAError(
                    f"Dask worker {worker} cannot see {unseen[0]}; workers need the same disk "
                    "under the same path"
                )

    def submit(self, batch: Batch) -> None:
        # A bound method travels whole; as an argument, Dask would search every item for tasks.
        self._batches[self._client.submit(_Remote(batch).run, pure=False)] = batch

    def collect(self) -> tuple[Batch, Outcome | None]:
        from distributed import KilledWorker

        try:
            future = self._next_finished()
            batch = self._batches.pop(future)
            return batch, future.result()
        except KilledWorker:
            return batch, None
        except CancelledError as error:
            raise FancyPCAError("lost the Dask scheduler; run again to go on") from error

    def _next_finished(self) -> Any:
        from distributed import wait

        while not (finished := [future for future in self._batches if future.done()]):
            try:
                with self._client.as_current():
                    wait(
                        list(self._batches), timeout=_CONNECT_SECONDS, return_when="FIRST_COMPLETED"
                    )
            except TimeoutError:
                self._wait_for_a_worker()
        return finished[0]

    def _wait_for_a_worker(self) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise FancyPCAError(
                "the Dask cluster has no workers; start some, and run again"
            ) from None

    def close(self) -> None:
        self._client.close()  # the scheduler drops the tasks of a client that has left


class _Remote(NamedTuple):
    batch: Batch

    def run(self) -> Outcome:
        """Dask lets a task run on after its client has gone, but marks it as cancelled."""
        from distributed import get_worker

        worker = get_worker()
        task = worker.state.tasks[worker.get_current_task()]
        is_cancelled.set(lambda: task.state == "cancelled")
        return self.batch.run()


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
