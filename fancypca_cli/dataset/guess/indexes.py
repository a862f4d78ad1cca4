"""Which files are indexes, and for each column the pattern of the files that it names."""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence
from functools import cache

from ...errors import BadFile
from ..layout.model import IndexRule, Line
from ..rewrite.base import Index, NoDatasetYaml
from ..rewrite.coco import MASK_NAMES, PHOTO_NAMES
from ..rewrite.finder import CELL, PICTURE_SUFFIX, Cell, is_a_number, name_in
from ..rewrite.readers import IndexReader, NeedsPyarrow, UnknownSplits, is_a_card, is_a_yaml
from ..rewrite.rows import Rows, best_style
from ..tree.paths import (
    folded,
    folder_of,
    is_a_picture,
    is_within,
    join,
    may_be_data,
    name_of,
    normalised,
    scattered,
    shared_depth,
    spread,
    stem_of,
    suffix_of,
    upwards,
)
from ..tree.patterns import literal
from ..tree.splits import TEST, TRAIN, SplitColumn
from .columns import (
    Cells,
    by_column,
    ends_in_id,
    is_padded,
    named_rows,
    picture_columns,
    split_column,
)
from .strays import is_a_by_product
from .twins import HANDFUL, Pictures, narrowed
from .words import (
    BINARY_DATA,
    LABELS,
    SPLITTING,
    are_in_other_splits,
    has_digit,
    has_word,
    is_generic,
    is_most,
    splits_named,
    splits_of_path,
)

_BETWEEN_CELLS = re.compile(r"""[\s,;|"'<>=:/\\\[\]{}]""")
_LONG_NUMBER = 5  # digits; shorter ones are counts and coordinates
_HAS_TRAIN = re.compile(rb"\btrain['\"]?\s*:")
_HAS_CLASSES = re.compile(rb"\b(names|nc)['\"]?\s*:")
_HAS_VAL = re.compile(rb"\bval(id|idation)?['\"]?\s*:")

# The titles of the columns that name pictures, the patterns of all that name files, and the split.
_Columns = tuple[Collection[str], dict[str, list[str]], SplitColumn | None]


