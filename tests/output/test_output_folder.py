"""What a run and a rerun may do to OUT, through the real command."""

import errno
import hashlib
import json
import os
import shutil
import zlib

import pytest
from helpers import (
    JOURNAL,
    MANIFEST,
    ROOT,
    build,
    names,
    needs_posix,
    photo,
    rows,
    run_augment,
    save,
    stamps,
    tree,
)

from fancypca_cli import FancyPCAError, augment
from fancypca_cli.output.folder import OutputFolder


@pytest.fixture
def done(photos, out):
    """A finished run of two copies."""
    build(photos, {"cat/a.txt": "a cat"})
    augment(photos, out, stats="imagenet", copies=2)
    return out


def check_equals_a_fresh_run(source, out, *options):
    run_augment(source, out.with_name("fresh"), *options)
    assert tree(out) == tree(out.with_name("fresh"))


def check_refused(source, out, message, *options):
    before = tree(out), stamps(out)
    assert message in run_augment(source, out, *options, code=2).stderr
    assert (tree(out), stamps(out)) == before


def test_manifest(photos, done, tmp_path):
    text = (done / MANIFEST).read_text()
    settings = json.loads(text.splitlines()[0])["settings"]
    assert settings["stats"]["eigenvalues"] == [0.2175, 0.0188, 0.0045]
    assert str(tmp_path) not in text
    listed = rows(done)
    assert list(listed[0]) == [
        "output",
        "source",
        "sha256",
        "copy",
        "size",
        "crc32",
        "alpha",
        "shift",
        "route",
    ]
    assert listed == sorted(listed, key=lambda row: (row["source"], row["copy"]))
    assert {row["output"] for row in listed} == names(done)
    for row in listed:
        assert row["sha256"] == hashlib.sha256((photos / row["source"]).read_bytes()).hexdigest()
        data = (done / row["output"]).read_bytes()
        assert (row["size"], int(row["crc32"], 16)) == (len(data), zlib.crc32(data))
    assert sorted(os.listdir(done)) == ["cat", "dog", MANIFEST]


@needs_posix
def test_source_is_never_written_to(photos, tmp_path):
    before = tree(photos)
    (tmp_path / "alias").symlink_to(photos)
    for place in photos, tmp_path, tmp_path / "alias", photos / "cat":
        assert "SOURCE" in run_augment(photos, place, code=2).stderr
    assert tree(photos) == before


def test_out_may_lie_inside_source(photos):
    for _ in range(2):
        run_augment(photos, photos / "more" / "out")
    assert len(names(photos / "more" / "out")) == 4


def test_a_rerun_rewrites_nothing_and_touches_the_manifest(photos, done):
    os.utime(done / MANIFEST, (0, 0))
    before = tree(done), stamps(done), (done / MANIFEST).stat().st_ino
    assert "Wrote nothing" in run_augment(photos, done, "-n", 2).stderr
    assert (tree(done), stamps(done), (done / MANIFEST).stat().st_ino) == before
    assert (done / MANIFEST).stat().st_mtime > 0


def test_a_rerun_adds_only_what_is_missing_even_after_a_move(photos, done, tmp_path):
    moved = done.rename(tmp_path / "moved")
    (moved / "dog" / "c_pca1.jpg").unlink()
    before = stamps(moved)
    build(photos, "bird/e.jpg")
    run_augment(photos, moved, "-n", 3)
    assert before.items() < stamps(moved).items()
    check_equals_a_fresh_run(photos, moved, "-n", 3)


def test_labels_are_refreshed(photos, done):
    build(photos, {"cat/a.txt": "a black cat"})
    run_augment(photos, done, "-n", 2)
    check_equals_a_fresh_run(photos, done, "-n", 2)


