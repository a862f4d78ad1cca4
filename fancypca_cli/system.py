"""All that differs between Windows and the other systems.

Inside the program every path has forward slashes, which Windows accepts too. So draws, manifests
and indexes are the same everywhere, and a folder can move from one system to another.
"""

import errno
import os
import re
import shlex
import signal
import stat
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from unicodedata import normalize

from .errors import BadFile

StrPath = str | os.PathLike[str]

IS_WINDOWS = sys.platform == "win32"
MOST_WORKERS = 61 if IS_WINDOWS else sys.maxsize  # Windows cannot wait for more at once
STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM]
if sys.platform == "win32":
    import msvcrt

    STOP_SIGNALS.append(signal.SIGBREAK)
else:
    import fcntl

_JUNCTION = 0xA0000003  # the reparse tag of a link to a folder that needs no privilege
_INVALID_NAME = 123
_PAUSES = (0.01, 0.05, 0.2, 0.5)  # in seconds
_LONGEST_WINDOWS_PATH = 247  # of a folder, unless long paths are turned on
_NOT_ON_WINDOWS = re.compile(
    r'[<>:"\\|?*\0-\x1f]|[. ](/|\Z)|(\A|/)(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\.|/|\Z)',
    re.IGNORECASE,
)


def with_slashes(path: StrPath) -> str:
    return os.fspath(path).replace(os.sep, "/")


def absolute_path(path: StrPath) -> str:
    return with_slashes(os.path.abspath(path))


def real_path(path: StrPath) -> str:
    return with_slashes(os.path.realpath(path))


def lies_in(path: str, folder: str) -> bool:
    """Or is it the folder? For real paths, which on macOS keep the case that they were typed in."""
    folder = folder.rstrip("/")
    start = "/".join(path.split("/")[: folder.count("/") + 1])
    if start == folder:
        return True
    if normalize("NFC", start).lower() != normalize("NFC", folder).lower():
        return False
    return os.path.exists(start) and os.path.exists(folder) and os.path.samefile(start, folder)


def quoted(argument: str) -> str:
    """To be pasted into a shell. cmd.exe knows no single quotes."""
    if IS_WINDOWS and shlex.quote(argument) != argument:
        return f'"{argument}"'
    return shlex.quote(argument)


def can_store(name: str) -> bool:
    """On Windows, `a:b` would be a hidden stream of `a`, and `..\\a` would lead out of OUT."""
    return not (IS_WINDOWS and _NOT_ON_WINDOWS.search(name))


def why_name_is_refused(error: OSError) -> str | None:
    """None if the error has another cause."""
    path = str(error.filename2 or error.filename)
    if IS_WINDOWS and error.errno == errno.ENOENT and len(path) > _LONGEST_WINDOWS_PATH:
        return "the path of its copy is too long for Windows; shorten it, or turn on long paths"
    if error.errno == errno.ENAMETOOLONG:
        return "the name of its copy would be too long for the disk; shorten its name"
    # Windows gives EINVAL for every error that has no better number, such as a lost network.
    is_about_the_name = not IS_WINDOWS or getattr(error, "winerror", None) == _INVALID_NAME
    # exFAT's driver for FUSE says that there is no such file, though the folder is there.
    is_denied = error.errno == errno.ENOENT and os.path.isdir(os.path.dirname(path))
    if error.errno == errno.EILSEQ or (
        (error.errno == errno.EINVAL or is_denied) and is_about_the_name
    ):
        return "the output disk does not allow its name; rename it"
    return None


def mode_of_a_copy(source: os.stat_result) -> int:
    """Windows keeps only the read-only flag, with which no file can be replaced or removed."""
    return 0o666 if IS_WINDOWS else source.st_mode & 0o666


def open_own(path: str, flags: int) -> int:
    """An `opener` that never follows a link out of OUT, nor waits on a pipe."""
    if sys.platform == "win32":
        if os.path.islink(path):
            raise OSError(errno.ELOOP, "is a link", path)
        return os.open(path, flags | os.O_BINARY, 0o666)
    else:  # noqa: RET505  # mypy checks one system at a time
        return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)


