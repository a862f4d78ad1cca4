"""Folders that releases wrote, as they wrote them. No later release may lose or redo their work."""

import io
import shutil
import zlib

import pytest
from helpers import MANIFEST, ROOT, members_of, names, photo, rows, run, save, stamps, tree
from PIL import Image

RELEASED = ROOT / "tests" / "released"
STRONG = ["--method", "pca-sqrt", "--alpha-scale", 0.6]
AS_BEFORE = ["--white", 65535]  # or else new copies of the 12-bit photo are refused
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


def rerun(folder, out, *more, code=0):
    home, strength = (RELEASED / folder).parent, STRONG if "strong" in folder else []
    if not out.exists():
        shutil.copytree(RELEASED / folder, out)
    arguments = [home / "source", "-s", home / "stats.json", "-o", out, "-n", 2, *strength]
    return run("augment", *arguments, *more, code=code).stderr


def mode_of(data):
    return Image.open(io.BytesIO(data)).mode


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
    assert "--overwrite" in rerun(folder, out, "-n", 3, *AS_BEFORE, code=2)
    assert stamps(out) == before
    rerun(folder, out, "-n", 3, *AS_BEFORE, "--overwrite")
    assert names(out) - before.keys() == {"train-0_pca3.tar", "train-1_pca3.parquet"}
    for copy in 1, 2, 3:
        assert mode_of(members_of(out / f"train-0_pca{copy}.tar")[f"0002_pca{copy}.png"]) == "L"
    before = stamps(out)
    rerun(folder, out, "-n", 4, *AS_BEFORE)
    assert before.items() < stamps(out).items()


@pytest.mark.parametrize("folder", [name for name in FINISHED if not name.startswith("shards")])
def test_grey_copies_never_join_those_in_rgb(folder, out):
    assert "--overwrite" in rerun(folder, out, "-n", 3, *AS_BEFORE, code=2)
    assert "--white" in rerun(folder, out, "-n", 3, "--overwrite", code=2)
    assert files(out) == files(RELEASED / folder)
    rerun(folder, out, "-n", 3, *AS_BEFORE, "--overwrite")
    pictures = {n: data for n, data in files(out).items() if "_pca" in n and n[:5] != "label"}
    for name, data in pictures.items():
        if "grey" in name:
            assert mode_of(data) == "L"
        elif "_pca3" not in name:
            assert data == (RELEASED / folder / name).read_bytes()


def test_two_white_levels_never_mix(out):
    stderr = rerun("labelled-2/default", out, "--white", 4095, code=2)
    assert "--white 65535, not 4095; pass --overwrite" in stderr


@pytest.mark.parametrize("folder", FINISHED[:5])
@pytest.mark.parametrize("end", [3, 400, -5, -1])
def test_a_cut_copy_is_restored_or_fails_by_name(folder, end, tmp_path):
    for row in rows(RELEASED / folder):
        if row.get("route") and row["copy"] == 1:
            out, name = tmp_path / row["output"].replace("/", "-"), row["output"]
            shutil.copytree(RELEASED / folder, out)
            (out / name).write_bytes(cut := (out / name).read_bytes()[:end])
            stderr = rerun(folder, out, *AS_BEFORE, code=None)
            if "holds grey as RGB" in stderr:
                stderr = rerun(folder, out, *AS_BEFORE, "--overwrite", code=None)
            if (out / name).read_bytes() == cut:
                assert f"its copy {name} is cut short" in stderr and not (out / MANIFEST).exists()
                (out / name).unlink()
                rerun(folder, out, *AS_BEFORE, "--overwrite")
            assert (out / MANIFEST).exists() and (out / name).stat().st_size > 400


def test_a_smaller_picture_in_a_copys_place_is_an_edit(out):
    rerun("labelled-2/strong", out)
    for name in "coarse_pca1.jpg", "grey_pca1.png":
        save(out / "images/train" / name, photo(size=(4, 4)))
    assert "left alone: images/train/coarse_pca1.jpg, images" in rerun("labelled-2/strong", out)


@pytest.mark.parametrize("folder", ["index-1/default", "index-1/default-rerun"])
def test_an_index_of_version_1_lists_new_copies(folder, out):
    rerun(folder, out, "-n", 3, *AS_BEFORE, "--overwrite")
    listed = (out / "train" / "metadata.csv").read_text()
    assert all(name.removeprefix("train/") in listed for name in names(out) if "_pca" in name)
    assert listed.count("_pca3") == 4


def test_a_killed_run_is_finished(out):
    assert "--white" in rerun("labelled-2/killed", out, code=2)
    rerun("labelled-2/killed", out, *AS_BEFORE)
    for name, data in files(RELEASED / "labelled-2/killed").items():
        if "grey" in name:  # these had no rows yet, so both are made again
            assert mode_of(files(out)[name]) == "L"
        else:
            assert files(out)[name] == data
    assert tree(out).keys() == tree(RELEASED / "labelled-2/default").keys()
    for row in rows(out):
        assert f"{zlib.crc32((out / row['output']).read_bytes()):08x}" == row["crc32"]
    draws = [[row.get("alpha") for row in rows(each)] for each in (out, RELEASED / FINISHED[0])]
    assert draws[0] == draws[1]
