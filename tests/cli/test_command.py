"""Options, messages, exit codes, and which files are found."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import (
    COMMAND,
    IS_WINDOWS,
    augmenting,
    build,
    encoded,
    names,
    needs_linux,
    needs_posix,
    obey_permissions,
    on_a_terminal,
    paper_shift,
    photo,
    read,
    rows,
    run,
    run_augment,
    save,
    tree,
)

from fancypca_cli import FancyPCAError, __version__, augment
from fancypca_cli.cli.commands import fancypca

JPEG = encoded(photo(), "JPEG", quality=95)


@pytest.mark.parametrize("command", ["", "fit", "augment", "check", "preview", "show", "merge"])
def test_help_has_an_example_and_needs_no_numpy(command):
    done = run(*command.split(), "-h", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.stdout.split("\n\n")[2].split()[:2] == ["Example:", "fancypca"]
    assert "click" in done.stderr
    assert "numpy" not in done.stderr


def test_help_lists_every_command_in_the_order_of_use():
    listed = [line.split()[0] for line in run("-h").stdout.split("Commands:\n")[1].splitlines()]
    assert listed[:4] == ["tune", "fit", "augment", "check"]
    assert sorted(listed) == sorted(fancypca.commands)


def test_version():
    assert run("--version").stdout == f"fancypca {__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit nowhere", "nowhere: no such folder"),
        ("fit source --size -1", "--size must be"),
        ("fit source -o - --json", "both need stdout"),
        ("fit source --shard 3/2", "--shard"),
        ("fit source --shard 1", "I/N"),
        ("fit source --exclude *", "no usable image"),
        ("fit source --masks typo", "--masks typo matches no image"),
        ("fit source --files-from nowhere", "nowhere"),
        ("fit source -o source/cat/a.jpg/stats.json", "cannot write"),
        ("fit source -o new/", "name of a file"),
        (f"fit source -o {'x' * 300}", "cannot write" if IS_WINDOWS else "too long"),
        ("augment source -s imagenet -o -", "not a folder"),
        ("augment source -s imagenet -o s3://bucket/out", "URLs are not supported"),
        ("augment source -s gs://bucket/stats.json -o out", "URLs are not supported"),
        ("fit source -o s3://bucket/stats.json", "URLs are not supported"),
        ("fit s3://bucket/photos", "URLs are not supported"),
        ("preview source -s imagenet -o s3://bucket/a.png", "URLs are not supported"),
        ("augment source", "--output"),
        ("augment source -o out", "`fancypca fit SOURCE -o stats.json`, or use -s imagenet"),
        ("augment source -o out -s source", "source: is a directory"),
        ("augment source -o out -s imagenet -n 0", "--copies must be"),
        ("augment source -o out -s imagenet --alpha-scale nan", "--alpha-scale must be"),
        ("augment source -o out -s imagenet --format png --quality 9", "lossless"),
        ("augment source -o out -s imagenet --shard 1/2 --overwrite", "only adds"),
        ("augment source -o source/cat/a.jpg -s imagenet", "not a folder"),
        ("augment source/cat -o out -s imagenet --balance", "two or more class folders"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(photos, tmp_path, arguments, message):
    before = tree(tmp_path)
    done = run(*arguments.split(), cwd=tmp_path, code=2)
    [line] = done.stderr.splitlines()
    assert message in line
    assert (done.stdout, tree(tmp_path)) == ("", before)


def test_summary(photos, out):
    build(photos, {"notes.doc": "", "cat/Thumbs.db": ""})
    done = run_augment(photos, out, "-n", 3)
    assert done.stdout == ""
    assert "Class folders: 4 photos augmented." in done.stderr
    assert "Statistics: imagenet; typical shift 3.2 levels" in done.stderr
    assert "1 .db, 1 .doc" in done.stderr
    assert run_augment(photos, out, "-n", 3, "-q").stderr == ""

    summary = json.loads(run_augment(photos, out, "-n", 4, "--json").stdout)
    assert (summary["photos"], summary["copies"], summary["up_to_date"]) == (4, 4, 12)
    assert summary["dataset"]["other_files"] == {".db": 1, ".doc": 1}


def test_repeats_are_counted(source, out):
    build(source, "a.png")
    summary = augment(source, out, stats="imagenet", copies=60)
    pictures = {read(path).tobytes() for path in [source / "a.png", *out.glob("*.png")]}
    assert summary.repeats == 61 - len(pictures) > 0


@needs_linux
def test_the_bar_shows_on_a_terminal(photos, out):
    assert "augmenting:   0%" in on_a_terminal([*COMMAND, *augmenting(photos, out)])


def test_per_image_uses_each_images_own_statistics(source, out):
    pictures = {f"{n}.png": photo(n, (256, 256)) for n in range(2)}
    for name, pixels in pictures.items():
        save(source / name, pixels)
    run_augment(source, out, "-s", "per-image", "--alpha-scale", 2)
    for row in rows(out):
        values, vectors = np.linalg.eigh(np.cov(pictures[row["source"]].reshape(-1, 3).T / 255))
        vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), range(3)])
        assert (
            row["shift"]
            == paper_shift(row["alpha"], values[::-1], vectors[:, ::-1]).round().tolist()
        )


def test_a_draw_depends_only_on_seed_path_and_copy(photos, tmp_path):
    def alphas(name, **options):
        augment(photos, tmp_path / name, stats="imagenet", **options)
        return {row["output"]: row["alpha"] for row in rows(tmp_path / name)}

    few, many = alphas("few", exclude="dog"), alphas("many", copies=3, method="channel")
    assert few.items() < many.items()
    assert (
        len({tuple(alpha) for alpha in [*many.values(), *alphas("other", seed=1).values()]}) == 16
    )


def test_one_image_with_its_label(photos, out):
    build(photos, {"cat/a.txt": "a cat"})
    run_augment(photos / "cat" / "a.jpg", out)
    assert names(out) == {"a_pca1.jpg", "a_pca1.txt"}


def test_what_is_passed_over(source, out):
    passed = [".hidden.jpg", ".git/a.jpg", "__MACOSX/a.jpg", "earlier/a_pca1.jpg"]
    build(
        source, dict.fromkeys(["a.JPEG", *passed], JPEG), {"earlier/fancypca-unfinished.jsonl": ""}
    )
    if hasattr(os, "mkfifo"):
        os.mkfifo(source / "pipe.jpg")
    run("preview", source, "-s", "imagenet", cwd=source)
    run("preview", source, "-s", "imagenet", "-o", source / "look.png")
    run_augment(source, out)
    assert names(out) == {"a_pca1.JPEG"}


@needs_posix
def test_links(source, out, tmp_path):
    build(source, "real/a.jpg")
    build(tmp_path / "elsewhere", "b.jpg")
    (source / "inside").symlink_to(source / "real")
    (source / "outside").symlink_to(tmp_path / "elsewhere")
    (source / "file.jpg").symlink_to(tmp_path / "elsewhere" / "b.jpg")
    (source / "up").symlink_to("..")
    (tmp_path / "elsewhere" / "loop").symlink_to(".")
    (source / "dead.jpg").symlink_to("nowhere")
    (source / "circle.jpg").symlink_to("circle.jpg")
    assert "dead.jpg: a link to nothing" in run_augment(source, out, code=1).stderr
    assert names(out) == {"real/a_pca1.jpg", "inside", "outside/b_pca1.jpg", "file_pca1.jpg"}
    assert os.readlink(out / "inside") == "real"
    before = tree(out)
    run_augment(source, out, code=1)
    assert tree(out) == before


@needs_linux
def test_awkward_names(source, out):
    stems = ["with space", "猫", "new\nline", os.fsdecode(b"caf\xe9"), "-dash", 'q"uo\\te', "a.b"]
    build(source, {f"{stem}.jpg": JPEG for stem in [*stems, "x" * 251]}, {"\x1b[2J\n.jpg": ""})
    for _ in range(2):
        lines = run_augment(source, out, code=1).stderr.splitlines()
        assert lines[0] == r"failed: \x1b[2J\n.jpg: the file is empty"
        assert "too long" in lines[1]
        assert (
            names(out) == {row["output"] for row in rows(out)} == {f"{s}_pca1.jpg" for s in stems}
        )


@needs_linux
def test_an_unreadable_folder_fails_by_name_and_keeps_its_copies(photos, out):
    run_augment(photos, out)
    before = names(out)
    (photos / "dog").chmod(0)
    (photos / "cat" / "a.jpg").chmod(0)
    done = run_augment(photos, out, "--overwrite", code=1, preexec_fn=obey_permissions)
    (photos / "dog").chmod(0o755)
    assert "dog: cannot list the folder: permission denied" in done.stderr
    assert "cat/a.jpg: permission denied" in done.stderr
    assert names(out) == before


@pytest.mark.parametrize(
    ("glob", "left"),
    [
        ("dog", "a b"),
        ("dog/", "a b"),
        ("./cat/a.jpg", "b c d"),
        ("*.jpg", "b d"),
        ("**/*.jpg", "b d"),
        ("c.jpg", "a b d"),
        ("do", "a b c d"),
    ],
)
def test_exclude(photos, out, glob, left):
    augment(photos, out, stats="imagenet", exclude=[glob])
    assert sorted(name[4] for name in names(out)) == left.split()


@pytest.mark.parametrize(
    "listed",
    [
        "source/cat/a.jpg\nsource/dog/c.jpg",
        "source\0./source/cat/a.jpg\0source/dog/c.jpg\0",
        '\ufeffsource\\cat\\a.jpg \r\n\r\n"source/dog/c.jpg"\r\n',
    ],
)
def test_files_from(photos, out, tmp_path, listed):
    run_augment(photos, out, "--files-from", "-", input=listed, cwd=tmp_path)
    assert names(out) == {"cat/a_pca1.jpg", "dog/c_pca1.jpg"}


def test_bad_file_lists(photos, out, tmp_path):
    def problem(listed, code):
        (tmp_path / "list").write_bytes(listed)
        return run_augment(photos, out, "--files-from", "list", cwd=tmp_path, code=code).stderr

    assert "cat/a.jpg is not in SOURCE" in problem(b"cat/a.jpg", 2)
    assert "UTF-16" in problem("source/cat/a.jpg".encode("utf-16"), 2)
    assert "cat/z.jpg: listed" in problem(b"source/cat/a.jpg\nsource/cat/z.jpg", 1)


def test_dry_run_writes_nothing_and_estimates_well(photos, out):
    done = run_augment(photos, out, "-n", 5, "--format", "png", "--dry-run")
    assert ["cat", "photos", "2", "augmented"] in [
        line.split() for line in done.stdout.splitlines()
    ]
    assert "Would write 20 copies" in done.stderr
    options = {"stats": "imagenet", "copies": 5, "format": "png"}
    estimate = augment(photos, out, dry_run=True, **options).estimated_bytes
    assert not out.exists()
    augment(photos, out, **options)
    assert estimate == pytest.approx(sum(p.stat().st_size for p in out.rglob("*.png")), rel=0.2)


def test_keep_originals(photos, out):
    run_augment(photos, out, "--keep-originals", "--format", "png")
    assert tree(photos).items() < tree(out).items()
    assert [("alpha" in row, "shift" in row) for row in rows(out)] == [
        (False,) * 2,
        (True,) * 2,
    ] * 4


def test_python_checks_its_options_too(photos, out):
    with pytest.raises(FancyPCAError, match="--method"):
        augment(photos, out, stats="imagenet", method="svd")
    with pytest.raises(TypeError, match="copys"):
        augment(photos, out, stats="imagenet", copys=2)


@pytest.mark.parametrize(
    ("module", "more", "extra"),
    [("pillow_heif", [], "heic"), ("distributed", ["--scheduler", "x"], "dask")],
)
def test_a_missing_extra_gives_the_install_command(source, out, module, more, extra):
    build(source, {"a.heic": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"})
    script = (
        f"import sys; sys.modules['{module}'] = None; import fancypca_cli.cli.main as m; m.main()"
    )
    command = [sys.executable, "-c", script, *augmenting(source, out, *more)]
    assert (
        f'pip install ".[{extra}]"'
        in subprocess.run(command, capture_output=True, text=True).stderr
    )


def test_the_locale_changes_nothing(source, out, tmp_path):
    build(source, "猫.jpg", {"train.txt": "猫.jpg"})
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    run_augment(source, out, env=os.environ | ascii_only)
    run_augment(source, tmp_path / "usual")
    assert tree(out) == tree(tmp_path / "usual")


def test_half_a_jpeg_among_good_ones(photos, out):
    data = encoded(photo(size=(200, 200)), "JPEG", quality=95)
    build(photos, {"half.jpg": data[: len(data) // 2]})
    [failure] = json.loads(run_augment(photos, out, "--json", code=1).stdout)["failures"]
    assert (failure["path"], "truncated" in failure["cause"]) == ("half.jpg", True)
    assert len(names(out)) == 4


def test_a_resource_fork_is_passed_over(source, out):
    run_augment(build(source, "cat.jpg", {"._cat.jpg": "junk"}), out)
    assert names(out) == {"cat_pca1.jpg"}
