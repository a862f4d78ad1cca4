"""Well-known layouts, judged by a scorer that shares no code with the product."""

import json
import re
import runpy
from types import SimpleNamespace

import pytest
from helpers import CORPUS, needs_corpus, run, skip_without

TOOLS, REAL = CORPUS.parent / "layouts", CORPUS / "layouts"
NOT_YET = set(
    """
    class_named_after_masks cut_outs soft_mattes masks_of_pages validation_without_training
    alternative_splits ids_before_endings rows_by_position class_map_of_any_name nnunet
    latent_cache runs_in_a_project scraped_classes tables_about_something_else
    places_in_sidecars
    """.split()
)


def cases_of(names):
    not_yet = pytest.mark.xfail(strict=True, reason="the rules misread this layout")
    return [pytest.param(name, marks=[not_yet] * (name in NOT_YET)) for name in names]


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


def check(folder, name):
    judge = runpy.run_path(str(TOOLS / "score.py"))["judge"]
    in_this_process = SimpleNamespace(run=lambda command, **_: run(*command[1:], code=None))
    judge.__globals__["subprocess"] = in_this_process
    verdict, why = judge(folder / name, json.loads((folder / "expected.json").read_text())[name])
    assert verdict in ("right", "stopped"), why


@needs_corpus
@pytest.mark.parametrize("name", cases_of(generated_names()))
def test_generated(generated, name):
    check(generated, name)


@needs_corpus
@pytest.mark.parametrize("name", cases_of(real_names()))
def test_real(name):
    check(REAL, name)
