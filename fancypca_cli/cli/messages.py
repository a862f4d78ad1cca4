"""What the commands print. Data goes to stdout, and everything else to stderr."""

import dataclasses
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from ..errors import Failure, FancyPCAError, cause_of
from ..options import LADDER, AugmentOptions

if TYPE_CHECKING:
    from ..dataset.overview import FolderRole, Overview
    from ..jobs.augment.summary import AugmentSummary
    from ..jobs.check import CheckSummary
    from ..jobs.fit.folder import FitSummary
    from ..jobs.tune.run import TuneSummary
    from ..pca.stats import Stats

_NAMES_SHOWN = 10
# Control codes, the marks that reorder text, and bytes of a name that are not UTF-8.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """A file's name must stay on its line, and never drive the terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1].replace("\\udc", "\\x"), text)


def say(line: str) -> None:
    """A job does not fail because nobody can be told about it."""
    try:
        click.echo(printable(line), err=True)
    except OSError:
        _discard(2)


def emit(data: str) -> None:
    """What goes to stdout is the job's result, so the job fails without it."""
    if sys.stdout is None:
        raise FancyPCAError("cannot write to stdout: it is closed")
    try:
        click.echo(data, nl=not data.endswith("\n"))
    except OSError as error:
        _discard(1)
        raise FancyPCAError(f"cannot write to stdout: {cause_of(error)}") from error


