"""What cannot be decided stops the run, with the choices that would decide it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .. import system
from ..errors import InDoubt

IN_A_LAYOUT = "`fancypca layout SOURCE > SOURCE/fancypca.yaml` drafts a layout to settle it in."


class Choice(NamedTuple):
    option: str  # empty for what only a layout can say
    effect: str
    is_safe: bool = False  # whatever the files are, the result is then right

    @property
    def in_a_layout(self) -> str:
        key = self.option.removeprefix("--").replace("hold-out", "held_out")
        key += " in a sample" * (key in ("masks", "photos"))
        return f"list under {key} {self.effect}" if key else self.effect


class Doubt(NamedTuple):
    paths: Sequence[str]
    cause: str
    is_about_photos: bool  # about which photos count, and not only about their labels
    choices: Sequence[Choice] = ()  # the one that loses nothing comes first
    globs: Sequence[str] = ()  # for the paths, and for no other file
    is_broken: bool = False  # an index that --skip-bad may leave out

    @property
    def subject(self) -> str:
        if len(self.paths) > 1:
            return f"{self.paths[0]} and {len(self.paths) - 1:,} more"
        return self.paths[0]

    def to_paste(self, choice: Choice) -> str:
        """A control character cannot be pasted, and `?` matches it."""
        shown = ("".join(c if c.isprintable() else "?" for c in glob) for glob in self.globs)
        return " ".join(f"{choice.option} {system.quoted(glob)}" for glob in shown)

    def advice(self) -> list[str]:
        return [
            f"pass {self.to_paste(choice)} {choice.effect}" if choice.option else choice.effect
            for choice in self.choices
        ]


def stop_for(doubts: Iterable[Doubt], opening: str = "") -> None:
    doubts = list(doubts)
    if not doubts:
        return
    lines = [opening or "the result could be wrong, so nothing was written:"]
    for doubt in doubts:
        lines.append(f"  {doubt.subject}: {doubt.cause}.")
        lines += [f"    - {advice}" for advice in doubt.advice()]
    if all(doubt.choices and doubt.choices[0].is_safe for doubt in doubts):
        pasted = " ".join(doubt.to_paste(doubt.choices[0]) for doubt in doubts)
        lines.append(f"To go on, add: {pasted}")
    elif any(doubt.choices for doubt in doubts) and not opening:
        lines.append(IN_A_LAYOUT)
    raise InDoubt(lines)
