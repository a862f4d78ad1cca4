"""The examples in the docs, run as they stand."""

import os
import re
import subprocess
import sys

import pytest
from demo_photos import copy_to
from helpers import MANIFEST, ROOT, build, photo, rows, skip_without, yolo_set

from fancypca_cli import fit

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PATH = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"


def examples(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [code for page in PAGES for code in pattern.findall(page.read_text())]


@pytest.fixture
def shell(tmp_path, offline_environment):
    environment = offline_environment | {"PATH": PATH, "MAKEFLAGS": ""}
    copy_to(tmp_path / "photos")

    def shell(*command):
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return shell


@pytest.mark.parametrize("code", examples("python"), ids=lambda code: code.splitlines()[-1][:30])
def test_python(shell, tmp_path, code):
    for package in re.findall(r"(?m)^(?:from|import) (\w+)", code):
        skip_without(package)
    yolo_set(tmp_path / "yolo", photo())
    fit(tmp_path / "photos").save(tmp_path / "stats.json")
    done = shell(sys.executable, "-c", code)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("code", [c for c in examples("sh") if c.startswith("fancypca fit photos")])
def test_shell(shell, tmp_path, code):
    done = shell("bash", "-eo", "pipefail", "-c", code)
    assert done.returncode == 0, done.stderr
    assert len({row["source"] for row in rows(tmp_path / "out")}) == 4


def test_makefile(shell, tmp_path):
    [recipe] = examples("make")
    build(tmp_path, {"Makefile": recipe})
    assert shell("make").returncode == 0
    first = rows(tmp_path / "out")
    assert "fancypca " not in shell("make").stdout

    fit(tmp_path / "photos", sample=1).save(tmp_path / "stats.json")
    assert "fancypca augment" in shell("make").stdout
    assert rows(tmp_path / "out") != first

    build(tmp_path / "photos", {"bad.jpg": ""})
    assert shell("make").returncode == shell("make").returncode == 2
    fit(tmp_path / "photos", skip_bad=True).save(tmp_path / "stats.json")
    assert shell("make").returncode == shell("make").returncode == 2
    assert not (tmp_path / "out" / MANIFEST).exists()


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
                assert anchor in [heading.replace(" ", "-") for heading in headings], (page, anchor)
