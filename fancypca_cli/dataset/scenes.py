"""Find the photos that show one scene, such as low and high resolution. They share a draw."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from .pairing import Link
from .series import Cut, Series, is_most, spread
from .twins import Difference, Looks, Samples

_ALIKE, _NEARLY_THE_SAME = 0.6, 0.9  # correlations of thumbnails
_FEWEST_TO_TELL_APART = 3

Pair = tuple[str, str]


def find_scenes(
    paired: dict[Series, Samples], masks: Container[Series], looks: Looks
) -> Iterator[Link]:
    pairs: dict[tuple[Cut, Cut], list[Pair]] = defaultdict(list)
    families: dict[Difference, list[tuple[Cut, Cut]]] = defaultdict(list)
    from_a_crowd = set()
    for series, samples in paired.items():
        for path, twins in samples.items():
            for twin in twins:
                if not twin.cuts or series in masks or twin.cuts[1].series in masks:
                    continue
                if twin.cuts not in pairs:
                    families[twin.difference].append(twin.cuts)
                pairs[twin.cuts].append((path, twin.path))
                if twin.is_from_a_crowd:
                    from_a_crowd.add(twin.cuts)

    for family in families.values():
        if len(family) == 1 and family[0] in from_a_crowd:
            continue  # two videos of one person, which share only their frames' numbers
        if show_one_scene([pair for cuts in spread(family) for pair in pairs[cuts]], looks):
            for cuts in family:
                yield from _links(*cuts)


def show_one_scene(pairs: Sequence[Pair], looks: Looks) -> bool:
    """Faces and X-rays are all alike, so each must also be more like its twin than the others'."""
    both = [(looks(one), looks(other)) for one, other in spread(pairs)]
    readable = [(one, other) for one, other in both if one and other]
    agreeing = 0
    for one, twin in readable:
        likeness = one.likeness(twin)
        if likeness > _NEARLY_THE_SAME and len(readable) < _FEWEST_TO_TELL_APART:
            agreeing += 1
        elif likeness > _ALIKE and len(readable) >= _FEWEST_TO_TELL_APART:
            agreeing += likeness >= max(one.likeness(other) for _, other in readable)
    return is_most(agreeing, len(readable))


def _links(cut: Cut, twin: Cut) -> Iterator[Link]:
    for id in cut.paths.keys() & twin.paths.keys():
        yield Link(cut.paths[id][0], cut.after_number, twin.paths[id][0], twin.after_number)
