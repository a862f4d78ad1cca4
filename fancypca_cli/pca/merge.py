"""Join fits. The sums are exact, so the result is what one fit of everything gives."""

from collections.abc import Sequence
from itertools import islice

from ..errors import FancyPCAError
from .moments import Moments
from .stats import Stats
from .statsfile import Fitted


def merge(named: Sequence[tuple[str, Stats]]) -> Stats:
    """Join the shares of a fit, or fits of different folders. Names are for the messages."""
    parts: dict[Fitted, str] = {}
    for name, stats in named:
        part = stats.fitted
        if part is None:
            raise FancyPCAError(f'{name}: has no "sums"; only files from `fit` can be merged')
        if part in parts:
            what = f"shard {part.shard}" if part.shard else "the same fit"
            raise FancyPCAError(f"{what} is given twice: {parts[part]} and {name}")
        parts[part] = name

    first = next(iter(parts))
    for part, name in parts.items():
        if part.size != first.size:
            raise FancyPCAError(
                f"{parts[first]} has size {first.size} and {name} has size {part.size}; "
                "fit both with one --size"
            )
    _check_shards(parts)

    moments = sum((part.moments for part in parts), Moments())
    if not moments.pixels:
        raise FancyPCAError("no usable image in any of these fits")
    for part, name in parts.items():
        if len(parts) > 2 and not part.shard and part.moments + part.moments == moments:
            raise FancyPCAError(f"{name} is already the merge of the others; leave it out")
    images, failed = sum(part.images for part in parts), sum(part.failed for part in parts)
    return Stats.of(moments, Fitted(moments, images, failed, first.size), _given_white(named))


def _given_white(named: Sequence[tuple[str, Stats]]) -> int | None:
    """The largest level, unless it was only inferred. Then the joined sums give it again."""
    largest = max(stats.white or 0 for _, stats in named)
    for name, stats in named:
        if stats.white and stats.fitted and stats.white < min(largest, stats.fitted.moments.peak):
            raise FancyPCAError(
                f"{name} counted its higher values as {stats.white}, and another fit has a white "
                f"level of {largest}; fit both with one --white"
            )
    is_given = any(stats.white == largest and not stats.white_is_inferred for _, stats in named)
    return largest if is_given else None


def _check_shards(parts: dict[Fitted, str]) -> None:
    fits: dict[tuple[str | None, int], dict[int, str]] = {}
    for part, name in parts.items():
        if part.shard:
            given = fits.setdefault((part.selection, part.shard.total), {})
            if other := given.get(part.shard.number):
                raise FancyPCAError(f"shard {part.shard} is given twice: {other} and {name}")
            given[part.shard.number] = name
    for (_, total), given in fits.items():
        absent = (f"{number}/{total}" for number in range(1, total + 1) if number not in given)
        if missing := ", ".join(islice(absent, 10)):
            raise FancyPCAError(
                f"missing shard {missing} of the fit that wrote {min(given.values())}; "
                "every shard must run on the same files with the same options"
            )
