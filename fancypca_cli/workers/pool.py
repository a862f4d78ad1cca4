"""Worker processes, each on a pipe of its own.

`ProcessPoolExecutor` shares one queue between its workers, so a worker that is killed breaks
the whole pool, or hangs it if that happens half-way through a message.
"""

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from ..errors import FancyPCAError
from .batches import Batch, Outcome

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}


class Pool:
    def __init__(self, count: int) -> None:
        self.capacity = count
        self._processes: dict[Connection, multiprocessing.Process] = {}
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
            process = multiprocessing.Process(target=_serve, args=(theirs,), daemon=True)
            # Held back until the worker has its own handlers, and we have it on our list.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
            try:
                process.start()
                self._processes[ours] = process
            finally:
                theirs.close()
                signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            started.append(ours)
        for pipe in started:
            try:
                pipe.recv()
            except (EOFError, OSError):
                self._processes[pipe].join()
                if self._processes[pipe].exitcode == 1:  # an exception, not a kill
                    raise FancyPCAError(
                        "the workers could not start; in a script, call fancypca under "
                        '`if __name__ == "__main__":`, or pass workers=1'
                    ) from None
            self._idle.append(pipe)

    def submit(self, batch: Batch) -> None:
        pipe = self._idle.pop()
        self._busy[pipe] = batch
        with suppress(OSError):  # `collect` finds out that the worker is dead
            pipe.send(batch)

    def collect(self) -> tuple[Batch, Outcome | None]:
        pipe = wait(list(self._busy))[0]
        assert isinstance(pipe, Connection)
        batch = self._busy.pop(pipe)
        try:
            answer: Outcome | Exception = pipe.recv()
        except (EOFError, OSError):
            self._stop(pipe)
            self._start(1)
            return batch, None
        self._idle.append(pipe)
        if isinstance(answer, Exception):
            raise answer
        return batch, answer

    def _stop(self, pipe: Connection) -> None:
        process = self._processes.pop(pipe)
        process.kill()
        process.join()
        pipe.close()

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
        for pipe in list(self._processes):
            self._stop(pipe)


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        pipe.send("ready")
        while True:
            pipe.send(_answer(pipe.recv()))


def _answer(batch: Batch) -> Outcome | Exception:
    try:
        return batch.run()
    except Exception as error:
        return error


def _exit_with_parent() -> None:
    """A parent that is killed outright cannot stop its workers."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
