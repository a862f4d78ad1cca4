"""What becomes of one name in OUT, given what is planned, what is recorded and what lies there.

A file is the tool's only while it holds the tool's bytes: those that its row records, those that
this run would write, the start of such a picture or shard, or none at all.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from ..files import Chunks
from .found import FILE, LINK, Found
from .rows import Content, Row


class Planned(NamedTuple):
    """A file that is due. Making it is slow, so the decision does that last."""

    content: Callable[[], Content]
    chunks: Callable[[], Chunks]
    change: str = ""  # since its row was written
    may_refresh: bool = False  # without --overwrite
    may_be_cut: bool = False  # a shorter text is an edit, but nobody shortens a picture on purpose
    may_be_emptied: bool = False  # on purpose
    kind: str = FILE


class Unplanned(Enum):
    STALE = auto()
    LEFT_OUT = auto()  # its source has no part in this run, and keeps its files


class Action(Enum):
    KEEP = auto()
    RECORD = auto()  # the file stays, and gets a new row
    WRITE = auto()
    REMOVE = auto()
    FAIL = auto()  # its source alone
    CONFLICT = auto()  # the whole run stops


class Decision(NamedTuple):
    action: Action
    why: str = ""  # of a failure or a conflict; or why a write needs --overwrite
    is_an_edit: bool = False


_KEEP, _WRITE = Decision(Action.KEEP), Decision(Action.WRITE)
_IN_THE_WAY = Decision(
    Action.CONFLICT,
    "it was edited, or fancypca did not write it with these options; move or delete it",
)
IS_A_LINK = (
    "it is a link, and fancypca follows none in OUT; make OUT's files real, as "
    "`cp -rL` or `dvc unprotect` does"
)
_IS_CUT = Decision(Action.FAIL, "is cut short or damaged; delete that, and run again")
_IS_EMPTIED = Decision(
    Action.FAIL,
    "is empty, from an edit or a power cut; delete it to have it made again, or put a blank line "
    "in it to keep it without objects",
)


def decide(
    planned: Planned | Unplanned, row: Row | None, found: Found | None, *, may_adopt: bool = True
) -> Decision:
    """`may_adopt` says that a file may be the tool's although it has no row."""
    if isinstance(planned, Planned):
        if found is None:
            return _WRITE
        if found.kind != planned.kind:
            return Decision(Action.CONFLICT, IS_A_LINK) if found.kind == LINK else _IN_THE_WAY
        if row is None and not may_adopt:
            return _IN_THE_WAY
        return _for_a_planned_file(planned, row, found)
    if row is None or found is None:
        return _KEEP
    if planned is Unplanned.STALE:
        return _for_a_stale_file(row, found)
    if row.size and not found.size:
        return Decision(Action.FAIL, "is empty; delete that, or take this file in again")
    return _KEEP


def _for_a_planned_file(planned: Planned, row: Row | None, found: Found) -> Decision:
    is_current = row is not None and not planned.change
    if row and is_current and row.size == found.size:  # a plain rerun gets no further
        return _KEEP
    if row and row.content == found.content:
        if is_current:
            return _KEEP
        return _WRITE if planned.may_refresh else Decision(Action.WRITE, planned.change)

    # It is not as it was recorded.
    if found.content == planned.content():
        return Decision(Action.RECORD)
    if not found.size:
        return _IS_EMPTIED if planned.may_be_emptied else _WRITE
    if planned.may_be_cut and found.is_start_of(planned.chunks()):
        return _WRITE
    if row is None:
        return _IN_THE_WAY
    if _is_cut(row, found):
        return _IS_CUT

    # The user has edited it. That can stay only if no other bytes are due.
    if is_current and row.content is not None:
        return Decision(Action.KEEP, is_an_edit=True)
    if row.content == planned.content():
        return Decision(Action.RECORD, is_an_edit=True)
    return _IN_THE_WAY


def _for_a_stale_file(row: Row, found: Found) -> Decision:
    is_empty = found.kind == FILE and not found.size and not is_a_list(row.output)
    if is_empty or row.content == found.content:
        return Decision(Action.REMOVE)
    if _is_cut(row, found):
        return _IS_CUT
    return Decision(Action.KEEP, is_an_edit=True)


def _is_cut(row: Row, found: Found) -> bool:
    return found.kind == FILE and (row.size is None or found.size < row.size) and found.is_cut


def is_a_list(name: str) -> bool:
    """As a YOLO label is, which says "no objects" by being empty."""
    return name.lower().endswith(".txt")
