"""Hand out items in batches, a bounded number at a time, and survive the death of a worker."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import Any, NamedTuple, Protocol

from ..errors import BadFile, FancyPCAError, cause_of
from ..progress import Advance, progress_bar

_BATCH_SECONDS = 0.05  # long against the cost of a message, short against a person's patience
_LARGEST_BATCH = 512
_DEATHS_TO_FAIL = 2  # one may be bad luck; alone and twice, it is the file
_REPORT_SECONDS = 0.2

is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)
_progress: ContextVar[_Progress | None] = ContextVar("progress", default=None)


def stop_if_cancelled() -> None:
    """Call this before each write. A pool's workers are killed, but a cluster's cannot be."""
    if is_cancelled.get()():
        raise FancyPCAError("the run has stopped")


def report_progress(fraction: float) -> None:
    """For a task that takes long over one item. It may also stop here."""
    stop_if_cancelled()
    if progress := _progress.get():
        progress.reach(fraction)


class _Progress:
    """How far a batch has come, in items, and how much of that the bar has been told."""

    def __init__(self, advance: Advance) -> None:
        self._advance, self._time = advance, time.monotonic()
        self.finished = 0
        self.reported = 0.0

    def reach(self, fraction: float) -> None:
        gain = self.finished + fraction - self.reported
        if gain > 0 and time.monotonic() > self._time + _REPORT_SECONDS:
            self._advance(gain)
            self.reported += gain
            self._time = time.monotonic()


@cache
def _keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it reuses smaller ones.

    Otherwise it faults in fresh pages for every image, which takes up to a quarter of the time.
    """
    bytes(30 << 20)


class Sum(Protocol):
    """Notes that a whole batch shares, since a record for each tiny file would cost too much."""

    def add(self, other: Any) -> None: ...


class Batch(NamedTuple):
    task: Callable[..., Any]
    items: list[Any]
    kind_of_sum: type[Sum] | None = None
    deaths: int = 0

    def run(self, advance: Advance) -> Outcome:
        _keep_freed_memory()
        start, results, progress = time.perf_counter(), [], _Progress(advance)
        notes = [self.kind_of_sum()] if self.kind_of_sum else []
        earlier = _progress.set(progress)
        try:
            for item in self.items:
                results.append(self._result_of(item, *notes))
                progress.finished += 1
        finally:
            _progress.reset(earlier)
        return Outcome(results, time.perf_counter() - start, progress.reported, *notes)

    def _result_of(self, *arguments: Any) -> Any:
        try:
            return self.task(*arguments)
        except (BadFile, MemoryError) as error:
            return BadFile(cause_of(error))  # a new one, which holds no pixels alive


class Outcome(NamedTuple):
    results: list[Any]
    seconds: float
    reported: float = 0  # the items that the bar has been told of already
    notes: Sum | None = None


class Executor(Protocol):
    """Unlike `concurrent.futures`, this says which batch a dead worker had, and carries on."""

    capacity: int

    def submit(self, batch: Batch) -> None: ...

    def collect(self, advance: Advance) -> tuple[Batch, Outcome | None]:
        """Wait for any batch, passing on all progress. It has no outcome if its worker died."""

    def close(self) -> None:
        """Stop at once, whatever is in flight."""


class InProcess:
    capacity = 1

    def submit(self, batch: Batch) -> None:
        self._batch = batch

    def collect(self, advance: Advance) -> tuple[Batch, Outcome]:
        return self._batch, self._batch.run(advance)

    def close(self) -> None:
        pass


class Workers(NamedTuple):
    executor: Executor
    progress: bool

    def map[Item, Result](
        self,
        task: Callable[[Item], Result] | Callable[[Item, Any], Result],
        items: Iterable[Item],
        *,
        stage: str,
        total: int | None,
        notes: Sum | None = None,
    ) -> Iterator[tuple[Item, Result | BadFile]]:
        """Yield each item with its result, in any order. A task may be run more than once.

        With `notes`, the task also gets new ones of that kind, which are then added to these.
        """
        work = Batch(task, [], type(notes) if notes else None)
        queue = _Queue(self.executor, work, iter(items), total)
        queue.fill()
        with progress_bar(self.progress and queue.in_flight > 0, stage, total) as advance:
            while queue.in_flight:
                batch, outcome = queue.collect(advance)
                queue.fill()
                if outcome:
                    if notes and outcome.notes:
                        notes.add(outcome.notes)
                    yield from zip(batch.items, outcome.results, strict=True)
                    advance(len(batch.items) - outcome.reported)


class _Queue:
    """Keeps an executor busy with batches that take about `_BATCH_SECONDS` each."""

    def __init__(
        self, executor: Executor, work: Batch, items: Iterator[Any], total: int | None
    ) -> None:
        self._executor, self._work, self._items = executor, work, items
        self._left = sys.maxsize if total is None else total
        self._retries: deque[Batch] = deque()
        self._size = 1
        self.in_flight = 0

    def fill(self) -> None:
        while self.in_flight < self._executor.capacity and (batch := self._next_batch()):
            self._executor.submit(batch)
            self.in_flight += 1

    def _next_batch(self) -> Batch | None:
        if self._retries:
            return self._retries.popleft()
        # Batches shrink towards the end, so that all workers finish together.
        size = min(self._size, self._left // self._executor.capacity // 2)
        items = list(islice(self._items, max(size, 1)))
        if not items:
            return None
        self._left -= len(items)
        return self._work._replace(items=items)

    def collect(self, advance: Advance) -> tuple[Batch, Outcome | None]:
        """A batch that is to be tried again has no outcome."""
        batch, outcome = self._executor.collect(advance)
        self.in_flight -= 1
        if outcome:
            fitting = int(_BATCH_SECONDS * len(batch.items) / max(outcome.seconds, 1e-6))
            self._size = max(min(fitting, 4 * self._size, _LARGEST_BATCH), 1)
            return batch, outcome

        deaths = batch.deaths + (len(batch.items) == 1)
        if deaths < _DEATHS_TO_FAIL:
            self._retries.extend(batch._replace(items=[one], deaths=deaths) for one in batch.items)
            return batch, None
        failure = BadFile("its worker died, from lack of memory or a decoder's crash")
        return batch, Outcome([failure], seconds=0)
