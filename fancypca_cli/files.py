"""Bounded reads and all-or-nothing writes."""

import json
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from threading import get_native_id
from typing import Any

from .errors import BadFile, FancyPCAError, cause_of

StrPath = str | os.PathLike[str]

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
    except ValueError as error:
        raise BadFile(f"not valid JSON: {error}") from error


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


def write_atomically(path: str, chunks: Iterable[bytes | memoryview]) -> None:
    """However the process ends, `path` holds either all of the chunks or what it held before."""
    temporary = temporary_beside(path)
    try:
        with open(temporary, "xb", buffering=1 << 16) as file:
            file.writelines(chunks)
        os.replace(temporary, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary)
        raise


def create_atomically(path: str, chunks: Sequence[bytes | memoryview]) -> None:
    """As `write_atomically`, but quicker: on Linux, a file needs no name until it is whole."""
    try:
        file = os.open(path[: path.rfind(os.sep) + 1], os.O_TMPFILE | os.O_WRONLY, 0o666)
        try:
            if os.writev(file, chunks) == sum(map(len, chunks)):
                return _give_name(file, path)
        finally:
            os.close(file)
    except (OSError, AttributeError):
        pass  # another system or disk, or else an error that is about to come again
    return write_atomically(path, chunks)


def _give_name(file: int, path: str) -> None:
    # With a `dir_fd`, Python calls linkat, which can follow this link to the file itself.
    try:
        os.link(f"/proc/self/fd/{file}", path, src_dir_fd=file)
    except FileExistsError:
        os.link(f"/proc/self/fd/{file}", temporary := temporary_beside(path), src_dir_fd=file)
        os.replace(temporary, path)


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
    """Write one file that the user named, through a link if it is one."""
    refuse_url(path)
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(str(target), [data])
    except OSError as error:
        raise FancyPCAError(f"{path}: cannot write: {cause_of(error)}") from error
