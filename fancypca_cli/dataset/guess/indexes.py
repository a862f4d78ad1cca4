"""Is a file an index? Then draft its line: for each column, the patterns of the files it names."""

import re
from collections.abc import Iterable
from functools import partial

from ...errors import BadFile
from ..layout.model import IndexRule
from ..rewrite.base import Index, NoDatasetYaml
from ..rewrite.coco import MASK_NAMES, PHOTO_NAMES
from ..rewrite.finder import CELL, PICTURE_SUFFIX, Cell, is_a_number, name_in
from ..rewrite.readers import IndexReader, NeedsPyarrow, is_a_card, is_a_yaml
from ..rewrite.rows import Json, Rows, best_style
from ..tree.listing import Listing
from ..tree.paths import (
    folder_of,
    is_a_picture,
    join,
    may_be_data,
    name_of,
    spread,
    stem_of,
    upwards,
)
from ..tree.patterns import literal
from . import words
from .cells import Names, merged
from .columns import columns_of, is_padded, picture_columns, split_column
from .twins import HANDFUL
from .words import are_in_other_splits, has_word, is_a_by_product, is_generic, is_most, splits_named

_HAS_TRAIN = re.compile(rb"\btrain['\"]?\s*:")
_HAS_CLASSES = re.compile(rb"\b(names|nc)['\"]?\s*:")
_HAS_VAL = re.compile(rb"\bval(id|idation)?['\"]?\s*:")


def card_or_yaml(path: str, reader: IndexReader) -> Index | None:
    """None for a file of another kind. Raise BadFile for an index that cannot be followed."""
    data = reader.source.read_index(path).replace(b"\0", b"")
    has_classes = _HAS_CLASSES.search(data)
    if is_a_card(path) and not re.search(rb"data_files|data_dir:|dataset_info", data):
        return None
    if is_a_yaml(path) and not (_HAS_TRAIN.search(data) and (has_classes or _HAS_VAL.search(data))):
        return None
    try:
        index = reader.read(path, IndexRule(()))
    except NoDatasetYaml:
        return None
    except BadFile:
        if is_a_yaml(path) and (has_classes or re.search(rb"(?m)^train: *[^\s{]", data)):
            raise
        return None  # a template of settings, or a README that no loader reads either
    return index if index.splits or index.lists or has_classes or is_a_card(path) else None


def draft_rule(
    path: str, split: str, is_listed: bool, reader: IndexReader, names: Names
) -> IndexRule | None:
    """Of a table, or of COCO. `is_listed` says that a YAML names it."""
    if reader.is_coco(path):
        return _coco(path, split, reader, names)
    try:
        text = reader.text(path)
    except BadFile as error:
        if isinstance(error, NeedsPyarrow) and not is_a_by_product(path):
            raise
        return None  # it is judged as a stray
    style = best_style(path, text, reader.listing, names.knows, partial(_score, names=names))
    cells = columns_of(style.first_rows(text), names.knows) if style else {}
    stem = stem_of(path)
    is_a_list = is_listed or "imagesets" in path.lower().split("/")
    is_a_list |= bool(splits_named(stem)) and is_generic(stem) and not has_word(stem, words.LABELS)
    if is_a_list and not text.strip():
        return IndexRule((), {"1": [CELL]}, split)

    titles = picture_columns(cells, names.knows, is_a_list, is_a_by_product(path))
    patterns = {title: names.patterns(cells[title], path, split, False) for title in titles}
    others = {title: own for title, own in cells.items() if title not in titles}
    is_expected = is_a_list or bool(split) or stem == "metadata"
    if titles:
        is_one_row = all(len(own) == 1 for own in cells.values())
        is_a_sentence = is_one_row and " " in text.strip() and not isinstance(style, Json)
        if not is_expected and (is_a_sentence or not any(patterns.values())):
            return None
        _check_no_name_is_lost([cells[title] for title in titles], others.values(), names)
        patterns = {title: own or [CELL] for title, own in patterns.items()}
        patterns |= _label_columns(others, path, reader.listing)
    elif is_expected or has_word(" ".join([stem, *cells]), words.LABELS | words.SPLITTING):
        patterns = _folder_column(cells, split, reader.listing)
    return IndexRule((), patterns, split, split_column(others)) if patterns else None


