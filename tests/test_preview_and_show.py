from itertools import groupby

import numpy as np
import pytest
from helpers import EIGENVALUES, EIGENVECTORS, build, read, run, save

from fancypca_cli import fit

COLOUR = np.array([120, 130, 110])


def test_columns_share_one_draw_and_end_with_the_baseline(source, tmp_path):
    save(source / "a.png", np.full((30, 40, 3), COLOUR, np.uint8))
    scales = ["--alpha-scale", 1, 0.5]
    run("preview", source, "-s", "imagenet", *scales, cwd=tmp_path)
    line = groupby(read(tmp_path / "preview.png")[150].tolist())
    tiles = [colour for colour, run in line if len(list(run)) == 200]
    original, half, full, baseline = tiles - COLOUR
    assert not original.any()
    assert np.abs(full).max() > 10
    assert np.abs(full - 2 * half).max() <= 1
    alpha = baseline / np.sqrt((EIGENVALUES**2).sum() / 3)
    assert np.abs(full - EIGENVECTORS @ (alpha * EIGENVALUES)).max() < 1.1


@pytest.mark.parametrize("stats", ["stats.json", "per-image", "by-hand.json"])
def test_preview_is_seeded_and_passes_over_bad_files(photos, tmp_path, stats):
    fit(photos).save(tmp_path / "stats.json")
    build(
        tmp_path, {"by-hand.json": {"eigenvalues": [0.1, 0, 0], "eigenvectors": np.eye(3).tolist()}}
    )
    build(photos, {"bad.jpg": ""})
    pictures = []
    for seed in 0, 0, 1:
        run("preview", photos, "-s", stats, "--seed", seed, cwd=tmp_path)
        pictures.append((tmp_path / "preview.png").read_bytes())
    assert pictures[0] == pictures[1] != pictures[2]


def test_preview_of_nothing_readable(source, tmp_path):
    build(source, {"bad.jpg": ""})
    assert (
        "bad.jpg: the file is empty"
        in run("preview", source, "-s", "imagenet", cwd=tmp_path, code=2).stderr
    )


def test_table():
    table = [line.split() for line in run("show", "imagenet").stdout.splitlines()]
    assert ["mean", "0.4850", "0.4560", "0.4060"] in table
    assert ["2", "0.018800", "7.8%", "0.7192", "-0.0045", "-0.6948"] in table
    assert "3.2" in table[-1]
    table = [line.split() for line in run("show", "imagenet", "--bgr").stdout.splitlines()]
    assert table[0][-3:] == ["B", "G", "R"]
    assert ["2", "0.018800", "7.8%", "-0.6948", "-0.0045", "0.7192"] in table


def test_printed_code_gives_the_fitted_numbers(photos, tmp_path):
    (stats := fit(photos)).save(tmp_path / "stats.json")
    exec(run("show", "--as", "numpy", cwd=tmp_path).stdout, printed := {})
    for name in "mean", "std", "eigenvalues", "eigenvectors":
        assert np.array_equal(printed[name], getattr(stats, name))


def test_a_transparent_background_is_not_shifted(source, tmp_path):
    pixels = np.zeros((150, 200, 4), np.uint8)
    pixels[:20] = 128
    save(source / "a.png", pixels)
    run("preview", source, "-s", "imagenet", "--alpha-scale", 3, cwd=tmp_path)
    line = groupby(read(tmp_path / "preview.png")[150].tolist())
    assert [colour for colour, run in line if len(list(run)) == 200] == [[255] * 3] * 3
