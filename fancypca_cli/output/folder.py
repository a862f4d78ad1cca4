"""Files in OUT. Nothing here follows a link, so nothing outside OUT is written or removed."""

import errno
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from .. import system
from ..dataset.tree.paths import folder_of, name_of, upwards
from ..dataset.tree.source import Source
from ..errors import BadFile, FancyPCAError
from ..files import TEMPORARY_PREFIX, temporary_beside
from ..own_files import LOCK_STEM, marks_output
from .found import OTHER, Found
from .rows import Checksum, Row

_draft_numbers = itertools.count()


class Draft:
    """A file of any size that is written piece by piece, and gets its name when it is whole."""

    def __init__(self, path: str, mode: int) -> None:
        self._path, self.checksum = path, Checksum(0, 0)
        self._temporary = f"{temporary_beside(path)}-{next(_draft_numbers)}.draft"
        opener = partial(os.open, mode=mode)
        self._file = open(self._temporary, "xb", buffering=1 << 16, opener=opener)  # noqa: SIM115

    def write(self, chunks: Sequence[bytes | memoryview]) -> None:
        with naming_the_file(self._path):
            self._file.writelines(chunks)
        self.checksum = Checksum.of(chunks, *self.checksum)

    def name(self, *, replace: bool) -> None:
        self._file.close()
        if not replace:
            system.give_new_name(self._temporary, self._path)
            return
        mode = os.stat(self._temporary).st_mode
        if (kept := mode & os.lstat(self._path).st_mode) != mode:  # it was made more private
            os.chmod(self._temporary, kept)
        system.replace(self._temporary, self._path)

    def __enter__(self) -> Draft:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # a full disk may be why
            self._file.close()
        with suppress(OSError):
            os.unlink(self._temporary)


class NewFile(NamedTuple):
    row: Row
    data: Sequence[bytes | memoryview] | Draft = ()  # a link has none


class OutputFolder(NamedTuple):
    path: str
    source: Source  # a folder here is no more open than the one that it mirrors
    as_source: Source  # to read its own pictures

    @classmethod
    def at(cls, path: str, source: Source) -> OutputFolder:
        return cls(path, source, Source(path, source.max_pixels))

    def create(self) -> None:
        os.makedirs(self.path, _folder_mode(self.source.root), exist_ok=True)

    def look(self, name: str) -> Found | None:
        if not system.can_store(name):
            return None
        try:
            status = os.lstat(f"{self.path}/{name}")
        except FileNotFoundError:
            return None
        except OSError as error:
            if system.why_name_is_refused(error):
                return None
            raise
        return Found(self.as_source, name, status)

    def check_folders(self, folders: Iterable[str]) -> None:
        """Each must be a real folder, or not be there yet."""
        for folder in sorted(folders):
            if folder and (found := self.look(folder)) and found.kind != OTHER:
                raise FancyPCAError(
                    f"{found.path} is a {found.kind} where a folder is needed; "
                    "move it away, or use another -o"
                )

    def top_names(self) -> list[str]:
        if not os.path.isdir(self.path):  # as in a dry run
            return []
        return os.listdir(self.path)

    def ignores_case(self) -> bool:
        names = self.top_names()
        for name in names:
            if marks_output(name) or name.startswith(LOCK_STEM):
                return name.upper() not in names and self.look(name.upper()) is not None
        return False

    def put(self, file: NewFile, mode: int, *, replace: bool) -> None:
        """Unless it is to `replace` one, raise FileExistsError if the name is taken."""
        row, data = file
        path = f"{self.path}/{row.output}"
        with naming_the_file(path):
            if isinstance(data, Draft):
                data.name(replace=replace)
            elif row.link is not None:
                self._make_folder_for(row.output, row.source)
                if replace:
                    os.unlink(path)
                system.link_to_folder(row.link, path)
            elif replace or not system.create_unnamed(path, data, mode):
                with self.draft(row.output, row.source, mode) as draft:
                    draft.write(data)
                    draft.name(replace=replace)

    def draft(self, name: str, source: str, mode: int) -> Draft:
        path = f"{self.path}/{name}"
        with naming_the_file(path):
            self._make_folder_for(name, source)
            return Draft(path, mode)

    def _make_folder_for(self, name: str, source: str) -> None:
        if not system.can_store(name):
            raise OSError(errno.EILSEQ, os.strerror(errno.EILSEQ), name)
        folder, mirrored = os.path.dirname(name), os.path.dirname(source)
        if folder and not os.path.isdir(f"{self.path}/{folder}"):
            self._make_folder_for(folder, mirrored)
            mode = _folder_mode(f"{self.source.root}/{mirrored}")
            os.makedirs(f"{self.path}/{folder}", mode, exist_ok=True)

    def is_source(self, name: str, source: str) -> bool:
        """A source may be a link to a file that lies in OUT."""
        real = system.real_path(f"{self.source.root}/{source}")
        return system.lies_in(real, f"{self.path}/{name}")

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):  # a cluster may run a task twice
            os.unlink(f"{self.path}/{name}")

    def remove_if_empty(self, folders: Iterable[str]) -> None:
        """A loader would take an empty one for a class."""
        for folder in sorted(folders, reverse=True):
            if folder and system.can_store(folder):
                with suppress(OSError):
                    os.rmdir(f"{self.path}/{folder}")

    def remove_temporary_files(self) -> None:
        """A killed process leaves the file that it was writing."""
        for name in [name for name in self.files() if name_of(name).startswith(TEMPORARY_PREFIX)]:
            self.remove(name)
            self.remove_if_empty(upwards(folder_of(name)))

    def files(self) -> Iterator[str]:
        pending = [""]
        while pending:
            folder = pending.pop()
            with suppress(PermissionError), os.scandir(f"{self.path}/{folder}") as entries:
                for entry in entries:
                    if system.is_a_real_folder(entry):
                        pending.append(f"{folder}{entry.name}/")
                    else:
                        yield folder + entry.name


class naming_the_file:
    """An error gets its file's path. A name that the disk refuses fails one file, not the run."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError):
            if cause := system.why_name_is_refused(error):
                raise BadFile(cause) from error
            error.filename, error.filename2 = self._path, None


def _folder_mode(mirrored: str) -> int:
    return os.stat(mirrored).st_mode & 0o777 | 0o700  # the owner has to write there
