"""A file in OUT is the tool's only while it holds the tool's bytes."""

import json
import os
import random
import re
import stat
import subprocess
import sys

import pytest
from helpers import (
    JOURNAL,
    MANIFEST,
    augmenting,
    build,
    go,
    names,
    needs_linux,
    needs_posix,
    regions,
    rows,
    run,
    run_augment,
    stamps,
    tree,
)

from fancypca_cli import FancyPCAError, FilesFailed, fit

COPY, MASK, HELD_OUT = "train/a_pca1.jpg", "train/a_pca2_mask.png", "val/c.jpg"
LABEL, XML, INDEX, README = "train/a_pca1.txt", "train/b_pca2.xml", "all.csv", "README.md"


@pytest.fixture
def source(source):
    files = {
        "train/a.txt": "0 .5 .5 .1 .1\n1 .2 .2 .1 .1\n",
        "train/a_mask.png": regions(),
        "train/b.xml": "<a><filename>b.png</filename></a>",
        INDEX: "file,n\ntrain/a.jpg,1\ntrain/b.png,2\nval/c.jpg,3\n",
        README: "About.\n",
    }
    return build(source, "train/a.jpg", "train/b.png", HELD_OUT, files)


@pytest.fixture
def done(source, out):
    go(source, out, copies=2)
    return tree(out)


def cut(path, share=0.5):
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


def append(path, data=b"mine"):
    path.write_bytes(path.read_bytes() + data)


def change_a_byte(path):
    data = path.read_bytes()
    path.write_bytes(data[:-3] + bytes([data[-3] ^ 1]) + data[-2:])


def check_stops(source, out, name, **options):
    before = tree(out), stamps(out)
    with pytest.raises(FancyPCAError, match=f"{name} is in the way"):
        go(source, out, overwrite=True, **options)
    assert (tree(out), stamps(out)) == before


def test_what_a_power_cut_leaves_is_restored(source, out, done):
    for name in XML, INDEX, README, "train/b_pca1.png":
        cut(out / name, 0)
    for name in COPY, MASK, HELD_OUT:
        cut(out / name)
    assert go(source, out, copies=2).edited == []
    assert tree(out) == done


@pytest.mark.parametrize("remedy", ["delete", "blank line"])
def test_an_emptied_yolo_label_fails_with_both_remedies(source, out, done, remedy):
    cut(out / LABEL, 0)
    stderr = run_augment(source, out, "-n", 2, "--overwrite", code=1).stderr
    assert f"{LABEL} is empty" in stderr and remedy in stderr
    assert (out / LABEL).read_bytes() == b""
    if remedy == "delete":
        (out / LABEL).unlink()
    else:
        append(out / LABEL, b"\n")
        done[LABEL] = b"\n"
    go(source, out, copies=2)
    assert tree(out) == done


def test_an_emptied_manifest_is_made_again_and_nothing_is_removed(source, out, done):
    cut(out / MANIFEST, 0)
    cut(out / COPY)
    check_stops(source, out, "train/a_pca2.jpg", copies=2, seed=1)
    go(source, out, copies=2)
    assert tree(out) == done


@pytest.mark.parametrize("name", [LABEL, XML, INDEX, README])
@pytest.mark.parametrize("edit", [cut, append, change_a_byte])
def test_an_edited_text_survives(source, out, done, name, edit):
    edit(out / name)
    edited = (out / name).read_bytes()
    for options in {}, {"overwrite": True, "seed": 3}:
        noticed = go(source, out, copies=2, **options).edited
        assert (out / name).read_bytes() == edited
        assert noticed == [name] or edit is change_a_byte


def test_the_summary_names_an_edit(source, out, done):
    append(out / COPY)
    assert f"left alone: {COPY}." in run_augment(source, out, "-n", 2).stderr


@pytest.mark.parametrize("edit", [append, change_a_byte])
def test_an_edit_stops_the_run_that_needs_its_name(source, out, done, edit):
    edit(out / COPY)
    check_stops(source, out, COPY, copies=2, seed=3)
    (out / COPY).unlink()

    edit(out / INDEX)
    check_stops(source, out, INDEX, copies=3)
    (out / INDEX).unlink()

    edit(out / LABEL)
    append(source / "train" / "a.txt", b"2 .1 .1 .1 .1")
    check_stops(source, out, LABEL, copies=2)


def test_an_emptied_manifest_does_not_let_old_files_stay(source, out, done):
    cut(out / MANIFEST, 0)
    check_stops(source, out, "train/a_pca2.jpg", copies=1, exclude=[INDEX])


@pytest.mark.parametrize("name", [COPY, "train/a_pca2.jpg"], ids=["due", "stale"])
def test_a_cut_copy_with_other_settings_fails_by_name(source, out, done, name):
    cut(out / name, 0.95)
    with pytest.raises(FilesFailed, match=f"{name} is cut short"):
        go(source, out, seed=3, overwrite=True)
    (out / name).unlink()
    go(source, out, seed=3, overwrite=True)
    go(source, out.with_name("fresh"), seed=3)
    assert tree(out) == tree(out.with_name("fresh"))