@pytest.mark.parametrize(
    "change",
    ["-s per-image", "--seed 1", "--alpha-scale 0.2", "--method channel", "--format png", "-n 1"],
)
def test_other_settings_need_overwrite(photos, done, change):
    options = ["-n", 2, *change.split()]
    check_refused(photos, done, "--overwrite", *options)
    run_augment(photos, done, *options, "--overwrite")
    check_equals_a_fresh_run(photos, done, *options)


@pytest.mark.parametrize(
    "change",
    [
        lambda source: save(source / "dog" / "c.jpg", photo(77)),
        lambda source: shutil.rmtree(source / "dog"),
        lambda source: (source / "cat" / "a.txt").unlink(),
        lambda source: (source / "cat" / "a.jpg").unlink(),
    ],
)
def test_a_changed_or_deleted_source_needs_overwrite(photos, done, change):
    change(photos)
    build(photos, "bird/new.jpg")
    check_refused(photos, done, "--overwrite", "-n", 2)
    untouched = stamps(done)["cat/b_pca1.png"]
    run_augment(photos, done, "-n", 2, "--overwrite")
    assert stamps(done)["cat/b_pca1.png"] == untouched
    check_equals_a_fresh_run(photos, done, "-n", 2)


def test_an_unselected_source_keeps_its_copies_and_is_known_to_be_outdated(photos, done):
    before = {name: stamp for name, stamp in stamps(done).items() if name.startswith("cat")}
    run_augment(photos, done, "-n", 2, "--exclude", "cat", "--seed", 1, "--overwrite")
    assert before.items() < stamps(done).items()
    check_refused(photos, done, "other settings", "-n", 2, "--seed", 1)
    run_augment(photos, done, "-n", 2, "--seed", 1, "--overwrite")
    check_equals_a_fresh_run(photos, done, "-n", 2, "--seed", 1)


def test_a_source_that_went_bad_keeps_its_copies(photos, done):
    before = {name: data for name, data in tree(done).items() if name.startswith("cat/a_")}
    build(photos, {"cat/a.jpg": "broken"})
    run_augment(photos, done, "--format", "png", "--overwrite", code=1)
    assert before.items() < tree(done).items()


def test_a_name_can_pass_from_a_deleted_source_to_a_new_one(source, out):
    build(source, "a.png")
    run_augment(source, out, "--format", "png")
    (source / "a.png").rename(source / "a.jpg")
    run_augment(source, out, "--format", "png", "--overwrite")
    check_equals_a_fresh_run(source, out, "--format", "png")


def test_the_manifest_stands_only_after_exit_0(photos, done):
    build(photos, {"bad.jpg": ""})
    run_augment(photos, done, "-n", 2, code=1)
    assert sorted(os.listdir(done)) == ["cat", "dog", JOURNAL]
    run_augment(photos, done, "-n", 2, "--skip-bad")
    (photos / "bad.jpg").unlink()
    check_equals_a_fresh_run(photos, done, "-n", 2)


def test_a_file_that_it_did_not_record_is_never_touched(photos, done):
    build(done, {"cat/a_pca3.jpg": "mine", "dog/notes.txt": "mine"})
    check_refused(photos, done, "a_pca3.jpg is in the way", "-n", 3, "--overwrite")
    shutil.rmtree(photos / "dog")
    run_augment(photos, done, "--overwrite")
    assert [tree(done)[name] for name in ("cat/a_pca3.jpg", "dog/notes.txt")] == [b"mine"] * 2


def test_the_name_of_a_failed_copy_is_not_kept_as_ours(photos, out):
    build(photos, {"e.jpg": ""})
    run_augment(photos, out, code=1)
    build(out, {"e_pca1.jpg": "mine"})
    build(photos, "e.jpg")
    check_refused(photos, out, "in the way", "--overwrite")


def test_an_original_may_not_take_a_copys_name(source, out):
    build(source, "a.jpg", "a_pca1.jpg")
    check_refused(source, out, "both be written as a_pca1.jpg", "--keep-originals")


