"""Bounded reads and all-or-nothing writes."""

import errno
import json
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import get_native_id
from typing import Any, BinaryIO

from .errors import BadFile, FancyPCAError, cause_of

StrPath = str | os.PathLike[str]
Chunks = Iterable[bytes | memoryview]

MEGABYTE = 1_000_000
TEMPORARY_PREFIX = ".fancypca-part-"
_TOKEN = os.urandom(4).hex()  # thread ids repeat across the machines that share a disk


def read_file(path: StrPath, limit: int) -> bytes:
    """Return the bytes of a regular file of at most `limit` bytes."""
    try:
        with open(path, "rb", buffering=0) as file:
            check_size(os.fstat(file.fileno()).st_size, limit)
            return file.readall()
    except (OSError, MemoryError) as error:
        dangling = isinstance(error, FileNotFoundError) and os.path.islink(path)
        raise BadFile("a link to nothing" if dangling else cause_of(error)) from error


@contextmanager
def open_input(path: StrPath) -> Iterator[BinaryIO]:
    """A file or a pipe that the user named; `-` is stdin."""
    if path == "-" and sys.stdin is None:
        raise BadFile("it is closed")
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            yield file
    except OSError as error:
        raise BadFile(cause_of(error)) from error


def refuse_url(path: StrPath) -> None:
    """Python would take `s3://bucket` for a folder called `s3:`. pathlib drops one slash."""
    if re.match(r"[A-Za-z][\w+.-]+:/", os.fspath(path)):
        raise FancyPCAError(
            f"{path}: URLs are not supported; use a local or mounted path, and sync it yourself"
        )


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise BadFile(f"larger than the limit of {limit / MEGABYTE:,.0f} MB")


def parse_json(data: bytes | str, **options: Any) -> Any:
    try:
        return json.loads(data, **options)
    except RecursionError:
        raise BadFile("nested too deeply") from None
    except UnicodeDecodeError as error:
        raise BadFile(f"not UTF-8 at byte {error.start}; save it as UTF-8") from error
    except json.JSONDecodeError as error:
        raise BadFile(f"not valid JSON: {error}") from error
    except ValueError as error:
        raise BadFile("it has a number with thousands of digits") from error


def decode_text(data: bytes) -> str:
    """Bytes that are not UTF-8 survive, as they do in file names."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise BadFile("saved as UTF-16; save it as UTF-8")
    return data.decode("utf-8-sig", "surrogateescape")


def encode_text(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def temporary_beside(path: str) -> str:
    """A hidden name, with no image suffix, that no other writer is using."""
    return f"{path[: path.rfind(os.sep) + 1]}{TEMPORARY_PREFIX}{_TOKEN}-{get_native_id()}"


@contextmanager
def temporary_file(path: str, chunks: Chunks, mode: int, *, sync: bool = False) -> Iterator[str]:
    """Write a file beside `path`, for the caller to give it a name. Otherwise it is removed."""
    temporary = temporary_beside(path)
    try:
        with open(temporary, "xb", buffering=1 << 16, opener=partial(os.open, mode=mode)) as file:
            file.writelines(chunks)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        yield temporary
    finally:
        with suppress(OSError):
            os.unlink(temporary)


def write_atomically(path: str, chunks: Chunks, mode: int = 0o666, *, sync: bool = False) -> None:
    """However the process ends, `path` holds either all of the chunks or what it held before."""
    with temporary_file(path, chunks, mode, sync=sync) as temporary:
        os.replace(temporary, path)


def give_new_name(temporary: str, path: str) -> None:
    """Raise FileExistsError if the name is taken."""
    try:
        os.link(temporary, path)
    except FileExistsError:
        raise
    except OSError:  # a disk without hard links
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path) from None
        os.rename(temporary, path)


def create_atomically(path: str, chunks: Sequence[bytes | memoryview], mode: int) -> None:
    """Write a whole file under a name that is free. On Linux, it needs no other name first."""
    try:
        file = os.open(path[: path.rfind(os.sep) + 1], os.O_TMPFILE | os.O_WRONLY, mode)
        try:
            if os.writev(file, chunks) == sum(map(len, chunks)):
                # With a `dir_fd`, Python calls linkat, which follows this link to the file itself.
                return os.link(f"/proc/self/fd/{file}", path, src_dir_fd=file)
        finally:
            os.close(file)
    except FileExistsError:
        raise
    except (OSError, AttributeError):
        pass  # another system or disk, or else an error that is about to come again
    with temporary_file(path, chunks, mode) as temporary:
        return give_new_name(temporary, path)


def check_replaceable(path: StrPath, kind: str, is_that_kind: Callable[[Path], bool]) -> None:
    """Refuse to write over anything but an empty file or an earlier file of the same kind."""
    refuse_url(path)
    target = Path(path)
    if os.fspath(path).endswith(os.sep):
        raise FancyPCAError(f"{path}: is a folder's name; give -o the name of a file")
    if target.exists() and not (
        target.is_file() and (target.stat().st_size == 0 or is_that_kind(target))
    ):
        raise FancyPCAError(f"{path}: exists and is not a {kind}; choose another name with -o")


def save(path: StrPath, data: bytes) -> None:
    """Write one file that the user named, through a link if it is one. It keeps its mode."""
    refuse_url(path)
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        with temporary_file(str(target), [data], mode or 0o666, sync=True) as temporary:
            if mode is not None:
                os.chmod(temporary, mode)  # or the umask would narrow it
            os.replace(temporary, target)
    except OSError as error:
        raise FancyPCAError(f"{path}: cannot write: {cause_of(error)}") from error