class IndexGuesser:
    def __init__(
        self, reader: IndexReader, pictures: Pictures, masks: Container[str], linked: Container[str]
    ) -> None:
        self._reader, self._listing, self._pictures = reader, reader.listing, pictures
        self._masks, self._linked = masks, linked  # the latter have masks, labels or a scene
        self._holders = cache(self._find_holders)

    def knows(self, text: str) -> bool:
        return "://" not in text and bool(self._holders(Cell.of(text).stem))

    def mentioned(self, text: str) -> dict[str, list[str]]:
        """The ids that a text of any form names beyond doubt, each with its pictures."""
        ids = set()
        lines = {*re.split(r"""[\n\r\t,;|"<>/\\]""", text), *_BETWEEN_CELLS.split(text)}
        for token in map(str.strip, lines):
            if suffix := PICTURE_SUFFIX.search(token):
                ids.add(token[: suffix.start()])
            elif token.isdigit():
                if len(token) >= _LONG_NUMBER or (is_padded(token) and len(token) > 2):
                    ids.add(token)
            elif has_digit(token) and any(map(str.isalpha, token)):
                ids.add(token)
        known = filter(self.knows, scattered(sorted(ids), 2000))
        return {id: [path for path, _, _ in self._holders(Cell.of(id).stem)] for id in known}

    def index(self, path: str, split: str, is_listed: bool, has_hold_out: bool) -> Index | None:
        """None for a file of another kind. Raise BadFile for an index that cannot be followed."""
        rule = IndexRule([Line(path, "")])
        if is_a_card(path) or is_a_yaml(path):
            return self._card_or_yaml(path, rule)
        if suffix_of(path) in BINARY_DATA - {".parquet"} or suffix_of(path) == ".xml":
            return None
        if self._reader.is_coco(path):
            found = self._coco(path, split)
        else:
            found = self._table(path, split, is_listed)
        if not found:
            return None
        titles, patterns, column = found
        rule = rule._replace(columns=patterns, split=split, split_column=column)
        try:
            return self._completed(path, rule, titles)
        except UnknownSplits:
            if not has_hold_out:
                raise
            return self._completed(path, rule._replace(split_column=None), titles)

    def _card_or_yaml(self, path: str, rule: IndexRule) -> Index | None:
        data = self._reader.source.read_index(path).replace(b"\0", b"")
        has_classes = _HAS_CLASSES.search(data)
        if is_a_card(path):
            if not re.search(rb"data_files|dataset_info", data):
                return None
        elif not (_HAS_TRAIN.search(data) and (has_classes or _HAS_VAL.search(data))):
            return None
        try:
            index = self._reader.read(path, rule)
        except NoDatasetYaml:
            return None
        except BadFile:
            if is_a_yaml(path) and (has_classes or re.search(rb"(?m)^train: *[^\s{]", data)):
                raise
            return None  # a template of settings, or a README that no loader reads either
        return index if index.splits or index.lists or has_classes or is_a_card(path) else None

    def _coco(self, path: str, split: str) -> _Columns | None:
        data = self._reader.source.read_index(path).replace(b"\0", b"")
        if b'"images"' not in data or b'"file_name"' not in data:
            return None
        if b'"annotations"' not in data and not self.mentioned(data[:1_000_000].decode("latin-1")):
            return None
        del data
        outline = self._reader.outline(path)
        names = [image["file_name"] for image in outline["images"]]
        patterns = {PHOTO_NAMES: self._patterns(names, path, split) or [CELL]}
        beside = path.removesuffix(".json")  # panoptic masks lie in a folder of its name
        if beside in self._listing.folders:
            patterns[MASK_NAMES] = [f"{literal(beside)}/{CELL}"]
        splits = [str(image["split"]) for image in outline["images"][:200] if "split" in image]
        return [PHOTO_NAMES], patterns, split_column({"split": splits}) if splits else None

    def _table(self, path: str, split: str, is_listed: bool) -> _Columns | None:
        try:
            text = self._reader.text(path)
            style = best_style(path, text, self.knows, self._score)
            rows = named_rows(style.first_rows(text), self.knows) if style else []
        except NeedsPyarrow:
            if is_a_by_product(path):
                return None
            raise
        except BadFile:
            return None  # it is judged as a stray
        stem, cells = stem_of(path), by_column(rows)
        is_a_list = is_listed or "imagesets" in path.lower().split("/")
        is_a_list |= bool(splits_named(stem)) and is_generic(stem) and not has_word(stem, LABELS)
        titles = picture_columns(cells, self.knows, is_a_list)
        patterns = {title: self._patterns(cells[title], path, split) for title in titles}
        if not titles:
            for title, own in cells.items() if not is_a_by_product(path) else ():
                if ends_in_id(title) and is_most(sum(map(self.knows, own)), len(own)):
                    raise BadFile(f"its column {title} may name photos; a layout can say so")
            is_about_splits = has_word(" ".join([stem, *cells]), LABELS | SPLITTING)
            if is_a_list or split or is_about_splits:
                patterns = self._folders(cells, split)
            if is_a_list and not text.strip():
                patterns = {"1": [CELL]}
            return ((), patterns, split_column(cells)) if patterns else None

        is_expected = is_a_list or bool(split) or stem == "metadata"
        if not is_expected and (not any(patterns.values()) or _is_a_sentence(rows, text)):
            return None
        self._check_no_name_is_lost(rows, titles)
        patterns = {title: own or [CELL] for title, own in patterns.items()}
        patterns |= self._label_columns(
            {t: own for t, own in cells.items() if t not in titles}, path
        )
        return (
            titles,
            patterns,
            split_column({t: own for t, own in cells.items() if t not in titles}),
        )

    def _score(self, rows: Rows) -> tuple[int, ...]:
        cells = [[name_in(c) for c in row.values() if c] for row in rows]
        names = [
            [cell for cell in row if not is_a_number(cell) or is_padded(cell)] for row in cells
        ]
        known = [[cell for cell in row[:100] if self.knows(cell)] for row in names]
        return (
            sum(any(map(self._has_real_folders, row)) for row in known),
            sum(map(len, known)),
            sum(any(map(is_a_picture, row)) for row in names),
        )

    def _has_real_folders(self, text: str) -> bool:
        """And is not several cells, of which the last happens to be a path."""
        return not re.search(r"[,;|\t]", text) and not PICTURE_SUFFIX.search(Cell.of(text).folder)

    def _check_no_name_is_lost(self, rows: list[dict[str, str]], titles: list[str]) -> None:
        followed = {Cell.of(row[title]).stem for row in rows for title in titles if title in row}
        others = (cell for row in rows for title, cell in row.items() if title not in titles)
        elsewhere = "\n".join(c for c in others if PICTURE_SUFFIX.search(c) and "://" not in c)
        if lost := self.mentioned(elsewhere).keys() - followed:
            raise BadFile(f"it names {min(lost)} inside a cell that cannot be rewritten")

    def _completed(self, path: str, rule: IndexRule, titles: Collection[str]) -> Index:
        """The first rows may show only some of the folders, so the rows that miss vote again."""
        for _ in range(HANDFUL):
            index, columns = self._reader.read(path, rule), dict(rule.columns)
            for title in titles:
                texts = index.finders[title].texts()
                if missing := [text for text, found in texts if not found and self.knows(text)]:
                    found = [text for text, found in index.finders[title].texts() if found]
                    names = [*scattered(found, 100), *scattered(missing, 100)]
                    more = self._patterns(names, path, rule.split)
                    columns[title] = _merged([*(columns[title] if found else ()), *more]) or [CELL]
            if columns == rule.columns:
                break
            rule = rule._replace(columns=columns)
        return self._reader.read(path, rule)

    def _find_holders(self, stem: str) -> list[tuple[str, int, int]]:
        """The pictures that have it as their id, each with the lengths of its start and ending."""
        ids = [stem]
        if stem.isdigit() and not self._pictures.with_id(stem):  # a spreadsheet drops the zeros
            ids = [stem.zfill(width) for width in range(len(stem) + 1, 13)]
        holders = []
        for id in filter(None, map(folded, ids)):
            for path in self._pictures.with_id(id):
                own = self._pictures.ids(path).get(id)
                if own and (id[0].isdigit() or not own.start):
                    holders.append((path, len(own.start), len(own.ending)))
        return holders

    def _patterns(self, texts: Sequence[str], index: str, split: str) -> list[str]:
        """Each sampled cell votes for the pattern of the photo that fits it best."""
        cells = [Cell.of(text) for text in scattered(list(dict.fromkeys(texts)), 200)]
        named = [
            (cell, *holder) for cell in cells for holder in self._likeliest(cell, index, split)
        ]
        at_home = [each for each in named if not are_in_other_splits(split, folder_of(each[1]))]
        if at_home or (split == TEST and suffix_of(index) == ".csv"):
            # A photo may have been moved to `val`, but Kaggle numbers its test photos anew.
            is_coco = self._reader.is_coco(index)
            named = [n for n in named if n in at_home or not (is_coco or n[0].stem.isdigit())]
        beside = [each for each in named if is_within(each[1], folder_of(index))]
        named = beside or named
        patterns = (self._pattern(*each, folder_of(index)) for each in named)
        return _merged(patterns)

    def _likeliest(self, cell: Cell, index: str, split: str) -> list[tuple[str, int, int]]:
        home, holders = folder_of(index), self._holders(cell.stem)
        # A name whose photo is missing must not find its mask.
        holders = [h for h in holders if h[0] not in self._masks or _is_spelled_out(cell, h[0])]
        if len(holders) > HANDFUL:
            near = set(narrowed([p for p, _, _ in holders], f"{cell.folder or home}/", cell.stem))
            holders = [holder for holder in holders if holder[0] in near]

        def merit(holder: tuple[str, int, int]) -> tuple[int, ...]:
            path, start, ending = holder
            folder = folder_of(path)
            return (
                not start,
                _agreement(cell, path),
                not ending,
                suffix_of(path) == cell.suffix.lower(),
                path not in self._masks,
                is_within(folder, home),
                not are_in_other_splits(split or home or TRAIN, folder),
                TRAIN in splits_of_path(folder),
                shared_depth(folder.split("/"), home.split("/")),
            )

        best = max(map(merit, holders), default=())
        tied = [holder for holder in holders if merit(holder) == best]
        if not tied or not self._may_be_meant(cell, tied, home):
            return []
        if len({folder_of(p) for p, _, _ in tied}) > 1 and tied[0][0] not in self._linked:
            raise BadFile(
                f"{''.join(cell)} could be {tied[0][0]} or {tied[-1][0]}; "
                'a layout can name the column that says which, as in "{class}/{cell}"'
            )
        return tied

    def _may_be_meant(self, cell: Cell, tied: list[tuple[str, int, int]], home: str) -> bool:
        """A frame of a missing video is not that of any other."""
        path = tied[0][0]
        if not cell.folders:
            return not are_in_other_splits(home, folder_of(path))
        if len(tied) > 1 and _agreement(cell, path) < len(cell.folders) and cell.stem.isdigit():
            return False
        is_real = normalised(cell.folder.strip("/")) in self._listing.folders
        return bool(_agreement(cell, path)) or not is_real or bool(self._listing.links)

    def _pattern(self, cell: Cell, path: str, start: int, ending: int, home: str) -> str:
        folders = folder_of(path).split("/")
        base = "/".join(folders[: len(folders) - _agreement(cell, path)])
        for link, target in self._listing.links.items():
            if cell.folders[:1] == [folded(name_of(link))] and target == folder_of(path):
                base = folder_of(link)
        stem, name = stem_of(path), CELL
        if start or ending or suffix_of(path) != cell.suffix.lower():
            name = f"{literal(stem[:start])}{CELL}{literal(stem[len(stem) - ending :])}.{{ext}}"
        if start:
            base = folder_of(path)
        if home and is_within(base, home):
            return "./" + join(literal(base[len(home) + 1 :]), name)
        return join(literal(base), name)

    def _label_columns(self, cells: Cells, index: str) -> dict[str, list[str]]:
        """Only its exact path names a file that is no picture."""
        patterns = defaultdict(list)
        for title, own in cells.items():
            for cell in spread(
                [c for c in own if "." in c and may_be_data(c) and not c[-1].isdigit()]
            ):
                for base in upwards(folder_of(index)):
                    if self._listing.has(
                        normalised(join(base, cell.replace("\\", "/")).lstrip("/"))
                    ):
                        patterns[title] = [join(literal(base), CELL)]
        return patterns

    def _folders(self, cells: Cells, split: str) -> dict[str, list[str]]:
        """Lists of videos name folders, once each, in their first column."""
        title, own = next(iter(cells.items()), ("", []))
        names = {f"/{cell.replace('\\', '/').strip('/').removeprefix('./')}" for cell in own}
        by_name = {name_of(name): name for name in names}
        bases = [
            f"/{folder}".removesuffix(by_name[name_of(folder)])[1:]
            for folder in sorted(self._listing.folders)
            if f"/{folder}".endswith(by_name.get(name_of(folder), "\0"))
            if not are_in_other_splits(split, folder)
        ]
        are_enough = is_most(len(bases), len(own)) or not all(map(str.isdigit, own))
        if len(names) < len(own) or not (bases and are_enough):
            return {}
        return {title: [f"{join(literal(base), CELL)}/" for base in dict.fromkeys(bases)]}


def _agreement(cell: Cell, path: str) -> int:
    """How many of the innermost folders the cell gives rightly."""
    return shared_depth(cell.folders, folded(path).split("/")[-2::-1])


def _is_spelled_out(cell: Cell, path: str) -> bool:
    return bool(_agreement(cell, path)) or suffix_of(path) == cell.suffix.lower()


def _is_a_sentence(rows: list[dict[str, str]], text: str) -> bool:
    return len(rows) == 1 and " " in text.strip() and text.lstrip()[:1] not in "[{"


def _merged(patterns: Iterable[str]) -> list[str]:
    """Many that differ only in their folders, such as classes, become one with wildcards."""
    alike = defaultdict(list)
    for text in dict.fromkeys(patterns):
        alike[text.count("/"), name_of(text), text.startswith("./")].append(text)
    merged = []
    for texts in alike.values():
        if len(texts) > HANDFUL or any("*/" in text for text in texts):
            levels = zip(*(text.split("/") for text in texts), strict=True)
            texts = ["/".join(names[0] if len(set(names)) == 1 else "*" for names in levels)]
        merged += texts
    return sorted(merged)
