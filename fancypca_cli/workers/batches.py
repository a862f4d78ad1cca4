"""Hand out items in batches, a bounded number at a time, and survive the death of a worker."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeVar

from ..errors import BadFile, FancyPCAError, cause_of
from ..progress import progress_bar

Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCH_SECONDS = 0.05  # long against the cost of a message, short against a person's patience
_LARGEST_BATCH = 512
_DEATHS_TO_FAIL = 2  # one may be bad luck; alone and twice, it is the file


is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)


def stop_if_cancelled() -> None:
    """Call this before each write. A pool's workers are killed, but a cluster's cannot be."""
    if is_cancelled.get()():
        raise FancyPCAError("the run has stopped")


@cache
def _keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it reuses smaller ones.

    Otherwise it faults in fresh pages for every image, which takes up to a quarter of the time.
    """
    bytes(30 << 20)


class Batch(NamedTuple):
    task: Callable[[Any], Any]
    items: list[Any]
    deaths: int = 0

    def run(self) -> "Outcome":
        _keep_freed_memory()
        start, results = time.perf_counter(), []
        for item in self.items:
            try:
                results.append(self.task(item))
            except (BadFile, MemoryError) as error:
                results.append(BadFile(cause_of(error)))  # a new one, which holds no pixels alive
        return Outcome(results, time.perf_counter() - start)


class Outcome(NamedTuple):
    results: list[Any]
    seconds: float


class Executor(Protocol):
    """Unlike `concurrent.futures`, this says which batch a dead worker had, and carries on."""

    capacity: int

    def submit(self, batch: Batch) -> None: ...

    def collect(self) -> tuple[Batch, Outcome | None]:
        """Wait for any batch. It has no outcome if its worker died."""

    def close(self) -> None:
        """Stop at once, whatever is in flight."""


class InProcess:
    capacity = 1

    def submit(self, batch: Batch) -> None:
        self._batch = batch

    def collect(self) -> tuple[Batch, Outcome]:
        return self._batch, self._batch.run()

    def close(self) -> None:
        pass


class Workers(NamedTuple):
    executor: Executor
    progress: bool

    def map(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        *,
        stage: str,
        total: int | None,
        before_submit: Callable[[list[Item]], object] = lambda items: None,
    ) -> Iterator[tuple[Item, Result | BadFile]]:
        """Yield each item with its result, in any order. A task may be run more than once."""
        executor, waiting = self.executor, iter(items)
        retries: deque[Batch] = deque()
        size, in_flight, left = 1, 0, sys.maxsize if total is None else total

        def fill() -> None:
            nonlocal in_flight, left
            while in_flight < executor.capacity:
                if retries:
                    executor.submit(retries.popleft())
                # Batches shrink towards the end, so that all workers finish together.
                elif taken := list(
                    islice(waiting, max(min(size, left // executor.capacity // 2), 1))
                ):
                    left -= len(taken)
                    before_submit(taken)
                    executor.submit(Batch(task, taken))
                else:
                    return
                in_flight += 1

        fill()
        with progress_bar(self.progress and in_flight > 0, stage, total) as advance:
            while in_flight:
                batch, outcome = executor.collect()
                in_flight -= 1
                results = []
                if outcome:
                    results = outcome.results
                    fitting = int(_BATCH_SECONDS * len(results) / max(outcome.seconds, 1e-6))
                    size = max(min(fitting, 4 * size, _LARGEST_BATCH), 1)
                elif (deaths := batch.deaths + (len(batch.items) == 1)) < _DEATHS_TO_FAIL:
                    retries.extend(Batch(task, [item], deaths) for item in batch.items)
                else:
                    results = [BadFile("its worker died, from lack of memory or a decoder's crash")]
                fill()
                yield from zip(batch.items, results, strict=False)
                advance(len(results))
