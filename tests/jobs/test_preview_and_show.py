import re
from itertools import groupby

import numpy as np
import pytest
from helpers import (
    EIGENVALUES,
    EIGENVECTORS,
    as_image,
    build,
    encoded,
    in_grey,
    photo,
    read,
    rms,
    rows,
    run,
    run_augment,
    save,
)

from fancypca_cli import Stats, fit, preview
from fancypca_cli.options import METHODS

COLOUR = np.array([120, 130, 110])


def first_row(tmp_path, *options):
    """How far each half of each shifted picture is from the original, if all are of COLOUR."""
    run("preview", "source", *options, cwd=tmp_path)
    line = read(tmp_path / "preview.png")[150].astype(int)
    runs = [(colour, len(list(run))) for colour, run in groupby(line.tolist())]
    halves = [colour for colour, n in runs if n in (100, 200) for _ in range(n // 100)]
    original, *columns = np.reshape(halves - COLOUR, (-1, 2, 3))
    assert not original.any()
    return np.array(columns)


@pytest.mark.parametrize(("method", "power"), [("pca", 1), ("pca-sqrt", 0.5)])
def test_columns_show_both_ends_of_one_draw_and_a_baseline_as_strong(
    source, tmp_path, method, power
):
    save(source / "a.png", np.full((30, 40, 3), COLOUR, np.uint8))
    options = ["-s", "imagenet", "--method", method, "--alpha-scale", 1, 0.5]
    half, full, baseline = first_row(tmp_path, *options)
    lighter = 255 * EIGENVECTORS @ ([-1, -1, 1] * EIGENVALUES**power)
    assert np.abs(full - [-lighter, lighter]).max() <= 0.5
    assert np.abs(half - [-lighter / 2, lighter / 2]).max() <= 0.5
    assert np.abs(np.abs(baseline) / rms(lighter) - 1).max() < 0.03


def test_the_ladder_is_the_default_and_shows_on_a_pale_set_too(source, tmp_path):
    save(source / "a.png", np.full((30, 40, 3), COLOUR, np.uint8))
    Stats(pale := EIGENVALUES / 17, EIGENVECTORS).save(tmp_path / "stats.json")
    lengths = [0.1 * pale, pale, *(scale * np.sqrt(pale + 0.01) for scale in (0.3, 0.6, 0.6))]
    shown = [rms(column) for column in first_row(tmp_path)]
    assert shown == pytest.approx([255 * rms(each) for each in lengths], abs=0.5)


def test_any_settings_side_by_side_and_from_python(source, tmp_path):
    save(source / "a.png", np.full((30, 40, 3), COLOUR, np.uint8))
    methods = ["--method", "pca-broad", "--method", "channel"]
    assert len(first_row(tmp_path, "-s", "imagenet", *methods, "--alpha-scale", 0.2, 0.4)) == 4
    settings = {"method": ["pca-broad", "channel"], "alpha_scale": [0.2, 0.4]}
    picture = preview(source, stats="imagenet", **settings)
    assert np.array_equal(picture, read(tmp_path / "preview.png"))
    assert preview(source, stats="imagenet", method="pca", alpha_scale=1).width == 1000


def test_only_the_default_strength_is_called_mild(photos, out):
    [line] = [line for line in run_augment(photos, out).stderr.splitlines() if "mild" in line]
    assert ("tune" in line, "preview" in line) == (True, True)
    assert "mild" not in run_augment(photos, out, "--overwrite", "--alpha-scale", 1).stderr


@pytest.mark.parametrize("is_grey", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_printed_code_gives_each_methods_shift(source, tmp_path, out, method, is_grey):
    save(source / "a.png", photo(channels=1 if is_grey else 3))
    run("fit", source, cwd=tmp_path)
    run("augment", source, "-o", out, "--method", method, "--alpha-scale", 0.7, cwd=tmp_path)
    [row] = rows(out)
    code = run("show", "--as", "numpy", "--method", method, cwd=tmp_path).stdout
    exec(re.sub("alpha = .*", f"alpha = np.array({row['alpha']})", code), printed := {})
    shift = in_grey(printed["shift"]) if is_grey else printed["shift"]
    assert row["shift"] == pytest.approx(255 * shift, abs=0.5)


@pytest.mark.parametrize("option", ["--exclude", "--hold-out", "--masks", "--carry"])
def test_preview_takes_the_options_that_select_files(source, tmp_path, option):
    save(source / "mine" / "a.png", np.full((30, 40, 3), COLOUR, np.uint8))
    run("preview", source / "mine", "-s", "imagenet", "-o", "alone.png", cwd=tmp_path)
    build(source, "other/a.png")
    run("preview", source, "-s", "imagenet", option, "other", cwd=tmp_path)
    assert np.array_equal(read(tmp_path / "preview.png"), read(tmp_path / "alone.png"))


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


def test_the_numbers_in_bgr():
    exec(run("show", "imagenet", "--as", "numpy", "--bgr").stdout, printed := {})
    assert np.array_equal(printed["eigenvectors"], EIGENVECTORS[::-1])
    assert np.array_equal(printed["eigenvalues"], EIGENVALUES)
    assert printed["mean"].tolist() == [0.406, 0.456, 0.485]
    assert np.allclose(printed["shift"], (EIGENVECTORS @ (printed["alpha"] * EIGENVALUES))[::-1])


@pytest.mark.parametrize("format", ["PNG", "GIF", "BMP", "TIFF"])
def test_a_palette_of_greys_is_shown_grey_as_its_copies_are(source, format):
    build(source, {f"a.{format}": encoded(as_image(photo(channels=1)).quantize(60), format)})
    row = np.asarray(preview(source, stats="imagenet", method="channel", alpha_scale=1))[150]
    original, shifted = row[24:224], row[230:430]
    assert not np.ptp(shifted, axis=1).any() and not np.array_equal(shifted, original)