def _discard(descriptor: int) -> None:
    """Or else Python would try the same bytes again as it exits, and change the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def say_failures(failures: Iterable[Failure]) -> None:
    for path, cause in failures:
        say(f"failed: {path}: {cause}")


def count(number: int, noun: str) -> str:
    plural = {"copy": "copies", "entry": "entries"}.get(noun, f"{noun}s")
    return f"{number:,} {noun if number == 1 else plural}"


def some_of(names: list[str], most: int = _NAMES_SHOWN) -> str:
    more = f", and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(names[:most]) + more


def write_stats(stats: Stats, output: str) -> None:
    if output == "-":
        emit(stats.to_json())
    else:
        stats.save(output)


def report(
    summary: FitSummary | AugmentSummary | TuneSummary,
    lines: Iterable[str],
    as_json: bool,
    quiet: bool,
) -> None:
    say_failures(summary.failures)
    if as_json:
        document = dataclasses.asdict(summary)
        for key in ("failures", "folders"):
            if document.get(key):
                document[key] = [row._asdict() for row in document[key]]
        emit(json.dumps(document))
    elif not quiet:
        for line in lines:
            say(line)
        if summary.failures:
            say(f"{count(len(summary.failures), 'file')} failed, as listed above.")
    if not quiet:
        for warning in summary.warnings:
            say(f"warning: {warning}")


def report_check(summary: CheckSummary, output: str, as_json: bool, quiet: bool) -> None:
    faults = {"changed": summary.changed, "missing": summary.missing}
    if as_json:
        emit(json.dumps(dataclasses.asdict(summary)))
    if not quiet:
        faults["unknown"] = summary.unknown
    for fault, names in faults.items() if not as_json else ():
        for name in names:
            say(f"{fault}: {name}")
    if not summary.is_finished:
        say(f"unfinished: {output}; run `augment` again, without --shard")
    if not (quiet or as_json):
        found = ", ".join(f"{len(names):,} {fault}" for fault, names in faults.items())
        say(f"Checked {count(summary.files, 'file')} in {output}: {found}.")
        if summary.changed or summary.missing:
            say("`augment` makes missing files again, so delete the changed ones that are damaged.")
    if summary.without_checksum and not quiet:
        files = count(summary.without_checksum, "file")
        say(f"warning: no checksum is recorded for {files}; a rerun of `augment` adds them")


def fit_lines(summary: FitSummary, output: str) -> Iterator[str]:
    dataset = summary.dataset
    parts = [f"{count(summary.images, 'photo')} fitted"]
    held_out = f"held-out {_unit(dataset)}"
    if left_out := _counts({held_out: dataset.held_out, "mask": dataset.masks}):
        parts.append(f"{left_out} left out")
    yield _headline(dataset, parts + _mask_fields(dataset))
    eigenvalues = ", ".join(f"{value:.4g}" for value in summary.eigenvalues)
    yield f"Eigenvalues {eigenvalues}; typical shift {summary.typical_shift:.2g} levels of 255."
    if summary.white:
        yield f"White level of the 16-bit photos: {summary.white}; --white sets another."
    yield from _passed_over(dataset)
    if output != "-":
        yield f"Wrote {output}."


def augment_lines(summary: AugmentSummary, output: str, options: AugmentOptions) -> Iterator[str]:
    yield _what_was_augmented(summary)
    yield _what_was_written(summary, output)
    if summary.shard_patterns:
        yield f"Copies: {some_of(summary.shard_patterns)}"
    yield from summary.for_loaders
    parts = [f"Statistics: {summary.stats}"]
    if summary.typical_shift is not None:
        parts.append(f"typical shift {summary.typical_shift:.2g} levels of 255")
    if summary.white:
        parts.append(f"white level {summary.white}")
    if summary.repeats:
        parts.append(f"{count(summary.repeats, 'copy')} the same as the source or another copy")
    yield "; ".join(parts) + "."
    if (options.method, options.alpha_scale) == LADDER[0]:
        yield (
            "This default shift is mild: `fancypca tune` finds the strength that helps a model, "
            "and `fancypca preview` shows it."
        )
    yield from _notes(summary, output)
    if summary.balanced:
        yield f"Balanced {len(summary.balanced):,} classes: {some_of(summary.balanced)}."
    yield from _passed_over(summary.dataset)


def _to_be(summary: AugmentSummary) -> str:
    """What a dry run puts before "augmented" and the like."""
    return "" if summary.estimated_bytes is None else "to be "


def _what_was_augmented(summary: AugmentSummary) -> str:
    dataset, to_be = summary.dataset, _to_be(summary)
    photos = count(summary.photos, "photo")
    if dataset.shards and (to_be or not summary.photos):  # a dry run does not read them through
        parts = [f"{count(dataset.shards, 'shard')} {to_be}augmented"]
    elif dataset.shards:
        parts = [f"{photos} in {count(dataset.shards, 'shard')} augmented"]
    elif dataset.labels or dataset.indexes:
        their = "its" if summary.photos == 1 else "their"
        parts = [f"{photos} {to_be}augmented with {their} labels"]
    else:
        parts = [f"{photos} {to_be}augmented"]
    if dataset.held_out:
        held_out = count(dataset.held_out, f"held-out {_unit(dataset)}")
        parts.append(f"{held_out} {to_be}carried over unchanged")
    return _headline(dataset, parts + _mask_fields(dataset))


def _what_was_written(summary: AugmentSummary, output: str) -> str:
    files = _counts({"copy": summary.copies, "other file": summary.carried}) or "nothing"
    if summary.estimated_bytes is None:
        parts = [f"Wrote {files} to {output}"]
    elif summary.estimated_bytes:
        parts = [f"Would write {files} to {output} (about {_size(summary.estimated_bytes)})"]
    else:
        parts = [f"Would write {files} to {output}"]
    if summary.up_to_date:
        parts.append(f"{count(summary.up_to_date, 'file')} already up to date")
    if summary.removed:
        parts.append(f"{count(summary.removed, 'stale file')} {_to_be(summary)}removed")
    return "; ".join(parts) + "."


def _notes(summary: AugmentSummary, output: str) -> Iterator[str]:
    dataset = summary.dataset
    if summary.edited:
        yield f"Edited in {output}, and left alone: {some_of(summary.edited)}."
    for loss, photo_count in summary.losses.items():
        yield f"{count(photo_count, 'photo')} {loss}, to fit the format."
    if dataset.absent_entries:
        entries = count(dataset.absent_entries, "entry")
        yield f"Dropped from the indexes: {entries} for absent files."
    if dataset.layouts and not dataset.held_out:
        option = "--hold-out" if dataset.shards else "--val-fraction"
        yield (
            f"Nothing is held out. Split with {option} and not afterwards, or copies of one "
            "photo land on both sides."
        )
    if not summary.has_originals:
        yield f"{output} holds no originals of the augmented photos; --keep-originals adds them."
    if summary.excluded_with_copies:
        photos = count(summary.excluded_with_copies, f"excluded {_unit(dataset)}")
        yield f"Earlier copies of {photos} remain in {output}; --prune removes them."


def folder_table(folders: list[FolderRole]) -> str:
    rows = [("folder", "role", "files", "reason")]
    rows += [(printable(f), role, f"{files:,}", printable(why)) for f, role, files, why in folders]
    width = max(len(row[0]) for row in rows)
    return "\n".join(f"{f:<{width}}  {role:<8}  {files:>7}  {why}" for f, role, files, why in rows)


def _headline(dataset: Overview, parts: list[str]) -> str:
    sentence = ", ".join(parts) + "."
    if layouts := ", ".join(dataset.layouts):
        return f"{layouts[0].upper()}{layouts[1:]}: {sentence}"
    return sentence


def _unit(dataset: Overview) -> str:
    return "shard" if dataset.shards else "photo"


def _mask_fields(dataset: Overview) -> list[str]:
    if not dataset.mask_fields:
        return []
    return [f"{' and '.join(dataset.mask_fields)} taken as masks"]


def _counts(numbers: dict[str, int]) -> str:
    return " and ".join(count(number, noun) for noun, number in numbers.items() if number)


def _passed_over(dataset: Overview) -> Iterator[str]:
    if dataset.layout_file:
        yield f"Layout: {dataset.layout_file}."
    if dataset.unselected:
        yield f"Left out by --exclude or --files-from: {count(dataset.unselected, 'file')}."
    if dataset.other_files:
        suffixes = ", ".join(f"{n:,} {suffix}" for suffix, n in dataset.other_files.items())
        yield f"Other files, passed over: {suffixes}."
    if dataset.left_behind:
        yield f"The first of them: {', '.join(dataset.left_behind)}."
    if dataset.archives:
        yield f"Not read, so unpack any that holds more photos: {', '.join(dataset.archives)}."


def _size(size: int) -> str:
    for unit, name in (1e9, "GB"), (1e6, "MB"), (1e3, "kB"):
        if size >= unit:
            return f"{float(f'{size / unit:.2g}'):g} {name}"
    return f"{size} B"
