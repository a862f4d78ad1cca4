"""Which pictures are masks: those whose twins show it, and those that have lost their photos."""

from collections import defaultdict
from collections.abc import Container

from ..tree.listing import Listing
from ..tree.paths import folder_of, spread, stem_of
from .looks import Looks, Pair, Verdict, has_regions, judge
from .voting import Rule
from .words import is_most, is_named_as_labels, label_words_in


def find_masks(
    votes: dict[Rule, list[Pair]], listing: Listing, looks: Looks, given: Container[str]
) -> dict[str, Verdict]:
    """The pictures that are masks, or may be. Those that are `given` have their roles."""
    found: dict[str, Verdict] = {}
    sure: set[str] = set()
    for rule in sorted(votes, key=lambda rule: (not rule.difference().says_labels, rule)):
        examples = [pair for pair in votes[rule] if sure.isdisjoint(pair) and pair[0] not in given]
        if judge(examples, rule.difference(), looks) is Verdict.PHOTOS:
            continue
        applied = rule.applied(listing, sure)
        verdict = judge(applied.examples(), rule.difference(), looks)
        # One clip-art PNG among a hundred numbered photos is no series of masks.
        if rule.is_weak or verdict is not Verdict.NAMED_MASKS:
            of_both = rule.is_weak or len(applied.paired) <= 2
            if verdict is Verdict.PHOTOS or not applied.is_no_chance(of_both=of_both):
                continue
        series = [path for path in applied.own if path not in given and path not in sure]
        if rule.own.rpartition(".")[0] == rule.theirs.rpartition(".")[0]:
            folders = set(map(folder_of, applied.paired))  # elsewhere, PNGs may be photos
            series = [path for path in series if folder_of(path) in folders]
        if rule.is_weak and verdict is Verdict.MASKS:
            verdict = Verdict.UNSURE
        found |= dict.fromkeys(series, verdict)
        sure.update(series if verdict is not Verdict.UNSURE else ())
    return found


def unpaired_masks(
    listing: Listing, decided: Container[str], paired: Container[str], looks: Looks
) -> list[str]:
    """Pictures that are named like masks and look like them, but whose photos were not found."""
    kinds = defaultdict(list)
    for folder, suffix, paths in listing.groups_of_pictures:
        paths = [path for path in paths if path not in decided]
        for path in paths if label_words_in(" ".join(paths)) else ():
            if label_words_in(path) and any(map(is_named_as_labels, [folder, stem_of(path)])):
                kinds[label_words_in(path), suffix].append(path)
    if sum(map(len, kinds.values())) == sum(path not in decided for path in listing.pictures):
        return []  # the word is the whole dataset's

    def is_a_mask(path: str) -> bool:
        """A 16-bit picture that has a mask or a scene is a photo."""
        look = looks(path)
        return look is not None and (has_regions(look) or (look.is_deep and path not in paired))

    seen = [(paths, list(map(is_a_mask, spread(paths)))) for paths in kinds.values()]
    return [path for paths, own in seen if is_most(sum(own), len(own)) for path in paths]
