"""Files in OUT. Nothing here follows a link, so nothing outside OUT is written or removed."""

import errno
import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

from ..errors import BadFile, FancyPCAError
from ..files import TEMPORARY_PREFIX, create_atomically, temporary_beside, write_atomically
from ..own_files import JOURNAL_STEM, marks_output

_BAD_NAME = {
    errno.ENAMETOOLONG: "the name of its copy would be too long for the disk; shorten its name",
    errno.EILSEQ: "the output disk does not allow its name; rename it",
    errno.EINVAL: "the output disk does not allow its name; rename it",
    errno.EISDIR: "a folder has the name of its copy; rename one of them",
}


class Entry(Enum):
    """What lies under a name."""

    NOTHING = "nothing"
    FILE = "file"
    LINK = "link"
    OTHER = "other"


class OutputFolder(NamedTuple):
    path: str

    def entry(self, name: str) -> Entry:
        try:
            mode = os.lstat(f"{self.path}/{name}").st_mode
        except OSError as error:
            if error.errno == errno.ENOENT or error.errno in _BAD_NAME:
                return Entry.NOTHING
            raise
        return (
            Entry.FILE if stat.S_ISREG(mode) else Entry.LINK if stat.S_ISLNK(mode) else Entry.OTHER
        )

    def check_folders(self, folders: Iterable[str]) -> None:
        """Each must be a real folder, or not be there yet. Give parents before their children."""
        for folder in folders:
            if folder and (entry := self.entry(folder)) in (Entry.FILE, Entry.LINK):
                raise FancyPCAError(
                    f"{self.path}/{folder} is a {entry.value} where a folder is needed; "
                    "move it away, or use another -o"
                )

    def ignores_case(self) -> bool:
        names = os.listdir(self.path) if os.path.isdir(self.path) else []
        marker = next(filter(marks_output, names), JOURNAL_STEM)
        return marker.upper() not in names and self.entry(marker.upper()) is Entry.FILE

    def write(self, name: str, chunks: Sequence[bytes | memoryview]) -> None:
        path = f"{self.path}/{name}"
        try:
            try:
                create_atomically(path, chunks)
            except FileNotFoundError:  # rarer, and so cheaper, than asking first
                os.makedirs(os.path.dirname(path), exist_ok=True)
                create_atomically(path, chunks)
        except OSError as error:
            if error.errno in _BAD_NAME:
                raise BadFile(_BAD_NAME[error.errno]) from error
            raise

    def stream(self, name: str, chunks: Iterable[bytes]) -> None:
        path = f"{self.path}/{name}"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        write_atomically(path, chunks)

    def holds(self, name: str, chunks: Iterable[bytes]) -> bool:
        """Is there a regular file of that name, with exactly these bytes?"""
        if self.entry(name) is not Entry.FILE:
            return False
        with open(f"{self.path}/{name}", "rb") as file:
            return all(file.read(len(chunk)) == chunk for chunk in chunks) and not file.read(1)

    def links_to(self, name: str, target: str) -> bool:
        return self.entry(name) is Entry.LINK and os.readlink(f"{self.path}/{name}") == target

    def link(self, name: str, target: str) -> None:
        path = f"{self.path}/{name}"
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.symlink(target, temporary := temporary_beside(path))
        os.replace(temporary, path)

    def remove(self, name: str) -> bool:
        is_there = self.entry(name) in (Entry.FILE, Entry.LINK)
        if is_there:
            os.unlink(f"{self.path}/{name}")
        return is_there

    def prune(self, folder: str) -> None:
        """Remove a folder, and those above it, while empty: a loader would take it for a class."""
        while folder:
            with suppress(OSError):
                os.rmdir(f"{self.path}/{folder}")
            folder = os.path.dirname(folder)

    def remove_temporary_files(self) -> None:
        """A killed process leaves the file that it was writing."""
        pending = [self.path]
        while pending:
            with suppress(PermissionError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    elif entry.name.startswith(TEMPORARY_PREFIX):
                        os.unlink(entry)