def test_names_that_differ_by_case_clash_where_the_disk_ignores_it(source, out, monkeypatch):
    build(source, "a.jpg", "A.png")
    ignores_case = (source / "A.JPG").exists()
    if not ignores_case:
        monkeypatch.setattr(OutputFolder, "ignores_case", lambda self: True)
    with pytest.raises(FancyPCAError, match="both be written"):
        augment(source, out, stats="imagenet", format="png")
    monkeypatch.undo()
    if not ignores_case:
        assert augment(source, out, stats="imagenet", format="png").copies == 2


@needs_posix
@pytest.mark.parametrize(
    "name", ["../precious.jpg", "cat/../../precious.jpg", "{}/precious.jpg", "link/precious.jpg"]
)
def test_an_edited_manifest_cannot_reach_outside(photos, done, tmp_path, name):
    build(tmp_path, {"precious.jpg": "precious"})
    (done / "link").symlink_to(tmp_path)
    name = name.format(tmp_path)
    with (done / MANIFEST).open("a") as manifest:
        print(json.dumps({"output": name, "source": name, "sha256": "", "copy": 1}), file=manifest)
    check_refused(photos, done, "use another -o", "-n", 2, "--overwrite")
    assert (tmp_path / "precious.jpg").read_text() == "precious"


@needs_posix
@pytest.mark.parametrize("name", ["cat", "cat/a_pca1.jpg", MANIFEST, JOURNAL])
def test_a_link_in_out_is_never_followed(photos, done, tmp_path, name):
    outside = build(tmp_path / "outside", {"other": ""})
    if name != JOURNAL:
        (done / name).rename(outside / "target")
    (done / name).symlink_to(outside / "target")
    before = tree(outside), stamps(outside)
    assert "link" in run_augment(photos, done, "--seed", 1, "--overwrite", code=2).stderr
    assert (tree(outside), stamps(outside)) == before


@pytest.mark.parametrize(
    "line",
    [
        "junk",
        "[]",
        '{"source": 3}',
        '{"format": "fancypca-manifest", "version": 3, "settings": {}}',
    ],
)
def test_a_damaged_manifest_is_refused_by_line(photos, done, line):
    with (done / MANIFEST).open("a") as manifest:
        print(line, file=manifest)
    check_refused(photos, done, f"{MANIFEST}, line 12", "-n", 2)


def test_a_manifest_that_went_through_windows_still_reads(photos, done):
    text = (done / MANIFEST).read_text()
    (done / MANIFEST).write_bytes(text.replace("\n", "\r\n\r\n").rstrip().encode("utf-8-sig"))
    run_augment(photos, done, "-n", 3)
    check_equals_a_fresh_run(photos, done, "-n", 3)


def test_a_version_1_folder_is_still_known(source, out):
    released = ROOT / "tests" / "released"
    shutil.copytree(released / "out-1", out)
    assert (
        "Wrote nothing"
        in run_augment(released / "source-1", out, "-s", released / "stats-1.json").stderr
    )
    assert tree(out) | {MANIFEST: None} == tree(released / "out-1") | {MANIFEST: None}
    for old, new in zip(rows(released / "out-1"), rows(out), strict=True):
        assert old.items() < new.items()
        assert new["size"] == (out / new["output"]).stat().st_size


def test_a_picture_whose_role_changes_is_written_again(source, out):
    build(source, "pics/a.jpg", "cut/a.png")
    run_augment(source, out, "--alpha-scale", 1)
    options = ["--alpha-scale", 1, "--masks", "cut"]
    check_refused(source, out, "now a mask", *options)
    run_augment(source, out, *options, "--overwrite")
    assert (out / "cut" / "a_pca1.png").read_bytes() == (source / "cut" / "a.png").read_bytes()


def test_the_name_of_a_deleted_copy_can_pass_to_a_new_source(source, out):
    run_augment(build(source, "a.png"), out, "--format", "png")
    (source / "a.png").rename(source / "a.jpg")
    (out / "a_pca1.png").unlink()
    run_augment(source, out, "--format", "png")
    check_equals_a_fresh_run(source, out, "--format", "png")


