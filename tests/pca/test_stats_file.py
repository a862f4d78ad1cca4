import json

import numpy as np
import pytest
from helpers import EIGENVALUES, EIGENVECTORS, ROOT, build, rows, run, run_augment

from fancypca_cli import FancyPCAError, Stats, fit

BY_HAND = {"eigenvalues": EIGENVALUES.tolist(), "eigenvectors": EIGENVECTORS.tolist()}


def test_round_trip(photos, tmp_path):
    stats = fit(photos)
    stats.save(tmp_path / "new" / "stats.json")
    text = (tmp_path / "new" / "stats.json").read_text()
    assert Stats.load(tmp_path / "new" / "stats.json").to_json() == text
    assert str(tmp_path) not in text
    keys = (
        "format version eigenvalues eigenvectors mean std covariance images failed pixels size sums"
    )
    assert list(json.loads(text)) == keys.split()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_written_by_hand_on_windows(tmp_path, encoding):
    text = "\r\n" + json.dumps(BY_HAND, indent=2).replace("\n", "\r\n\r\n")
    (tmp_path / "s.json").write_bytes(text.encode(encoding))
    assert np.array_equal(Stats.load(tmp_path / "s.json").eigenvectors, EIGENVECTORS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("{", "not valid JSON"),
        ("[1]", "JSON object"),
        (b'{"a": "\xe9"}', "not UTF-8"),
        ("[" * 100_000, "nested"),
        ('{"a": ' + "[" * 17 + "]" * 17 + "}", "nested"),
        (" " * 1_000_001, "limit of 1 MB"),
        ({"eigenvalues": [1, 0, 0]}, '"eigenvectors" must be 3 rows of 3 numbers'),
        (BY_HAND | {"eigenvalues": ["0.2", 0, 0]}, "3 numbers"),
        (BY_HAND | {"eigenvalues": [[0.2], 0, 0]}, "3 numbers"),
        (BY_HAND | {"eigenvalues": [float("nan"), 0, 0]}, "not finite"),
        (BY_HAND | {"eigenvalues": [10**400, 0, 0]}, "not finite"),
        (BY_HAND | {"eigenvalues": [0.2, -0.1, 0]}, "negative"),
        (BY_HAND | {"eigenvalues": [55.46, 4.794, 1.148]}, "0-255"),
        (BY_HAND | {"mean": [123, 116, 103]}, "0-255"),
        (BY_HAND | {"eigenvectors": [[1, 0, 0], [1, 0, 0], [0, 0, 1]]}, "orthonormal"),
        (BY_HAND | {"version": 3}, "newer"),
        (BY_HAND | {"white": "4095"}, "whole number"),
        (BY_HAND | {"white": 70000}, "from 1 to 65535"),
        (BY_HAND | {"format": "other"}, "not a stats file"),
        (BY_HAND | {"sums": {"channels": 3}}, "damaged"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refused_by_cause(tmp_path, content, cause):
    build(tmp_path, {"bad.json": content})
    with pytest.raises(FancyPCAError, match=rf"bad\.json: .*{cause}"):
        Stats.load(tmp_path / "bad.json")


def test_piped_from_fit_to_augment(photos, out, tmp_path):
    text = run("fit", photos, "-o", "-").stdout
    assert "stdin" in run_augment(photos, out, "-s", "-", input=text).stderr
    (tmp_path / "stats.json").write_text(text)
    run("augment", photos, "-o", "again", cwd=tmp_path)
    assert rows(out) == rows(tmp_path / "again")


@pytest.mark.parametrize("command", ["fit", "merge", "preview"])
def test_only_an_empty_file_or_its_own_kind_is_replaced(photos, tmp_path, command):
    fit(photos).save(tmp_path / "stats.json")
    arguments = [command, "stats.json" if command == "merge" else photos, "-o", "target"]
    (tmp_path / "target").write_text(json.dumps(BY_HAND))
    assert "target: exists" in run(*arguments, cwd=tmp_path, code=2).stderr
    assert json.loads((tmp_path / "target").read_text()) == BY_HAND
    (tmp_path / "target").write_text("")
    run(*arguments, cwd=tmp_path)
    run(*arguments, cwd=tmp_path)
    assert (tmp_path / "target").stat().st_size


def test_version_1_still_opens():
    stats = Stats.load(ROOT / "tests" / "released" / "stats-1.json")
    assert (stats.fitted.images, stats.fitted.size) == (2, 256)
    assert np.allclose(np.linalg.eigvalsh(stats.covariance)[::-1], stats.eigenvalues)


def test_statistics_made_in_python_are_checked_and_sorted():
    with pytest.raises(FancyPCAError, match="0-255"):
        Stats(EIGENVALUES * 255**2, EIGENVECTORS)
    as_eigh_gives_them = Stats([-1e-18, 0.1, 0.2], EIGENVECTORS[:, ::-1])
    assert as_eigh_gives_them.eigenvalues.tolist() == [0.2, 0.1, 0]
    assert np.array_equal(as_eigh_gives_them.eigenvectors, EIGENVECTORS)
