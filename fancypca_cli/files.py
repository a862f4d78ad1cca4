"""Bounded reads and all-or-nothing writes."""

import json
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import get_native_id
from typing import Any, BinaryIO

from .errors import BadFile, FancyPCAError, cause_of
from .system import StrPath as StrPath
from .system import real_path, replace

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
        if isinstance(error, FileNotFoundError) and os.path.islink(path):
            raise BadFile("a link to nothing") from error
        raise BadFile(cause_of(error)) from error


@contextmanager
def open_input(path: StrPath) -> Iterator[BinaryIO]:
    """A file or a pipe that the user named; `-` is stdin."""
    if path == "-" and sys.stdin is None:
        raise BadFile("it is closed")
    if os.path.isdir(path) and path != "-":  # Windows would say that permission is denied
        raise BadFile("is a directory")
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
    return f"{path[: path.rfind('/') + 1]}{TEMPORARY_PREFIX}{_TOKEN}-{get_native_id()}"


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
        replace(temporary, path)


def check_replaceable(path: StrPath, kind: str, is_that_kind: Callable[[Path], bool]) -> None:
    """Refuse to write over anything but an empty file or an earlier file of the same kind."""
    refuse_url(path)
    target = Path(path)
    if os.fspath(path).endswith(("/", os.sep)):
        raise FancyPCAError(f"{path}: is a folder's name; give -o the name of a file")
    if target.exists() and not (
        target.is_file() and (target.stat().st_size == 0 or is_that_kind(target))
    ):
        raise FancyPCAError(f"{path}: exists and is not a {kind}; choose another name with -o")


def save(path: StrPath, data: bytes) -> None:
    """Write one file that the user named, through a link if it is one. It keeps its mode."""
    refuse_url(path)
    target = Path(real_path(path))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = None
        if target.exists():
            mode = stat.S_IMODE(target.stat().st_mode)
        with temporary_file(target.as_posix(), [data], mode or 0o666, sync=True) as temporary:
            if mode is not None:
                os.chmod(temporary, mode)  # or the umask would narrow it
            replace(temporary, target)
    except OSError as error:
        raise FancyPCAError(f"{path}: cannot write: {cause_of(error)}") from error
