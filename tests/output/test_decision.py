"""What becomes of one name, for each thing that may be planned, recorded and found there."""

import zlib
from typing import NamedTuple

import pytest

from fancypca_cli.output.decision import Planned, Unplanned, decide
from fancypca_cli.output.rows import Checksum, Row

OLD, NEW, MINE = b"<old bytes>", b"<new bytes!>", b"my own work, at length"
STALE, LEFT_OUT = Unplanned


def checksum(data):
    return Checksum(len(data), zlib.crc32(data))


class OnDisk(NamedTuple):
    """A picture is a text in angle brackets."""

    data: bytes
    kind: str = "file"

    size = property(lambda self: len(self.data))
    is_cut = property(lambda self: self.data[:1] == b"<" and self.data[-1:] != b">")

    @property
    def content(self):
        return checksum(self.data) if self.kind == "file" else self.data.decode()

    def is_start_of(self, chunks):
        return b"".join(chunks).startswith(self.data)


def picture(data, change=""):
    return Planned(lambda: checksum(data), lambda: [data], change, may_be_cut=True)


def text(data, change="", **more):
    return Planned(lambda: checksum(data), lambda: [data], change, may_refresh=True, **more)


def link(target, change=""):
    return Planned(lambda: target, tuple, change, may_refresh=True, kind="link")


ROW = Row("a_pca1.jpg", "a.jpg", "sha").with_checksum(checksum(OLD))
LABEL, LINK = ROW._replace(output="a_pca1.txt"), Row("pets", "pets", link="train")

CASES = {
    "new": (picture(NEW), None, None, "write"),
    "deleted": (picture(OLD), ROW, None, "write"),
    "up to date": (picture(OLD), ROW, OnDisk(OLD), "keep"),
    "from another release": (picture(NEW), ROW, OnDisk(OLD), "keep"),
    "other settings": (picture(NEW, "why"), ROW, OnDisk(OLD), "write why"),
    "a changed label": (text(NEW, "why"), LABEL, OnDisk(OLD), "write"),
    "arrived without its row": (picture(NEW), None, OnDisk(NEW), "record"),
    "replaced without its row": (picture(NEW, "why"), ROW, OnDisk(NEW), "record"),
    "empty": (picture(OLD), ROW, OnDisk(b""), "write"),
    "an emptied label": (text(OLD, may_be_emptied=True), LABEL, OnDisk(b""), "fail"),
    "an empty label": (text(b"", "why", may_be_emptied=True), LABEL, OnDisk(b""), "record"),
    "cut": (picture(OLD), ROW, OnDisk(OLD[:5]), "write"),
    "cut, without its row": (picture(OLD), None, OnDisk(OLD[:5]), "write"),
    "cut, with other settings": (picture(NEW, "why"), ROW, OnDisk(OLD[:5]), "fail"),
    "a shortened text": (text(MINE), ROW.with_checksum(checksum(MINE)), OnDisk(b"my"), "keep edit"),
    "edited": (picture(OLD), ROW, OnDisk(MINE), "keep edit"),
    "edited, and the same is due": (picture(OLD, "why"), ROW, OnDisk(MINE), "record edit"),
    "edited, and more is due": (picture(NEW, "why"), ROW, OnDisk(MINE), "conflict"),
    "the user's": (picture(NEW), None, OnDisk(MINE), "conflict"),
    "a link for a file": (picture(OLD), ROW, OnDisk(b"elsewhere", "link"), "conflict"),
    "stale": (STALE, ROW, OnDisk(OLD), "remove"),
    "stale and empty": (STALE, ROW, OnDisk(b""), "remove"),
    "a stale, emptied label": (STALE, LABEL, OnDisk(b""), "keep edit"),
    "stale and cut": (STALE, ROW, OnDisk(OLD[:5]), "fail"),
    "stale and edited": (STALE, ROW, OnDisk(MINE), "keep edit"),
    "unknown": (STALE, None, OnDisk(MINE), "keep"),
    "left out": (LEFT_OUT, ROW, OnDisk(OLD), "keep"),
    "left out and empty": (LEFT_OUT, ROW, OnDisk(b""), "fail"),
    "a link": (link("train"), LINK, OnDisk(b"train", "link"), "keep"),
    "a link that must turn": (link("val", "why"), LINK, OnDisk(b"train", "link"), "write"),
    "a link that the user turned": (link("train"), LINK, OnDisk(b"other", "link"), "keep edit"),
    "a file for a link": (link("train"), LINK, OnDisk(MINE), "conflict"),
    "a stale link": (STALE, LINK, OnDisk(b"train", "link"), "remove"),
}


@pytest.mark.parametrize("case", CASES)
def test_decision(case):
    *facts, expected = CASES[case]
    action, why, is_an_edit = decide(*facts)
    words = [action.name.lower(), *["why"] * (why == "why"), *["edit"] * is_an_edit]
    assert " ".join(words) == expected


@pytest.mark.parametrize("data", [NEW, NEW[:5], b""])
def test_nothing_is_adopted_where_no_row_can_have_been_lost(data):
    assert decide(picture(NEW), None, OnDisk(data), may_adopt=False).action.name == "CONFLICT"


def test_a_plain_rerun_makes_nothing_again():
    def make():
        raise AssertionError

    assert decide(Planned(make, make), ROW, OnDisk(OLD)).action.name == "KEEP"
