"""Where Hugging Face's `load_dataset` would misread the copies of tars that it reads itself."""

import glob
import json
import re
from collections.abc import Collection, Iterable

from ...dataset.layout.model import IndexRule
from ...dataset.rewrite.base import Index, Outputs
from ...dataset.rewrite.readers import is_a_card
from ...dataset.tree.listing import HUB_SETTINGS
from ...dataset.tree.paths import is_a_picture, suffix_of
from ...errors import FancyPCAError
from ...options import FORMAT_SUFFIXES
from ...shards import is_a_tar
from .plan import Plan

_SPLITS = "train|training|val|valid|validation|dev|test|testing|eval|evaluation"
_NAMES_A_SPLIT = re.compile(rf"(^|[-./_ 0-9])({_SPLITS})[-./_ 0-9]|^data/[^/]+-\d{{5}}-of-\d{{5}}")


def check_fields_agree(plan: Plan) -> None:
    """The loader takes the fields from one tar or the card, and gives None where they differ."""
    dataset, new = plan.dataset, FORMAT_SUFFIXES.get(plan.options.format or "")
    fields = {f for path, own in dataset.shards.items() if is_a_tar(path) for f in own.photos}
    renamed = [f for f in fields if is_a_picture(f"_.{f}") and suffix_of(f"_.{f}") != new]
    if not (new and renamed):
        return
    unchanged = list(filter(is_a_tar, [*dataset.held_out, *dataset.carried]))
    cards = (index.path for index in dataset.indexes if is_a_card(index.path))
    unchanged += [path for path in cards if b"features" in dataset.source.read_index(path)]
    if unchanged or plan.options.keep_originals:
        keeper = unchanged[0] if unchanged else "the originals"
        remedy = f"--exclude {keeper} and its like" if unchanged else "drop --keep-originals"
        raise FancyPCAError(
            f"--format renames the field {min(renamed)} in the copies, but not in {keeper}, so a "
            f"loader would find samples without a picture; drop --format, or {remedy}"
        )


class LoneTarCard(Index):
    """The loader reads the most common kind of file, and the manifest wins a tie with one tar."""

    is_in_source = False

    def __init__(self, sources: Iterable[str]) -> None:
        super().__init__(HUB_SETTINGS, IndexRule(()))
        self._tars = set(filter(is_a_tar, sources))

    def rewrite(self, data: bytes, outputs: Outputs) -> Iterable[bytes]:
        names = [name for tar in self._tars for name in outputs.of(tar).values()]
        if not _is_lone(names):
            return [b"# load_dataset finds these shards unaided.\n"]
        pattern = json.dumps(glob.escape(names[0]), ensure_ascii=False)
        text = f"configs: [{{config_name: default, data_files: {pattern}}}]\n"
        return [text.encode(errors="replace")]


def add_card_for_a_lone_tar(plan: Plan, recorded: Collection[str]) -> None:
    """One from an earlier run is kept up to date, unless this run may remove it."""
    options, sources = plan.options, plan.sources()
    if options.shard or HUB_SETTINGS in sources or not any(map(is_a_tar, plan.dataset.shards)):
        return
    names = [name for job in plan.picture_jobs() for name in job.outputs]
    is_due = _is_lone(names) and not any(index.splits for index in plan.indexes)
    if is_due or (HUB_SETTINGS in recorded and not (options.overwrite or options.prune)):
        plan.indexes = [*plan.indexes, LoneTarCard([*sources, *recorded] if is_due else [])]


def _is_lone(names: list[str]) -> bool:
    """Where a name has a split in it, the loader passes over the files whose names have none."""
    return len(names) == 1 and not _NAMES_A_SPLIT.search(names[0])
