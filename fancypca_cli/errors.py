"""The two ways to fail: one file does, or the whole job does."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple


class BadFile(Exception):
    """One file cannot be used. The message is the cause; whoever catches it knows the name."""


class Failure(NamedTuple):
    """A file that was left out, by its path relative to SOURCE."""

    path: str
    cause: str


class FancyPCAError(Exception):
    """The job could not start or go on. The message gives the cause and the fix."""

    failures: Sequence[Failure] = ()


class NoUsableImage(FancyPCAError):
    def __init__(self, message: str, failures: Sequence[Failure] = ()) -> None:
        super().__init__(message)
        self.failures = failures


class InDoubt(FancyPCAError):
    """The dataset cannot be read with certainty. The message has a line for each doubt."""

    def __init__(self, lines: list[str]) -> None:
        super().__init__(lines)
        self.lines = lines

    def __str__(self) -> str:
        return "\n".join(self.lines)


class FilesFailed(FancyPCAError):
    """The job ran to its end without some files. `result` is what it would have returned."""

    def __init__(self, failures: list[Failure], result: Any) -> None:
        super().__init__(failures, result)
        self.failures = failures
        self.result = result

    def __str__(self) -> str:
        path, cause = self.failures[0]
        return (
            f"{len(self.failures)} file(s) failed, the first being {path!r}: {cause}. "
            "The rest are done; pass skip_bad=True to accept that."
        )


@contextmanager
def needs_package(package: str, module: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"{module} needs {package} ({error}); run: pip install {package}"
        raise ModuleNotFoundError(message, name=error.name) from error


def may_be_damaged(path: str, suspicion: str) -> str:
    return (
        f"{path} may be damaged: its decoder found {suspicion}, as it does in some sound files too"
    )


def cause_of(error: BaseException) -> str:
    """Say what went wrong in a few words, without the path that OSError repeats."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    if isinstance(error, MemoryError):
        return "out of memory"
    return str(error) or type(error).__name__
