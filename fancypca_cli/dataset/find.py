"""List SOURCE, read or guess its layout, and apply that. Only this module knows the guesser."""

import os

from ..errors import BadFile, Failure, FancyPCAError
from ..files import StrPath, check_size, open_input
from ..options import Options
from ..own_files import LAYOUT_FILE
from ..progress import progress_bar
from ..system import real_path
from .dataset import Dataset
from .layout.applying import apply_layout
from .layout.edits import with_roles, with_selection
from .layout.model import Layout
from .layout.samples import forget_matches
from .layout.validation import hold_out_a_fraction
from .rewrite.readers import IndexReader
from .selection import excluded_files, leave_out
from .tree.listing import Listing
from .tree.source import Source


def find_dataset(given: StrPath, options: Options, *, with_indexes: bool = True) -> Dataset:
    source = Source.at(given, options.max_pixels)
    return _dataset(source, _saved_layout(source, given, options), options, with_indexes)


def guess_dataset(given: StrPath, options: Options) -> Dataset:
    """Whatever layout file there is."""
    return _dataset(Source.at(given, options.max_pixels), None, options, with_indexes=True)


def _dataset(source: Source, saved: Layout | None, options: Options, with_indexes: bool) -> Dataset:
    listing = _listing(source, options)
    makes_splits = bool(options.val_fraction or (saved and saved.val_fraction))
    reader = IndexReader(source, listing, makes_splits)
    if saved:
        layout = with_roles(saved, options, listing)
    else:
        from .guess.draft import draft_layout

        layout = draft_layout(reader, options, with_indexes)
    layout = with_selection(layout, options)

    excluded = excluded_files(layout, listing)
    dataset = leave_out(apply_layout(layout, reader, excluded), excluded, options)
    forget_matches()
    if options.skip_bad:
        dataset = _without_broken_indexes(dataset)
    if layout.val_fraction:
        dataset = hold_out_a_fraction(dataset, layout.val_fraction)
    return dataset


def _listing(source: Source, options: Options) -> Listing:
    """A layout file may lie in SOURCE, and is no part of the dataset."""
    own = {LAYOUT_FILE}
    if options.layout:
        own.add(real_path(options.layout).removeprefix(f"{real_path(source.root)}/"))
    with progress_bar(options.progress, "listing") as advance:
        return source.list(advance, own)


def _saved_layout(source: Source, given: StrPath, options: Options) -> Layout | None:
    path = options.layout
    if path is None:
        path = os.path.join(given, LAYOUT_FILE)
        if options.plain or source.only or not os.path.lexists(path):
            return None
    from .layout.reading import SIZE_LIMIT, parse_layout

    try:
        with open_input(path) as file:
            data = file.read(SIZE_LIMIT + 1)
        check_size(len(data), SIZE_LIMIT)
    except BadFile as error:
        raise FancyPCAError(f"{path}: {error}") from error
    return parse_layout(data, os.fspath(path))


def _without_broken_indexes(dataset: Dataset) -> Dataset:
    """One that may hold photos out is never skipped."""
    skipped = [doubt for doubt in dataset.doubts if doubt.is_broken and not doubt.is_about_photos]
    failures = [Failure(path, doubt.cause) for doubt in skipped for path in doubt.paths]
    return dataset._replace(
        doubts=[doubt for doubt in dataset.doubts if doubt not in skipped],
        failures=dataset.failures + failures,
        unread=dataset.unread | {failure.path for failure in failures},
    )
