"""The entry point: every way that a command can end becomes a message and an exit code."""

import gc
import io
import os
import signal
import sys
from types import FrameType
from typing import NoReturn

import click

from ..errors import FancyPCAError, InDoubt, cause_of
from ..system import STOP_SIGNALS
from .commands import fancypca
from .messages import say, say_failures

COULD_NOT_GO_ON = 2


class _Stopped(BaseException):
    """Not a KeyboardInterrupt, which click would take for its own."""


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    for each in STOP_SIGNALS:  # a second Ctrl-C must not cut the clean-up short
        signal.signal(each, signal.SIG_IGN)
    raise _Stopped(number)


def _fill_closed_streams() -> None:
    """Or else a file in OUT would get one of their numbers, and a codec's complaints with it."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def main() -> NoReturn:
    if sys.getfilesystemencoding() != "utf-8":  # or names would not match those in indexes
        os.execv(
            sys.executable, [sys.executable, "-X", "utf8", "-m", "fancypca_cli", *sys.argv[1:]]
        )
    _fill_closed_streams()
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # a pipe on Windows would get a code page
            stream.reconfigure(encoding="utf-8", errors=stream.errors, newline="\n")
    # There is a worker on every CPU already, and idle BLAS threads slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # imports and indexes make many objects, and almost no cycles
    for number in STOP_SIGNALS:
        signal.signal(number, _stop)
    sys.exit(exit_code_of(sys.argv[1:]))


def exit_code_of(arguments: list[str]) -> int:
    """Run one command. Unlike `main`, this leaves the process as it is."""
    try:
        # Given its arguments, click leaves `--exclude *.png` unexpanded on Windows too.
        code: int = fancypca.main(arguments, prog_name="fancypca", standalone_mode=False)
        return code
    except click.exceptions.NoArgsIsHelpError as error:
        for line in error.format_message().splitlines():
            say(line)
    except click.ClickException as error:
        message = error.format_message()
        if context := getattr(error, "ctx", None):
            message += f" See `{context.command_path} --help`."
        say(f"error: {message}")
    except InDoubt as error:
        for line in [f"error: {error.lines[0]}", *error.lines[1:]]:
            say(line)
    except FancyPCAError as error:
        say_failures(error.failures)
        say(f"error: {error}")
    except MemoryError:
        say("error: out of memory")
    except OSError as error:
        message = cause_of(error)
        if error.filename:
            message = f"{error.filename}: {message}"
        say(f"error: {message}")
    except _Stopped as stopped:
        say("stopped; the same command finishes the job")
        return 128 + int(stopped.args[0])
    return COULD_NOT_GO_ON
