"""Which pictures a text names, and the patterns that lead from a column's cells to them."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable
from functools import cache, partial

from ...errors import BadFile
from ..rewrite.finder import CELL, PICTURE_SUFFIX, Cell
from ..tree.paths import folded, folder_of, is_within, join, name_of, scattered, shared_depth
from ..tree.patterns import literal
from ..tree.splits import TRAIN, VAL
from .twins import HANDFUL, Affixes, Pictures, narrowed
from .words import are_in_other_splits, has_digit, is_telling, splits_of_path

_LINE_ENDS_AND_DELIMITERS = re.compile(r"""[\n\r\t,;|"<>/\\]""")
_BETWEEN_WORDS = re.compile(r"""[\s,;|"'<>=:/\\\[\]{}]""")


class Names:
    """`linked` are the pictures that have masks, labels or a scene."""

    def __init__(
        self, pictures: Pictures, masks: Container[str] = (), linked: Container[str] = ()
    ) -> None:
        self._links, self._masks, self._linked = pictures.listing.links, masks, linked
        self._holders = cache(partial(_holders, pictures))

    def knows(self, text: str) -> bool:
        return "://" not in text and bool(self._holders(Cell.of(text).stem))

    def mentioned(self, text: str) -> dict[str, list[str]]:
        """The ids that a text of any form names beyond doubt, each with its pictures."""
        ids = set()
        for token in {*_LINE_ENDS_AND_DELIMITERS.split(text), *_BETWEEN_WORDS.split(text)}:
            if suffix := PICTURE_SUFFIX.search(token := token.strip()):
                ids.add(token[: suffix.start()])
            elif is_telling(token):
                ids.add(token)
        known = filter(self.knows, scattered(sorted(ids), 2000))
        return {id: list(self._holders(Cell.of(id).stem)) for id in known}

    def patterns(self, texts: list[str], index: str, split: str, is_coco: bool) -> list[str]:
        """Some cells vote for the patterns of the photos that fit them best."""
        cells, home = map(Cell.of, scattered(list(dict.fromkeys(texts)), 200)), folder_of(index)
        named = [(cell, path) for cell in cells for path in self._likeliest(cell, home, split)]
        in_its_split = [n for n in named if not are_in_other_splits(split, folder_of(n[1]))]
        if in_its_split or (split != VAL and index.lower().endswith(".csv")):
            # A photo may have been moved to `val`, but Kaggle numbers its test photos anew.
            named = [n for n in named if n in in_its_split or not (is_coco or n[0].stem.isdigit())]
        beside = [(cell, path) for cell, path in named if is_within(path, home)]
        return merged(self._pattern(cell, path, home) for cell, path in beside or named)

    def _likeliest(self, cell: Cell, home: str, split: str) -> list[str]:
        holders = self._holders(cell.stem)

        def merit(path: str) -> tuple[int, ...]:
            folder = folder_of(path)
            return (
                not holders[path].start,
                _agreement(cell, path),
                not holders[path].ending,
                _has_its_suffix(cell, path),
                path not in self._masks,
                is_within(folder, home),
                not are_in_other_splits(split or home or TRAIN, folder),
                TRAIN in splits_of_path(folder),
                shared_depth(folder.split("/"), home.split("/")),
            )

        # A name whose photo is missing must not find its mask, nor a frame of another video.
        paths = [
            path
            for path in narrowed(list(holders), f"{cell.folder or home}/", cell.stem)
            if path not in self._masks or _agreement(cell, path) or _has_its_suffix(cell, path)
            if cell.folders or not are_in_other_splits(home, folder_of(path))
        ]
        best = max(map(merit, paths), default=())
        tied = [path for path in paths if merit(path) == best]
        if len(set(map(folder_of, tied))) > 1:
            if _agreement(cell, tied[0]) < len(cell.folders) and cell.stem.isdigit():
                return []
            if tied[0] not in self._linked:
                raise BadFile(
                    f"{''.join(cell)} could be {tied[0]} or {tied[-1]}; "
                    'a layout can name the column that says which, as in "{class}/{cell}"'
                )
        return tied

    def _pattern(self, cell: Cell, path: str, home: str) -> str:
        start, ending = self._holders(cell.stem)[path]
        base = "/".join(path.split("/")[: -1 - (0 if start else _agreement(cell, path))])
        for link, target in self._links.items():
            if cell.folders[:1] == [folded(name_of(link))] and target == folder_of(path):
                base = folder_of(link)
        name = CELL
        if start or ending or not _has_its_suffix(cell, path):
            name = f"{literal(start)}{CELL}{literal(ending)}.{{ext}}"
        if home and is_within(base, home):
            return "./" + join(literal(base[len(home) + 1 :]), name)
        return join(literal(base), name)


def _holders(pictures: Pictures, stem: str) -> dict[str, Affixes]:
    """The pictures that have it as their id. Only a number may come after a start."""
    ids = {path: pictures.ids(path) for path in pictures.with_id(stem)}
    wanted = [folded(stem)]
    if stem.isdigit() and all(f"0{stem}" in name_of(path) for path in ids):
        # A spreadsheet drops the zeros.
        wanted += [stem.zfill(width) for width in range(len(stem) + 1, 13)]
    found = ((path, own.get(id)) for id in wanted for path, own in ids.items())
    return {path: own for path, own in found if own and (has_digit(stem[:1]) or not own.start)}


def _agreement(cell: Cell, path: str) -> int:
    """How many of the innermost folders the cell gives rightly."""
    return shared_depth(cell.folders, folded(path).split("/")[-2::-1])


def _has_its_suffix(cell: Cell, path: str) -> bool:
    return bool(cell.suffix) and path.lower().endswith(cell.suffix.lower())


def merged(patterns: Iterable[str]) -> list[str]:
    """Many that differ only in their folders, such as classes, become one with wildcards."""
    alike = defaultdict(list)
    for text in dict.fromkeys(patterns):
        alike[text.count("/"), name_of(text), text.startswith("./")].append(text)
    few = []
    for texts in alike.values():
        if len(texts) > HANDFUL or any("*/" in text for text in texts):
            levels = zip(*(text.split("/") for text in texts), strict=True)
            texts = ["/".join(names[0] if len(set(names)) == 1 else "*" for names in levels)]
        few += texts
    return sorted(few)
