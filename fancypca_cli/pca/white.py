"""The value of white in 16-bit pixels, which often hold only 10 to 14 bits."""

from typing import Literal, NamedTuple

from ..errors import BadFile

FULL_SCALE = 65535
_LEVELS = (255, 1023, 4095, 16383, FULL_SCALE)


def level_that_holds(peak: int) -> int:
    return min(level for level in _LEVELS if peak <= level)


class White(NamedTuple):
    """A level that was `given` suits any photo. One that `fit` inferred, or a guess, may not."""

    level: int = FULL_SCALE
    origin: Literal["given", "inferred", "guessed"] = "given"

    def check(self, peak: int) -> None:
        if self.origin == "inferred" and peak > self.level:
            raise BadFile(
                f"its values reach {peak}, above the white level of {self.level} that `fit` "
                "found; fit again with this photo, or set the level with --white"
            )
        if self.origin == "guessed" and level_that_holds(peak) < self.level:
            raise BadFile(f"its 16-bit {low_range(peak)}")


ALL_16_BITS = White()
UNLESS_IT_IS_LOW = White(FULL_SCALE, "guessed")


def low_range(peak: int) -> str:
    return (
        f"values reach only {peak}, and these statistics have no white level; fit again, "
        f"or pass --white, such as {level_that_holds(peak)}, or {FULL_SCALE} for all 16 bits"
    )
