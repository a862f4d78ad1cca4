"""The options that correct a dataset, as edits of a layout."""

import glob

from ...options import Options
from ..tree.listing import Listing
from ..tree.paths import is_a_picture
from ..tree.splits import TEST, splits_in
from .fields import field_in
from .model import CARRY, MASKS, PHOTOS, Layout, Line, SampleRule


def given_roles(options: Options, listing: Listing) -> dict[str, tuple[str, Line]]:
    """The files that the options name. --carry outranks --photos, and that --masks."""
    roles: dict[str, tuple[str, Line]] = {}
    for role in MASKS, PHOTOS, CARRY:
        for text in getattr(options, role):
            line, kind = Line(text, f"--{role}"), "file" if role == CARRY else "image"
            found = [p for p in listing.matching(text) if role == CARRY or is_a_picture(p)]
            if not found:
                raise line.mistake(f"matches no {kind}; it is relative to SOURCE")
            roles |= dict.fromkeys(found, (role, line))
    return roles


def overrules(options: Options, index: str) -> bool:
    """Only by its own name is an index kept from giving its splits."""
    names = {text.removeprefix("./") for text in options.exclude}
    return not names.isdisjoint([index, glob.escape(index)])


def with_selection(layout: Layout, options: Options) -> Layout:
    held_out = [Line(text, "--hold-out") for text in options.hold_out]
    validation = [line for line in held_out if TEST not in splits_in(line.text)]
    return layout._replace(
        held_out=[*layout.held_out, *held_out],
        validation=[*layout.validation, *validation],
        carry=[*layout.carry, *(Line(text, "--carry") for text in options.carry)],
        exclude=[*layout.exclude, *(Line(text, "--exclude") for text in options.exclude)],
        val_fraction=options.val_fraction or layout.val_fraction,
    )


def with_roles(layout: Layout, options: Options, listing: Listing) -> Layout:
    """For a layout from a file. A guess has taken these options into account already."""
    indexes = [
        rule._replace(files=files)
        for rule in layout.indexes
        if (files := [f for f in rule.files if not overrules(options, f.text.removeprefix("./"))])
    ]
    layout = layout._replace(indexes=indexes)
    if any(rule.shards for rule in layout.samples):
        return layout._replace(samples=[_with_fields(rule, options) for rule in layout.samples])

    return layout._replace(given=given_roles(options, listing))


def _with_fields(rule: SampleRule, options: Options) -> SampleRule:
    """In shards, the options name fields."""
    photos = [Line(field_in(text), "--photos") for text in options.photos]
    masks = [Line(field_in(text), "--masks") for text in options.masks]
    named = {line.text for line in [*photos, *masks]}
    return rule._replace(
        photos=[*photos, *(line for line in rule.photos if line.text not in named)],
        masks=[*masks, *(line for line in rule.masks if line.text not in named)],
    )