def try_lock(file: int) -> bool:
    """Some cluster disks have no locks at all, and must not be unusable for that."""
    try:
        if sys.platform == "win32":
            msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError, PermissionError:
        return False
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
    return True


def create_unnamed(path: str, chunks: Sequence[bytes | memoryview], mode: int) -> bool:
    """Linux can write a file first and name it afterwards. Return False where that fails."""
    if sys.platform != "linux" or not hasattr(os, "O_TMPFILE"):
        return False
    try:
        file = os.open(path[: path.rfind("/") + 1], os.O_TMPFILE | os.O_WRONLY, mode)
        try:
            if os.writev(file, chunks) != sum(map(len, chunks)):
                return False
            # With a `dir_fd`, Python calls linkat, which follows this link to the file itself.
            os.link(f"/proc/self/fd/{file}", path, src_dir_fd=file)
        finally:
            os.close(file)
    except FileExistsError:
        raise
    except OSError:  # another kind of disk, or else an error that is about to come again
        return False
    return True


def give_new_name(temporary: str, path: str) -> None:
    """Raise FileExistsError if the name is taken. Only on Windows does a rename do that."""
    if IS_WINDOWS:
        _patiently(os.rename, temporary, path)
        return
    try:
        os.link(temporary, path)
    except FileExistsError:
        raise
    except OSError:  # a disk without hard links
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path) from None
        os.rename(temporary, path)


def replace(temporary: str, path: StrPath) -> None:
    _patiently(os.replace, temporary, path)


def _patiently(move: Callable[[str, StrPath], None], temporary: str, path: StrPath) -> None:
    """Windows moves no open file, and a virus scanner may have opened a new one for a moment."""
    if IS_WINDOWS:
        for seconds in _PAUSES:
            with suppress(PermissionError):
                return move(temporary, path)
            time.sleep(seconds)
    return move(temporary, path)


def is_a_link(status: os.stat_result) -> bool:
    return stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION


def is_a_real_folder(entry: os.DirEntry[str]) -> bool:
    if not entry.is_dir(follow_symlinks=False):
        return False
    return not (IS_WINDOWS and is_a_link(entry.stat(follow_symlinks=False)))


def link_to_folder(target: str, path: str) -> None:
    try:
        os.symlink(target.replace("/", os.sep), path, target_is_directory=True)
    except OSError as error:
        if IS_WINDOWS:
            raise BadFile("Windows makes links only in Developer Mode; or --exclude it") from error
        if error.errno in (errno.EPERM, errno.EIO, errno.ENOSYS, errno.EOPNOTSUPP):
            raise BadFile("the output disk holds no links; --exclude it") from error
        raise


@contextmanager
def stop_signals_held() -> Iterator[None]:
    """A process that starts meanwhile holds them too, until it calls `ignore_ctrl_c`."""
    if sys.platform == "win32":
        yield
    else:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def ignore_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


def start_python(arguments: list[str], handles: list[int], environment: dict[str, str]) -> Any:
    """Return the `Popen` of a new interpreter that inherits these ends of pipes."""
    import subprocess

    options: dict[str, Any] = {"stdin": subprocess.DEVNULL}
    if sys.platform == "win32":
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        options["startupinfo"] = subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP  # it gets no Ctrl-C
        # A venv's python.exe only starts the real one, which would outlive a kill for a moment.
        options["executable"] = getattr(sys, "_base_executable", sys.executable)
        environment = environment | {"__PYVENV_LAUNCHER__": sys.executable}
    else:
        options["pass_fds"] = handles
    return subprocess.Popen([sys.executable, *arguments], env=environment, **options)


def inherited_pipe(handle: int) -> Any:
    from multiprocessing import connection

    return getattr(connection, "PipeConnection", connection.Connection)(handle)