def test_the_manifest_names_no_absent_file(photos, done):
    for name in "cat/b_pca1.png", "dog/c_pca2.jpg":
        (done / name).unlink()
    build(photos, {"cat/b.png": "broken"})
    run_augment(photos, done, "-n", 2, "--skip-bad", "--exclude", "dog", "--overwrite")
    assert {row["output"] for row in rows(done)} == names(done)


def test_overwrite_replaces_an_empty_copy(photos, done):
    (done / "dog" / "c_pca1.jpg").write_bytes(b"")
    run_augment(photos, done, "-n", 2, "--overwrite")
    check_equals_a_fresh_run(photos, done, "-n", 2)


@needs_posix
def test_out_is_resolved_as_the_disk_resolves_it(source, tmp_path):
    before = tree(build(source, "images/a.jpg", {"labels/a.txt": ""}))
    (tmp_path / "far" / "deep").mkdir(parents=True)
    (tmp_path / "link").symlink_to("far/deep")
    run_augment(source, tmp_path / "link" / ".." / "source")
    assert (tmp_path / "far" / "source" / MANIFEST).exists()
    run_augment(source, source / "labels", code=2)
    assert tree(source) == before


def test_a_shard_sees_a_clash_with_another_shard(source, out):
    build(source, "d.jpg", "d.png")
    for shard in "1/2", "2/2":
        check_refused(source, out, "both be written", "--format", "png", "--shard", shard)