def test_an_edited_index_beside_a_photo_that_always_fails(source, out):
    build(source, {"train/b.png": "broken"})
    go(source, out, skip_bad=True)
    append(out / INDEX)
    assert go(source, out, skip_bad=True).edited == [INDEX]


def test_an_empty_copy_of_a_photo_that_is_left_out_fails(source, out, done):
    cut(out / COPY, 0)
    assert (
        f"{COPY} is empty" in run_augment(source, out, "-n", 2, "--exclude", "a.jpg", code=1).stderr
    )


@needs_posix
@pytest.mark.parametrize("is_unfinished", [False, True])
def test_the_file_that_a_source_links_to_is_never_adopted(tmp_path, out, is_unfinished):
    build(out, "a.jpg")
    build(tmp_path / "links", "b.jpg", {"bad.jpg": ""} if is_unfinished else {})
    (tmp_path / "links" / "a.jpg").symlink_to(out / "a.jpg")
    run_augment(tmp_path / "links", out, code=int(is_unfinished))
    check_stops(tmp_path / "links", out, "a.jpg", keep_originals=True)


@needs_posix
def test_a_link_that_the_user_has_turned_stays(source, out):
    (source / "pets").symlink_to("train")
    go(source, out)
    (out / "pets").unlink()
    (out / "pets").symlink_to("val")
    assert (go(source, out).edited, os.readlink(out / "pets")) == (["pets"], "val")


def test_a_users_file_in_place_of_a_stale_one_survives(source, out, done):
    build(out, {"train/a_pca2.jpg": "mine"})
    change_a_byte(out / MASK)
    summary = go(source, out, overwrite=True)
    assert (summary.edited, summary.removed) == (["train/a_pca2.jpg", MASK], 3)
    assert names(out) - {row["output"] for row in rows(out)} == set(summary.edited)


def as_version_1(out):
    header, *lines = map(json.loads, (out / MANIFEST).read_text().splitlines())
    lines = [{key: v for key, v in row.items() if key not in ("size", "crc32")} for row in lines]
    (out / MANIFEST).write_text(
        "".join(f"{json.dumps(n)}\n" for n in [header | {"version": 1}, *lines])
    )


def test_files_of_version_1_are_adopted_as_they_stand(source, out, done):
    as_version_1(out)
    for name in COPY, LABEL, XML, INDEX:  # the copy as with metadata, and the others edited
        append(out / name)
    before = stamps(out)
    cut(out / "train/b_pca1.png", 0)
    for _ in range(2):
        assert go(source, out, copies=2).edited == [LABEL, XML]
        assert [name for name, stamp in stamps(out).items() if before[name] != stamp] == [
            "train/b_pca1.png"
        ]
    assert all("crc32" in row for row in rows(out))

    with pytest.raises(FancyPCAError, match=r"all\.csv must change.*--overwrite"):
        go(source, out, copies=3)
    go(source, out, copies=3, seed=1, overwrite=True)
    assert [(out / name).read_bytes()[-4:] == b"mine" for name in (COPY, INDEX, LABEL)] == [
        False,
        False,
        True,
    ]


def test_an_edited_index_stops_a_prune_before_it_removes_anything(source, out, done):
    append(out / INDEX)
    check_stops(source, out, INDEX, copies=2, prune=True, exclude="b.png")


@pytest.mark.parametrize("how", ["excluded", "deleted"])
def test_an_index_of_version_1_follows_a_photo_that_goes_only_if_asked(source, out, done, how):
    as_version_1(out)
    append(out / INDEX, b"\n")
    options = {"copies": 2, "prune": True, "exclude": "b.*"}
    if how == "deleted":
        del options["exclude"]
        for name in "b.png", "b.xml":
            (source / "train" / name).unlink()
    with pytest.raises(FancyPCAError, match=r"all\.csv must change.*--overwrite"):
        go(source, out, **options)
    go(source, out, **options, overwrite=True)
    assert "b_pca" not in (out / INDEX).read_text()


def test_a_deleted_copy_of_version_1_does_not_change_the_index(source, out, done):
    as_version_1(out)
    append(out / INDEX, b"\n")
    (out / COPY).unlink()
    assert go(source, out, copies=2).copies == 1


def test_an_edit_from_version_1_is_not_removed(source, out, done):
    as_version_1(out)
    append(out / XML)
    assert go(source, out, overwrite=True).edited == [XML]


def test_files_that_version_1_had_in_flight_are_made_again(source, out, done):
    as_version_1(out)
    header = (out / MANIFEST).read_text().splitlines()[0]
    claim = json.dumps({"source": "train/a.jpg", "writing": [COPY]})
    build(out, {JOURNAL: f"{header}\n{claim}\n"})
    append(out / COPY)
    go(source, out, copies=2)
    assert tree(out) == done


