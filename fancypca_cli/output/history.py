"""What the manifest, the journals and the writers' logs in OUT say, by source.

A name may have several rows, since a kill can fall between a row and its file. The file's checksum
says which of them holds, so the order of the logs does not matter.
"""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby

from ..dataset.tree.paths import folder_of, upwards
from ..errors import BadFile, FancyPCAError
from ..files import MEGABYTE
from ..own_files import MANIFEST
from ..pca.white import FULL_SCALE
from ..system import open_own
from . import rows, upgrade
from .decision import IS_A_LINK
from .folder import OutputFolder
from .found import LINK, Found
from .rows import Line, Row, Settings

LOG = ".log-"  # in the name of a writer's log
# Other settings choose which files there are. These change what is in them.
_COLOUR_SETTINGS = ("stats", "method", "alpha_scale", "seed", "format", "quality", "white")
_LONGEST_LINE = 1 << 26


@dataclass
class Heading:
    """What one record says besides its rows."""

    settings: Settings = field(default_factory=dict)
    has_ended: bool = False


def differences(recorded: Settings, wanted: Settings) -> dict[str, tuple[object, object]]:
    was, now = {"white": FULL_SCALE} | recorded, {"white": FULL_SCALE} | wanted
    return {k: (was.get(k), now.get(k)) for k in _COLOUR_SETTINGS if was.get(k) != now.get(k)}


class History:
    """A million rows do not fit in memory, so they wait in a temporary file."""

    def __init__(self, out: OutputFolder, settings: Settings | None = None) -> None:
        """Rows that have other `settings` are read as outdated."""
        self.out, self._settings = out, settings
        self.headings: dict[str, Heading] = {}
        self.folders: set[str] = set()  # above the recorded names
        self.places: dict[str, tuple[int, int]] = {}  # of each source's lines
        self._store = tempfile.SpooledTemporaryFile(8 * MEGABYTE)  # noqa: SIM115

    def lines(self, source: str) -> bytes:
        if source not in self.places:
            return b""
        start, size = self.places[source]
        self._store.seek(start)
        return self._store.read(size)

    def rows(self, source: str) -> list[Row]:
        return rows.rows_in(self.lines(source))

    def put(self, source: str, lines: bytes) -> None:
        try:
            self.places[source] = self._store.seek(0, 2), self._store.write(lines)
        except OSError as error:
            error.filename = tempfile.gettempdir()
            raise

    def load(self, name: str) -> list[str]:
        """Return the sources that gain rows."""
        sources = []
        for source, lines in self.read(name):
            self.put(source, self.lines(source) + lines)
            sources.append(source)
        return sources

    def read(self, name: str) -> Iterator[tuple[str, bytes]]:
        for source, run in groupby(self._rows_of(name), key=lambda pair: pair[0]):
            yield source, b"".join([line for _, line in run])

    def _rows_of(self, name: str) -> Iterator[tuple[str, bytes]]:
        heading = self.headings[name] = Heading()
        is_outdated = False
        with lines_in(self.out, name) as lines:
            for text, content in upgrade.without_claims(lines, self.out):
                heading.has_ended = content == rows.ENDED
                if "source" in content:
                    rows.check_row(content)
                    if is_outdated and "route" in content:
                        text = rows.line(content | {"outdated": True})
                    self._note_folder(folder_of(content["output"]))
                    yield content["source"], text
                elif not heading.has_ended:
                    heading.settings = content["settings"]
                    wanted = self._settings or heading.settings
                    is_outdated = bool(differences(heading.settings, wanted))

    def _note_folder(self, folder: str) -> None:
        if folder not in self.folders:
            self.folders.update(upwards(folder))

    def close(self) -> None:
        with suppress(OSError):
            self._store.close()


@contextmanager
def lines_in(out: OutputFolder, name: str) -> Iterator[Iterator[tuple[bytes, Line]]]:
    """A fault that is raised while they are read gets the number of its line."""
    path, number = f"{out.path}/{name}", 0

    def lines() -> Iterator[tuple[bytes, Line]]:
        nonlocal number
        with open(path, "rb", opener=open_own) as file:
            while text := file.readline(_LONGEST_LINE):
                number += 1
                is_torn = name != MANIFEST and text[-1:] != b"\n" and len(text) < _LONGEST_LINE
                if text.strip() and not is_torn:
                    yield text.strip() + b"\n", rows.parse(text)

    if (found := out.look(name)) and found.kind == LINK:
        raise FancyPCAError(f"{path}: {IS_A_LINK}")
    try:
        yield lines()
    except (BadFile, FileNotFoundError) as error:
        if LOG not in name:  # a log may be lost at any point, and then its files are adopted
            raise FancyPCAError(
                f"{path}, line {number}: {error}. Restore it; or empty it, and run the command "
                "that wrote the folder again; or use another -o"
            ) from error


def rows_that_hold(recorded: Iterable[Row], out: OutputFolder) -> dict[str, tuple[Row, Found]]:
    """For each name under which something lies: the row that it matches, or else the last."""
    holding: dict[str, tuple[Row, Found]] = {}
    for row in recorded:
        if row.output not in holding:
            if found := out.look(row.output):
                holding[row.output] = row, found
            continue
        earlier, found = holding[row.output]
        if row != earlier and (row.content == found.content or earlier.content != found.content):
            holding[row.output] = row, found
    return holding
