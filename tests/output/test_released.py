"""Folders that releases wrote, as they wrote them. No later release may lose or redo their work."""

import shutil
import zlib

import pytest
from helpers import ROOT, names, rows, run, stamps, tree

RELEASED = ROOT / "tests" / "released"
STRONG = ["--method", "pca-sqrt", "--alpha-scale", 0.6]
FINISHED = [
    "labelled-2/default",
    "labelled-2/strong",
    "shards-2/default",
    "shards-2/strong",
    "index-1/default",
    "index-1/strong",
    "index-1/default-rerun",
    "index-1/strong-rerun",
]


def rerun(folder, out, *more):
    home, strength = (RELEASED / folder).parent, STRONG if "strong" in folder else []
    if not out.exists():
        shutil.copytree(RELEASED / folder, out)
    arguments = [home / "source", "-s", home / "stats.json", "-o", out, "-n", 2, *strength]
    return run("augment", *arguments, *more).stderr


def files(out):
    return {name: (out / name).read_bytes() for name in names(out) if not name.startswith(".")}


@pytest.mark.parametrize("folder", FINISHED)
def test_a_rerun_changes_no_file(folder, out):
    assert "Wrote nothing" in rerun(folder, out)
    assert files(out) == files(RELEASED / folder)
    for old, new in zip(rows(RELEASED / folder), rows(out), strict=True):
        assert old.items() <= new.items()


@pytest.mark.parametrize("folder", [name for name in FINISHED if name.startswith("shards")])
def test_shards_get_more_copies(folder, out):
    rerun(folder, out)
    before = stamps(out)
    rerun(folder, out, "-n", 3)
    assert before.items() < stamps(out).items()
    assert names(out) - before.keys() == {"train-0_pca3.tar", "train-1_pca3.parquet"}


@pytest.mark.parametrize("folder", ["index-1/default", "index-1/default-rerun"])
def test_an_index_of_version_1_lists_new_copies(folder, out):
    rerun(folder, out, "-n", 3, "--overwrite")
    listed = (out / "train" / "metadata.csv").read_text()
    assert all(name.removeprefix("train/") in listed for name in names(out) if "_pca" in name)
    assert listed.count("_pca3") == 4


def test_a_killed_run_is_finished(out):
    rerun("labelled-2/killed", out)
    assert files(RELEASED / "labelled-2/killed").items() < files(out).items()
    assert tree(out).keys() == tree(RELEASED / "labelled-2/default").keys()
    for row in rows(out):
        assert f"{zlib.crc32((out / row['output']).read_bytes()):08x}" == row["crc32"]
    draws = [[row.get("alpha") for row in rows(each)] for each in (out, RELEASED / FINISHED[0])]
    assert draws[0] == draws[1]
