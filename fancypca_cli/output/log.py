"""A writer appends a file's whole row to a log of its own, and only then names the file.

So whenever a run is killed, each file that it wrote has a row. A row whose file never came does no
harm. A log stays open while its writer works, since a mounted bucket cannot open one again.
"""

import os
from contextlib import suppress
from threading import get_native_id
from typing import BinaryIO, NamedTuple

from .folder import naming_the_file

_open_logs: dict[tuple[str, int], BinaryIO] = {}  # by run and thread


class Log(NamedTuple):
    start_of_path: str  # which no other run has
    header: bytes

    def append(self, lines: bytes) -> None:
        writer = self.start_of_path, get_native_id()
        if writer not in _open_logs:
            path = f"{self.start_of_path}{os.urandom(4).hex()}.jsonl"
            _open_logs[writer] = open(path, "xb")  # noqa: SIM115
            lines = self.header + lines
        file = _open_logs[writer]
        with naming_the_file(file.name):
            file.write(lines)
            file.flush()

    def close(self) -> None:
        """Those that this process keeps for this run."""
        for writer in list(_open_logs):
            if writer[0] == self.start_of_path:
                with suppress(OSError):  # a full disk may be why
                    _open_logs.pop(writer).close()
