"""What earlier runs recorded, by source.

Rows stay on disk, since a million of them do not fit in memory; only their places are kept.
"""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from ..errors import BadFile, FancyPCAError
from ..own_files import MANIFEST, names_in
from ..pca.white import FULL_SCALE
from ..system import open_own
from . import rows
from .rows import Block, Line, Row, Settings

# Other settings choose which files there are. These change what is in them.
COLOUR_SETTINGS = ("stats", "method", "alpha_scale", "seed", "format", "quality", "white")
_OPEN_FILES = 64
_LONGEST_LINE = 1 << 26


class Span(NamedTuple):
    file: str
    start: int
    end: int
    other_settings: Settings | None
    text: bytes = b""  # for lines that are in no file


class Log(NamedTuple):
    """One manifest or journal, as it was read."""

    name: str
    size: int  # without a last line that a kill has torn
    settings: Settings
    ended: bool


def setting(settings: Settings, key: str) -> object:
    return settings.get(key, FULL_SCALE if key == "white" else None)


def differences(recorded: Settings, wanted: Settings) -> list[str]:
    return [key for key in COLOUR_SETTINGS if setting(recorded, key) != setting(wanted, key)]


class History:
    def __init__(self, folder: str, settings: Settings) -> None:
        self._folder, self._settings = folder, settings
        self.spans: dict[str, list[Span]] = {}
        self.folders: set[str] = set()  # in OUT, above every recorded name
        self.claims: dict[str, dict[str, int]] = {}  # source: names in flight, with their version
        self._moved: dict[str, tuple[str, int]] = {}
        self._open: dict[str, BinaryIO] = {}

    def load(self, name: str) -> Log:
        settings: Settings = {}
        has_this_runs_settings = False
        version, size, ended, previous_source = rows.VERSION, 0, False, None
        for number, text in enumerate(self._whole_lines(name), 1):
            start, size = size, size + len(text)
            if not text.strip():
                continue
            line = self._parse(name, number, text)
            source, ended = line.get("source"), line == {"ended": True}
            if source is None:
                settings, version = line.get("settings", settings), line.get("version", version)
                has_this_runs_settings = not differences(settings, self._settings)
            else:
                self._note_names(source, line, version)
                if source == previous_source:  # one span does for all its lines in a row
                    start = self.spans[source].pop().start
                other_settings = None if has_this_runs_settings else settings
                self.add(source, Span(name, start, size, other_settings))
            previous_source = source
        return Log(name, size, settings, ended)

    def _whole_lines(self, name: str) -> Iterator[bytes]:
        """A kill may have torn the last line of a journal."""
        with open(f"{self._folder}/{name}", "rb", opener=open_own) as file:
            while text := file.readline(_LONGEST_LINE):
                if text.endswith(b"\n") or name == MANIFEST or len(text) == _LONGEST_LINE:
                    yield text

    def _note_names(self, source: str, line: Line, version: int) -> None:
        for name in names_in(line):
            folder = name.rpartition("/")[0]
            while folder and folder not in self.folders:
                self.folders.add(folder)
                folder = folder.rpartition("/")[0]
        if "writing" in line:
            self.claims.setdefault(source, {}).update(dict.fromkeys(line["writing"], version))
        elif "output" in line and source in self.claims:
            self._settle(source, line["output"])

    def _settle(self, source: str, name: str) -> None:
        self.claims[source].pop(name, None)
        if not self.claims[source]:
            del self.claims[source]

    def _parse(self, name: str, number: int, text: bytes) -> Line:
        try:
            return rows.parse(text)
        except BadFile as error:
            raise FancyPCAError(
                f"{self._folder}/{name}, line {number}: {error}. Restore it; or empty it, and run "
                "the command that wrote the folder again; or use another -o"
            ) from error

    def add(self, source: str, span: Span) -> None:
        self.spans.setdefault(source, []).append(span)

    def move(self, name: str, into: str, offset: int) -> None:
        """Note that one file's lines have been copied into another."""
        self._moved[name] = into, offset

    def blocks(self, source: str) -> list[Block]:
        return [Block(self._read(span), span.other_settings) for span in self.spans.get(source, ())]

    def known(self, source: str) -> dict[str, Row]:
        return rows.replay(self.blocks(source))

    def _read(self, span: Span) -> bytes:
        if span.text:
            return span.text
        name, offset = self._moved.get(span.file, (span.file, 0))
        if name not in self._open:
            if len(self._open) >= _OPEN_FILES:
                self.close()
            self._open[name] = open(f"{self._folder}/{name}", "rb", 0, opener=open_own)  # noqa: SIM115
        self._open[name].seek(offset + span.start)
        return self._open[name].read(span.end - span.start)

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()