def test_only_listed_files_are_passed_over(source, tmp_path):
    build(source, "cats/own.jpg")
    before = fit(source, photos="cats").fitted.images
    go(build(tmp_path / "new", "x.jpg", "deep/y.jpg"), source / "cats", keep_originals=True)
    assert fit(source, photos="cats").fitted.images == before == 3


def test_out_inside_source_recovers_from_an_emptied_manifest(tmp_path):
    photos = build(tmp_path / "photos", "a.jpg", "b.jpg")
    go(photos, photos / "out", keep_originals=True)
    before = tree(photos)
    cut(photos / "out" / MANIFEST, 0)
    go(photos, photos / "out", keep_originals=True)
    assert tree(photos) == before


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@needs_posix
@pytest.mark.parametrize("has_unnamed_files", [True, False])
def test_a_copy_is_no_more_readable_than_its_source(source, out, monkeypatch, has_unnamed_files):
    if not has_unnamed_files:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    for name in names(source):
        (source / name).chmod(0o600)
    (source / "val").chmod(0o700)
    for seed in 0, 1:
        go(source, out, seed=seed, overwrite=True, workers=1)
        assert {mode(out / name) for name in names(out)} == {0o600}
    assert (mode(out / "val"), mode(out / "train")) == (0o700, mode(source / "train"))


@needs_posix
@pytest.mark.parametrize("wanted", [0o600, 0o666])
def test_a_replaced_stats_file_keeps_its_mode(source, tmp_path, wanted):
    run("fit", source, cwd=tmp_path)
    (tmp_path / "stats.json").chmod(wanted)
    run("fit", source, "--size", 8, cwd=tmp_path)
    assert mode(tmp_path / "stats.json") == wanted


def test_the_manifest_is_synced_before_it_gets_its_name(source, out, monkeypatch):
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda file: synced.append((os.fstat(file).st_size, (out / MANIFEST).exists()))
    )
    go(source, out, copies=2, workers=1)
    assert synced == [((out / MANIFEST).stat().st_size, False)]


KILLED_AT_A_STEP = """
import itertools, os, sys
from fancypca_cli.cli.main import main
steps, last = itertools.count(), int(sys.argv.pop())
def hook(event, arguments):
    if event[3:] in ("link", "rename", "remove") and next(steps) == last:
        os._exit(9)
sys.addaudithook(hook)
main()
"""


@needs_linux
@pytest.mark.parametrize("seed", range(int(os.environ.get("FANCYPCA_SEEDS", 8))))
@pytest.mark.slow
def test_edits_cuts_kills_and_reruns(source, out, tmp_path, seed):
    """No byte of the user's is ever lost, and the last run leaves whole files."""
    rng, mine, was_cut = random.Random(seed), {}, set()

    def pick():
        options = {"copies": rng.randint(1, 3), "seed": rng.randrange(2)}
        return options, ["-n", options["copies"], "--seed", options["seed"], "--overwrite"]

    def rerun(options):
        """As a user would: move away what the message names, and try again."""
        while True:
            try:
                return go(source, out, overwrite=True, **options)
            except FilesFailed as error:
                name = re.match(r"its copy (\S+) is (cut|empty)", error.failures[0].cause)[1]
                assert name in was_cut
                mine.pop(name, None)
            except FancyPCAError as error:
                name = os.path.relpath(str(error).partition(" is in the way")[0], out)
                assert name in was_cut or (out / name).read_bytes() == mine[name]
                mine.pop(name, None)
            (out / name).unlink()

    rerun(pick()[0])
    for step in range(14):
        visible = sorted(name for name in names(out) if ".fancypca-" not in name)
        name, action = rng.choice(visible), rng.randrange(6)
        if action == 0:
            is_intact = name not in mine and (out / name).stat().st_size > 3
            rng.choice([append, change_a_byte] if is_intact else [append])(out / name)
            mine[name] = (out / name).read_bytes()
        elif action == 1:
            mine[name := f"train/b_pca{rng.randint(1, 3)}.png"] = b"my own %d" % step
            build(out, {name: mine[name]})
        elif action == 2 and name not in mine:
            cut(out / name, rng.random() if name.endswith((".jpg", ".png")) else 0)
            was_cut.add(name)
        elif action == 3:
            arguments = [*augmenting(source, out, *pick()[1]), str(rng.randrange(16))]
            subprocess.run(
                [sys.executable, "-B", "-c", KILLED_AT_A_STEP, *arguments], capture_output=True
            )
        else:
            rerun(pick()[0])
        assert {name: (out / name).read_bytes() for name in mine} == mine

    rerun(options := pick()[0])
    go(source, tmp_path / "fresh", **options)
    emptied_labels = {name: b"" for name in was_cut & names(out) if name.endswith(".txt")}
    assert tree(out) == emptied_labels | tree(tmp_path / "fresh") | mine
