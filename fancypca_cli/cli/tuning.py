"""What `tune` prints. A recommendation ends with a line of just the options."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..options import TuneOptions
from .messages import count, printable, some_of

if TYPE_CHECKING:
    from ..jobs.tune.run import Candidate, TuneSummary

_CLASSES_NAMED = 30


def tune_lines(summary: TuneSummary, options: TuneOptions) -> Iterator[str]:
    yield from map(printable, _what_was_sampled(summary))
    if summary.candidates:
        yield ""
        yield f"{'setting':<16}{'typical shift':>14}{'balanced accuracy':>20}{'against none':>15}"
        yield from map(_row, summary.candidates)
        yield ""
    if summary.method is None:
        yield f"Nothing is recommended, since {summary.reason}."
        return

    setting = summary.method, summary.alpha_scale
    [chosen] = [each for each in summary.candidates if (each.method, each.alpha_scale) == setting]
    if summary.colour_is_the_label:
        yield f"Colour seems to be the label, since pca-broad costs much. Keep to {_name(chosen)}."
    else:
        yield f"{_name(chosen)} is the strongest setting that costs next to nothing."
    points = f"{abs(chosen.cost):.1f} ± {chosen.cost_uncertainty:.1f} points"
    cost = points if chosen.cost >= 0 else f"nothing: it gained {points}"
    yield f"Its measured cost is {cost}. Each ± is one standard error."
    conditions = "still other" if options.validate_on else "other"
    yield (
        "A small network judged it, and yours may differ. "
        f"The gain under {conditions} light or cameras was not measured."
    )
    yield "Give augment these options:"
    strength = f"--method {chosen.method} --alpha-scale {chosen.alpha_scale:g}"
    split = f" --val-fraction {options.val_fraction:g}" if options.val_fraction else ""
    yield f"{strength} -n 5 --keep-originals{split}"


def _what_was_sampled(summary: TuneSummary) -> Iterator[str]:
    photos = count(summary.all_training_photos, "training photo")
    if summary.training_photos < summary.all_training_photos:
        photos = f"{summary.training_photos:,} of {photos}"
    classes = f"{summary.all_classes:,} classes"
    if len(summary.classes) < summary.all_classes:
        classes = f"{len(summary.classes):,} of {classes}"
    held_out = f"{summary.held_out_photos:,} to judge on, from {summary.judged_on}"
    yield f"Took {photos} in {classes}, and {held_out}."
    yield f"Classes: {some_of(summary.classes, _CLASSES_NAMED)}."
    if summary.layout_file:
        yield f"Layout: {summary.layout_file}."


def _row(candidate: Candidate) -> str:
    accuracy, change = f"{candidate.accuracy:.1f} ± {candidate.uncertainty:.1f}", ""
    if candidate.method:
        change = f"{-candidate.cost:+z.1f} ± {candidate.cost_uncertainty:.1f}"
    row = f"{_name(candidate):<16}{candidate.typical_shift:14.1f}{accuracy:>20}{change:>15}"
    return row.rstrip()


def _name(candidate: Candidate) -> str:
    if candidate.method is None:
        return "none"
    return f"{candidate.method} {candidate.alpha_scale:g}"
