"""Well-known layouts, judged by a scorer that shares no code with the product."""

import json
import re
import runpy
from types import SimpleNamespace

import pytest
import yaml
from helpers import CORPUS, build, go, needs_corpus, run, skip_without, tree

TOOLS, REAL = CORPUS.parent / "layouts", CORPUS / "layouts"


def generated_names():
    text = (TOOLS / "generate.py").read_text() if TOOLS.is_dir() else ""
    return re.findall(r"(?m)^@case\w*\ndef (\w+)", text)


def real_names():
    return json.loads((REAL / "expected.json").read_text()) if REAL.is_dir() else []


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """All at once, since each case's pictures depend on those made before it."""
    skip_without("cv2")
    folder = tmp_path_factory.mktemp("layouts")
    runpy.run_path(str(TOOLS / "generate.py"))["main"](folder)
    return folder


def check(folder, name, scratch):
    judge = runpy.run_path(str(TOOLS / "score.py"))["judge"]
    # ImageNet's statistics have no white level, which rightly stops a run on 13-bit X-rays.
    in_this_process = SimpleNamespace(
        run=lambda command, **_: run(*command[1:], "--white", 65535, code=None)
    )
    judge.__globals__["subprocess"] = in_this_process
    verdict, why = judge(folder / name, json.loads((folder / "expected.json").read_text())[name])
    assert verdict in ("right", "stopped"), why

    draft = run("layout", folder / name, code=0 if verdict == "right" else 2).stdout
    assert ("undecided" in yaml.safe_load(draft)) == (verdict == "stopped")
    if verdict == "right":
        layout = build(scratch, {"layout.yaml": draft}) / "layout.yaml"
        go(folder / name, scratch / "guessed", white=65535)
        go(folder / name, scratch / "told", layout=layout, white=65535)
        assert tree(scratch / "guessed") == tree(scratch / "told")


@needs_corpus
@pytest.mark.parametrize("name", generated_names())
def test_generated(generated, name, tmp_path):
    check(generated, name, tmp_path)


@needs_corpus
@pytest.mark.parametrize("name", real_names())
def test_real(name, tmp_path):
    check(REAL, name, tmp_path)