def _coco(path: str, split: str, reader: IndexReader, names: Names) -> IndexRule | None:
    data = reader.source.read_index(path).replace(b"\0", b"")
    if b'"images"' not in data or b'"file_name"' not in data:
        return None
    if b'"annotations"' not in data and not names.mentioned(data[:1_000_000].decode("latin-1")):
        return None
    del data
    images = reader.outline(path)["images"]
    files = [image["file_name"] for image in images]
    patterns = {PHOTO_NAMES: names.patterns(files, path, split, True) or [CELL]}
    beside = path.removesuffix(".json")  # panoptic masks lie in a folder of its name
    if beside in reader.listing.folders:
        patterns[MASK_NAMES] = [f"{literal(beside)}/{CELL}"]
    splits = [str(image["split"]) for image in images[:200] if "split" in image]
    return IndexRule((), patterns, split, split_column({"split": splits}) if splits else None)


def read_whole(path: str, rule: IndexRule, reader: IndexReader, names: Names) -> Index:
    """The first rows may show only some of the folders, so the rows that miss vote again."""
    for _ in range(HANDFUL):
        index, columns = reader.read(path, rule), dict(rule.columns)
        for title, finder in index.finders.items():
            if missing := [text for text, own in finder.texts() if not own and names.knows(text)]:
                found = [text for text, own in finder.texts() if own]
                texts = [*spread(found, 100), *spread(missing, 100)]
                more = names.patterns(texts, path, rule.split, reader.is_coco(path))
                columns[title] = merged([*(columns[title] if found else ()), *more]) or [CELL]
        if columns == rule.columns:
            break
        rule = rule._replace(columns=columns)
    return reader.read(path, rule)


def _score(rows: Rows, names: Names) -> tuple[int, ...]:
    """Of a delimiter. Several cells, of which the last happens to be a path, are no name."""
    cells = [[name_in(cell) for cell in row.values() if cell] for row in rows]
    cells = [[cell for cell in row if not is_a_number(cell) or is_padded(cell)] for row in cells]
    known = [list(filter(names.knows, row[:100])) for row in cells]

    def is_one_name(cell: str) -> bool:
        return not re.search(r"[,;|\t]", cell) and not PICTURE_SUFFIX.search(Cell.of(cell).folder)

    with_a_name = sum(any(map(is_one_name, row)) for row in known)
    return with_a_name, sum(map(len, known)), sum(any(map(is_a_picture, row)) for row in cells)


def _check_no_name_is_lost(
    followed: list[list[str]], others: Iterable[list[str]], names: Names
) -> None:
    stems = {Cell.of(cell).stem for own in followed for cell in own}
    cells = (cell for own in others for cell in own if PICTURE_SUFFIX.search(cell))
    if lost := names.mentioned("\n".join(c for c in cells if "://" not in c)).keys() - stems:
        raise BadFile(f"it names {min(lost)} inside a cell that cannot be rewritten")


def _label_columns(
    cells: dict[str, list[str]], index: str, listing: Listing
) -> dict[str, list[str]]:
    """Only its exact path names a file that is no picture."""
    return {
        title: [join(literal(base), CELL)]
        for title, own in cells.items()
        for cell in spread([cell for cell in own if "." in cell and not cell[-1].isdigit()])
        if may_be_data(cell)
        for base in upwards(folder_of(index))
        if listing.has(join(base, cell.replace("\\", "/").lstrip("./")))
    }


def _folder_column(
    cells: dict[str, list[str]], split: str, listing: Listing
) -> dict[str, list[str]]:
    """Lists of videos name folders, once each, in their first column."""
    title, own = next(iter(cells.items()), ("", []))
    paths = {f"/{cell.replace('\\', '/').strip('/').removeprefix('./')}" for cell in own}
    by_name = {name_of(path): path for path in paths}
    bases = [
        f"/{folder}".removesuffix(by_name[name_of(folder)])[1:]
        for folder in sorted(listing.folders)
        if f"/{folder}".endswith(by_name.get(name_of(folder), "\0"))
        if not are_in_other_splits(split, folder)
    ]
    are_enough = is_most(len(bases), len(own)) or not all(map(str.isdigit, own))
    if len(paths) < len(own) or not (bases and are_enough):
        return {}
    return {title: [f"{join(literal(base), CELL)}/" for base in dict.fromkeys(bases)]}
