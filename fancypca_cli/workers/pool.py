"""Worker processes, each on a pipe of its own.

`ProcessPoolExecutor` shares one queue between its workers, so a worker that is killed breaks
the whole pool, or hangs it if that happens half-way through a message.
"""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any, Protocol

from .. import system
from ..errors import FancyPCAError
from ..progress import Advance
from .batches import Batch, Outcome

Connection = Any  # one end of a pipe, whose class depends on the system


class _Worker(Protocol):
    def kill(self) -> None: ...

    def wait(self) -> int | None:
        """Return its exit code."""


class _Forked:
    """Ready at once, with everything imported."""

    def __init__(self, pipe: Connection) -> None:
        context: Any = multiprocessing.get_context("fork")
        self._process = context.Process(target=_serve, args=(pipe, _await_parent), daemon=True)
        self._process.start()

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> int | None:
        self._process.join()
        code: int | None = self._process.exitcode
        return code


class _Fresh:
    """A new interpreter. It inherits no lock, and does not import the caller's script."""

    def __init__(self, pipe: Connection) -> None:
        path = [entry for entry in sys.path if isinstance(entry, str)]
        script = f"import sys; sys.path[:] = {path!r}; from {__name__} import serve; serve()"
        self._lifeline, theirs = multiprocessing.Pipe()  # its end tells the worker that we are gone
        with theirs:
            handles = [pipe.fileno(), theirs.fileno()]
            arguments = ["-X", f"utf8={sys.flags.utf8_mode}", "-c", script, *map(str, handles)]
            environment = {"OPENBLAS_NUM_THREADS": "1"} | dict(os.environ)
            self._process = system.start_python(arguments, handles, environment)

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> int | None:
        code: int = self._process.wait()
        self._lifeline.close()
        return code


def _may_fork() -> bool:
    """A fork copies the locks that other threads hold, and a daemon may not have children."""
    method = multiprocessing.get_start_method(allow_none=True)
    is_usual = method == "fork" or (method is None and sys.platform == "linux")
    return (
        is_usual and threading.active_count() == 1 and not multiprocessing.current_process().daemon
    )


class Pool:
    def __init__(self, count: int) -> None:
        self.capacity = count
        self._processes: dict[Connection, _Worker] = {}
        self._idle: list[Connection] = []
        self._busy: dict[Connection, Batch] = {}
        try:
            self._start(count)
        except BaseException:
            self.close()
            raise

    def _start(self, count: int) -> None:
        started = []
        for _ in range(count):
            ours, theirs = multiprocessing.Pipe()
            # Held back until the worker has its own handlers, and we have it on our list.
            with system.stop_signals_held(), theirs:
                worker = _Forked if _may_fork() else _Fresh
                self._processes[ours] = worker(theirs)
            started.append(ours)
        for pipe in started:
            try:
                pipe.recv()
            except EOFError, OSError:
                if self._processes[pipe].wait() == 1:  # an exception, not a kill
                    raise FancyPCAError("the workers could not start; pass -j 1") from None
            self._idle.append(pipe)

    def submit(self, batch: Batch) -> None:
        pipe = self._idle.pop()
        self._busy[pipe] = batch
        with suppress(OSError):  # `collect` finds out that the worker is dead
            pipe.send(batch)

    def collect(self, advance: Advance) -> tuple[Batch, Outcome | None]:
        while True:
            pipe: Connection = wait(list(self._busy))[0]
            try:
                answer: Outcome | Exception | float = pipe.recv()
            except EOFError, OSError:
                self._stop(pipe)
                self._start(1)
                return self._busy.pop(pipe), None
            if isinstance(answer, Exception):
                raise answer
            if isinstance(answer, Outcome):
                self._idle.append(pipe)
                return self._busy.pop(pipe), answer
            advance(answer)

    def _stop(self, pipe: Connection) -> None:
        process = self._processes.pop(pipe)
        process.kill()
        process.wait()
        pipe.close()

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
        for pipe in list(self._processes):
            self._stop(pipe)


def serve() -> None:
    """Where a new interpreter starts."""
    pipe, lifeline = (system.inherited_pipe(int(handle)) for handle in sys.argv[1:])
    _serve(pipe, lambda: wait([lifeline]))


def _serve(pipe: Connection, await_parent: Callable[[], object]) -> None:
    system.ignore_ctrl_c()  # the parent decides when to stop
    threading.Thread(target=_exit_after, args=(await_parent,), daemon=True).start()
    with suppress(EOFError, OSError):
        pipe.send("ready")
        while True:
            pipe.send(_answer(pipe.recv(), pipe.send))


def _answer(batch: Batch, advance: Advance) -> Outcome | Exception:
    try:
        return batch.run(advance)
    except Exception as error:
        return error


def _await_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()


def _exit_after(await_parent: Callable[[], object]) -> None:
    """A parent that is killed outright cannot stop its workers."""
    await_parent()
    os._exit(1)