def test_a_disk_without_unnamed_files_gives_the_same_folder(photos, out, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    augment(photos, out, stats="imagenet", workers=1)
    check_equals_a_fresh_run(photos, out)
    assert (out / "cat" / "a_pca1.jpg").stat().st_mode == (photos / "cat" / "a.jpg").stat().st_mode


@pytest.mark.parametrize("name", ["out.zip", "out.tar.gz", "out.parquet"])
def test_out_is_no_archive(photos, tmp_path, name):
    assert "OUT is a folder" in run_augment(photos, tmp_path / name, code=2).stderr
    assert not (tmp_path / name).exists()


def test_an_out_as_source_gives_a_warning(done, tmp_path):
    assert "warning: " + str(done) + " is an output" in run_augment(done, tmp_path / "again").stderr


@needs_posix
@pytest.mark.parametrize("first", [MANIFEST, "cat/a_pca1.jpg"])
def test_an_out_of_links(photos, done, tmp_path, first):
    links = shutil.copytree(done, tmp_path / "links", copy_function=os.symlink)
    if first != MANIFEST:  # as DVC leaves a file that Git tracks
        (links / MANIFEST).unlink()
        shutil.copy(done / MANIFEST, links)
    stderr = run_augment(photos, links, "-n", 2, code=2).stderr
    assert f"{links}/{first}" in stderr and "it is a link" in stderr


@needs_posix
@pytest.mark.parametrize("number", [errno.EINVAL, errno.ENOENT], ids=["kernel", "FUSE"])
def test_a_name_that_exfat_refuses_fails_alone(photos, out, monkeypatch, number):
    def refusing(call):
        def give_name(temporary, path, **options):
            if ":" in path:
                raise OSError(number, os.strerror(number), temporary, None, path)
            call(temporary, path, **options)

        return give_name

    monkeypatch.setattr(os, "link", refusing(os.link))
    monkeypatch.setattr(os, "rename", refusing(os.rename))
    build(photos, "2024-05-01T12:30:00.jpg")
    stderr = run_augment(photos, out, code=1).stderr
    assert "failed: 2024-05-01T12:30:00.jpg: the output disk does not allow its name" in stderr
    assert len(names(out)) == 4


@needs_posix
def test_a_lock_that_a_dead_run_left_on_a_disk_without_locks(photos, out, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSYS, "function not implemented")

    monkeypatch.setattr("fcntl.flock", refuse)
    build(out, {".fancypca-lock": "4242\nanother-node\n"})
    run_augment(photos, out)
    check_equals_a_fresh_run(photos, out)


@needs_posix
def test_a_source_that_fails_half_way_leaves_no_copy(source, out):
    build(source, "a.jpg", "b" * 246 + ".jpg")  # only the tenth name is too long
    assert "too long" in run_augment(source, out, "-n", 10, "--skip-bad").stderr
    assert (
        names(out)
        == {row["output"] for row in rows(out)}
        == {f"a_pca{n}.jpg" for n in range(1, 11)}
    )


@pytest.mark.parametrize("options", [["--exclude", "cat"], ["--exclude", "a.jpg"]])
def test_prune_gives_what_a_clean_build_does(photos, done, options):
    (photos / "dog" / "d.webp").unlink()
    foreseen = run_augment(photos, done, "-n", 2, *options, "--prune", "--dry-run", "--json")
    summary = json.loads(run_augment(photos, done, "-n", 2, *options, "--prune", "--json").stdout)
    check_equals_a_fresh_run(photos, done, "-n", 2, *options)
    assert json.loads(foreseen.stdout)["removed"] == summary["removed"]


def test_prune_keeps_the_copies_of_a_source_that_fails(photos, done):
    before = names(done)
    build(photos, {"cat/a.jpg": "broken"})
    run_augment(photos, done, "-n", 2, "--prune", "--skip-bad", "--overwrite")
    assert names(done) == before


@needs_posix
def test_a_label_whose_name_is_refused_takes_its_photo_with_it(source, out):
    stem = "b" * 246
    build(source, "a.jpg", f"{stem}.jpg", {"a.json": {"n": 1}, f"{stem}.json": {"n": 2}})
    assert "left out too" in run_augment(source, out, "--skip-bad").stderr
    assert names(out) == {row["output"] for row in rows(out)} == {"a_pca1.jpg", "a_pca1.json"}


@pytest.mark.parametrize(
    "now", [["--val-fraction", 0.6], ["--val-fraction", 0.2, "--format", "png"]]
)
def test_copies_that_lost_their_rows_never_stay_under_other_options(source, out, now):
    build(source, *(f"{name}/{n}.jpg" for name in ("cat", "dog") for n in range(10)))
    run_augment(source, out, "--val-fraction", 0.2)
    build(out, {JOURNAL: (out / MANIFEST).read_text().splitlines(keepends=True)[0]})
    (out / MANIFEST).unlink()
    check_refused(source, out, "it has no row", *now, "--overwrite")
    run_augment(source, out, "--val-fraction", 0.2)
    check_equals_a_fresh_run(source, out, "--val-fraction", 0.2)


@pytest.mark.parametrize("name", ["bird/.fancypca-part-1.draft", ".fancypca-part-1"])
def test_what_a_kill_leaves_half_written_goes_with_its_folder(photos, done, name):
    build(done, {name: "half"})
    if "/" in name:
        (done / MANIFEST).rename(done / JOURNAL)
    run_augment(photos, done, "-n", 2)
    check_equals_a_fresh_run(photos, done, "-n", 2)


def test_prune_removes_no_edit_and_allows_no_other_change(photos, done):
    edits = {"cat/a_pca1.txt": b"", "cat/a_pca2.txt": b"a bat", "cat/b_pca1.png": b"mine"}
    build(done, edits)
    check_refused(photos, done, "--overwrite", "--exclude", "cat", "--prune")
    run_augment(photos, done, "-n", 2, "--exclude", "cat", "--prune")
    assert {name: tree(done)[name] for name in names(done) if name[:3] == "cat"} == edits


def test_sources_with_one_stem(source, out):
    build(source, "a.jpg", "a.png", "sub/a.jpg")
    assert "a.jpg and a.png" in run_augment(source, out, "--format", "png", code=2).stderr
    assert not out.exists()
    run_augment(source, out, "-n", 2)
    assert len(names(out)) == 6
