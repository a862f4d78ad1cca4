"""The entry point: every way that a command can end becomes a message and an exit code."""

import gc
import os
import signal
import sys
from types import FrameType
from typing import NoReturn

import click

from ..errors import FancyPCAError, InDoubt, cause_of
from .commands import fancypca
from .messages import say, say_failures

COULD_NOT_GO_ON = 2


class _Stopped(BaseException):
    """Not a KeyboardInterrupt, which click would take for its own."""


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    for each in signal.SIGINT, signal.SIGTERM:  # a second Ctrl-C must not cut the clean-up short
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
    # There is a worker on every CPU already, and idle BLAS threads slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # imports and indexes make many objects, and almost no cycles
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    try:
        code = fancypca.main(prog_name="fancypca", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        for line in error.format_message().splitlines():
            say(line)
        code = COULD_NOT_GO_ON
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        hint = f" See `{context.command_path} --help`." if context else ""
        say(f"error: {error.format_message()}{hint}")
        code = COULD_NOT_GO_ON
    except InDoubt as error:
        for line in [f"error: {error.lines[0]}", *error.lines[1:]]:
            say(line)
        code = COULD_NOT_GO_ON
    except FancyPCAError as error:
        say_failures(error.failures)
        say(f"error: {error}")
        code = COULD_NOT_GO_ON
    except OSError as error:
        say(f"error: {f'{error.filename}: ' if error.filename else ''}{cause_of(error)}")
        code = COULD_NOT_GO_ON
    except _Stopped as stopped:
        say("stopped; the same command finishes the job")
        code = 128 + stopped.args[0]
    sys.exit(code)
