"""Workers on a Dask cluster that shares a disk with this process."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import __version__
from ..errors import FancyPCAError, cause_of
from .batches import Batch, Outcome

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
        try:
            self._client = distributed.Client(
                address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise FancyPCAError(
                f"--scheduler {address}: cannot connect: {cause_of(error)}"
            ) from error
        self._finished = distributed.as_completed(loop=self._client.loop)
        self._batches: dict[Any, Batch] = {}
        try:
            self._check_workers(address, paths)
        except BaseException:
            self.close()
            raise
        self.capacity = 3 * sum(self._client.nthreads().values())  # hides the scheduler's delay

    def _check_workers(self, address: str, paths: Sequence[str]) -> None:
        try:
            self._client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise FancyPCAError(f"--scheduler {address}: it has no workers; start some") from None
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
        future = self._client.submit(batch.run, pure=False)
        self._batches[future] = batch
        self._finished.add(future)

    def collect(self) -> tuple[Batch, Outcome | None]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        future = next(self._finished)
        batch = self._batches.pop(future)
        try:
            return batch, future.result()
        except KilledWorker:
            return batch, None
        except CancelledError as error:
            raise FancyPCAError("lost the Dask scheduler; run again to go on") from error

    def close(self) -> None:
        self._client.close()  # the scheduler drops the tasks of a client that has left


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
