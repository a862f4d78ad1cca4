"""A loader that read SOURCE reads OUT with the same call, or the run says what to change."""

import glob
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from ...dataset.layout.model import IndexRule
from ...dataset.rewrite.base import Index, Outputs
from ...dataset.rewrite.readers import is_a_card
from ...dataset.tree.listing import HUB_SETTINGS
from ...dataset.tree.paths import is_a_picture, suffix_of
from ...errors import FancyPCAError
from ...options import FORMAT_SUFFIXES
from ...output.journal import Journal
from ...shards import is_a_tar
from .plan import Kind, Plan

_FEW_SOURCES = 50
_SPLITS = "train|training|val|valid|validation|dev|test|testing|eval|evaluation"
_NAMES_A_SPLIT = re.compile(rf"(^|[-./_ 0-9])({_SPLITS})[-./_ 0-9]|^data/[^/]+-\d{{5}}-of-\d{{5}}")


def changes_to_the_call(plan: Plan, output: str) -> Iterator[str]:
    options, is_sharded = plan.options, plan.dataset.is_sharded
    if options.val_fraction:
        yield f"Train on {output}/train, and validate on {output}/val."
    if options.format:
        yield f"Have the loader look for the copies under {FORMAT_SUFFIXES[options.format]}."
    if not options.shard and (is_sharded or _has_hardly_a_picture(plan)):
        suffix = suffix_of(min(next(plan.picture_jobs()).outputs))
        pattern = json.dumps(f"{output}/**/*{suffix}", ensure_ascii=False)
        yield f"If a loader takes the manifest for data, give it a pattern: data_files={pattern}"


def _has_hardly_a_picture(plan: Plan) -> bool:
    """`load_dataset` reads the most common kind of file."""
    names = (name for job in islice(plan.picture_jobs(), _FEW_SOURCES) for name in job.outputs)
    return max(Counter(map(suffix_of, names)).values(), default=0) in (1, 2)


def check_fields_agree(plan: Plan, journal: Journal) -> None:
    """The loader takes the fields from one tar or the card, and gives None where they differ."""
    dataset, new = plan.dataset, FORMAT_SUFFIXES.get(plan.options.format or "")
    fields = {f for path, own in dataset.shards.items() if is_a_tar(path) for f in own.photos}
    renamed = [f for f in fields if is_a_picture(f"_.{f}") and suffix_of(f"_.{f}") != new]
    if not (new and renamed):
        return
    unchanged = list(filter(is_a_tar, [*dataset.held_out, *dataset.carried]))
    unchanged += _cards_with(plan, "features")
    for job in plan.leftover_jobs(filter(is_a_tar, journal.places)):
        rows = journal.rows(job.source) if job.kind is Kind.LEFT_OUT else []
        unchanged += [job.source for row in rows if row.outdated or not row.is_shifted]
    if unchanged or plan.options.keep_originals:
        keeper, remedy = "the originals", "drop --keep-originals"
        if unchanged:
            keeper, remedy = unchanged[0], f"--exclude {unchanged[0]} and its like, with --prune"
        raise FancyPCAError(
            f"--format renames the field {min(renamed)} in the copies, but not in {keeper}, so a "
            f"loader would find samples without a picture; drop --format, or {remedy}"
        )


def _cards_with(plan: Plan, key: str) -> list[str]:
    cards = [index.path for index in plan.dataset.indexes if is_a_card(index.path)]
    has_key = re.compile(rf"(?m)(^[ -]*|[{{,] *){key}:".encode()).search
    return [path for path in cards if has_key(plan.dataset.source.read_index(path))]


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
    is_due = _is_lone(names) and not _cards_with(plan, "configs")
    if is_due or (HUB_SETTINGS in recorded and not (options.overwrite or options.prune)):
        plan.indexes = [*plan.indexes, LoneTarCard([*sources, *recorded] if is_due else [])]


def _is_lone(names: list[str]) -> bool:
    """Where a name has a split in it, the loader passes over the files whose names have none."""
    return len(names) == 1 and not _NAMES_A_SPLIT.search(names[0])
