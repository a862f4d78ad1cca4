"""`check` and `show`, which need only the output folder."""

import json
import shutil

import pytest
from helpers import MANIFEST, ROOT, build, go, names, photo, run, run_augment, save, stamps, tree

from fancypca_cli import check

RELEASED = ROOT / "tests" / "released"


@pytest.fixture
def done(photos, out):
    save(photos / "big.png", photo(size=(200, 200)))
    go(photos, out, copies=10, seed=7, method="pca-broad", alpha_scale=0.3)
    shutil.rmtree(photos)
    return out


@pytest.mark.parametrize("workers", [1, 2])
def test_it_names_what_is_changed_missing_or_unknown(done, workers):
    assert "50 files" in run("check", done, "-j", workers).stderr
    with (done / "big_pca2.png").open("r+b") as file:
        file.seek(1000)
        file.write(bytes(8000))
    (done / "cat" / "a_pca1.jpg").unlink()
    build(done, {"dog/notes.txt": "mine"})
    before = tree(done), stamps(done)

    assert run("check", done, "-j", workers, code=1).stderr.splitlines()[:3] == [
        "changed: big_pca2.png",
        "missing: cat/a_pca1.jpg",
        "unknown: dog/notes.txt",
    ]
    assert json.loads(run("check", done, "--json", code=1).stdout) == {
        "is_finished": True,
        "files": 50,
        "changed": ["big_pca2.png"],
        "missing": ["cat/a_pca1.jpg"],
        "unknown": ["dog/notes.txt"],
        "without_checksum": 0,
    }
    assert (tree(done), stamps(done)) == before


def test_an_unknown_file_is_no_fault(done):
    build(done, {"notes.txt": "mine"})
    assert run("check", done, "-q").stderr == ""
    assert (check(done).is_intact, check(done).unknown) == (True, ["notes.txt"])


@pytest.mark.parametrize("how", ["a failure", "a share", "an empty manifest"])
def test_an_unfinished_run(photos, out, how):
    run_augment(photos, out)
    if how == "a failure":
        run_augment(build(photos, {"bad.jpg": ""}), out, code=1)
    elif how == "a share":
        run_augment(photos, out, "-n", 2, "--shard", "1/2")
    else:
        (out / MANIFEST).write_bytes(b"")
    assert "unfinished" in run("check", out, "-q", code=1).stderr


@pytest.mark.parametrize("command", ["check", "show"])
def test_another_folder_is_refused(photos, command):
    assert f"it has no {MANIFEST}" in run(command, photos, code=2).stderr


@pytest.mark.parametrize(
    "folder", ["out-1", "index-1/strong", "labelled-2/strong", "shards-2/strong"]
)
def test_released_folders(folder, out):
    shutil.copytree(RELEASED / folder, out)
    assert ("no checksum" in run("check", out).stderr) == ("-1" in folder)
    assert "eigenvalue" in run("show", out).stdout
    name = min(name for name in names(out) if "_pca" in name)
    (out / name).write_bytes((out / name).read_bytes()[:-30])
    assert check(out).changed == [name]


def test_an_emptied_text_without_a_checksum(out):
    shutil.copytree(RELEASED / "index-1/default", out)
    (out / "train" / "metadata.csv").write_bytes(b"")
    assert check(out).changed == ["train/metadata.csv"]


def test_show_gives_the_settings_and_the_statistics(done):
    settings, statistics = run("show", done).stdout.split("\n\n", 1)
    assert {"seed": "7", "copies": "10", "finished": "true"}.items() < dict(
        map(str.split, settings.splitlines())
    ).items()
    assert "0.217500" in statistics and "--method pca-broad --alpha-scale 0.3" in statistics
    assert "normal(0, 0.3, 3)" in run("show", done, "--as", "numpy").stdout


def test_show_with_each_images_own_statistics(photos, out):
    run_augment(photos, out, "-s", "per-image")
    assert '"per-image"' in run("show", out).stdout
