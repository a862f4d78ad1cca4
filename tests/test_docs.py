"""The examples in the docs, run as they stand."""

import os
import re
import subprocess
import sys

import pytest
from demo_photos import copy_to
from helpers import MANIFEST, ROOT, build, names, photo, rows, save, skip_without, stamps, yolo_set

from fancypca_cli import fit

pytestmark = pytest.mark.slow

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
    if "tune(" in code:
        skip_without("torch")
    build(tmp_path / "flowers", *(f"{name}/{n}.jpg" for name in ("iris", "rose") for n in range(5)))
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
    photos, out = tmp_path / "photos", tmp_path / "out"

    def rewritten_by(*arguments):
        before = stamps(out)
        assert shell("make", *arguments).returncode == 0
        return {name for name, stamp in stamps(out).items() if before.get(name) != stamp}

    build(photos, "cat/a.jpg")
    assert len(rewritten_by()) == 25
    stats = (tmp_path / "stats.json").read_text()
    assert not rewritten_by()

    copies = {f"cat/b_pca{n}.jpg" for n in range(1, 6)}
    build(photos, "cat/b.jpg")
    assert rewritten_by() == copies
    save(photos / "cat" / "b.jpg", photo(9))
    assert rewritten_by() == copies
    (photos / "cat" / "b.jpg").unlink()
    assert not rewritten_by()
    assert not copies & names(out)
    assert len(rewritten_by("COPIES=6")) == 5
    assert (tmp_path / "stats.json").read_text() == stats

    (photos / "cat" / "a.jpg").unlink()
    assert rewritten_by("refit")
    assert (tmp_path / "stats.json").read_text() == fit(photos).to_json()
    build(photos, {"bad.jpg": ""})
    assert shell("make").returncode == shell("make").returncode == 2
    assert not (out / MANIFEST).exists()


FAKE_SBATCH = """
sbatch() {  # runs a job at once, and as Slurm does, never one whose dependency has failed
    local first=1 last=1 status=0 cpus=
    for argument; do
        case $argument in
            --array=*) first=${argument#*=}; last=${first#*-}; first=${first%-*};;
            --dependency=afterok:[!0]*) echo "would wait for ever" >&2; exit 9;;
            --cpus-per-task=*) cpus=given;;
        esac
    done
    [ "$cpus" ] || [[ $argument == *merge* ]] || echo "no CPUs" >&2
    for task in $(seq $first $last); do
        SLURM_ARRAY_TASK_ID=$task sh -c "$argument" || status=1
    done
    echo $status
}
"""


def test_slurm_ends_even_with_a_bad_image(shell, tmp_path):
    [recipe] = [code for code in examples("sh") if "sbatch" in code]
    build(tmp_path / "photos", {"bad.jpg": ""})
    done = shell("bash", "-ec", FAKE_SBATCH + recipe)
    assert (done.returncode, done.stdout, "no CPUs" in done.stderr) == (0, "1\n", False)
    assert len(names(tmp_path / "out")) == 20


def test_the_readme_shows_a_real_run(shell):
    [session], number = examples("console"), re.compile(r"\d+\.\d+")
    for command, printed in re.findall(r"(?ms)^\$ (.*?)\n(.*?)(?=^\$ |\Z)", session):
        shown = shell("bash", "-c", command).stderr
        assert number.sub("", shown) == number.sub("", printed)
        found, expected = (list(map(float, number.findall(text))) for text in (shown, printed))
        assert found == pytest.approx(expected, rel=1e-3)  # decoders differ in the last digit


def test_completion_offers_paths(shell):
    for words in (
        "fit ph",
        "augment photos -o ou",
        "augment photos -s st",
        "merge st",
        "fit --files-from - ph",
    ):
        environment = f"COMP_WORDS='fancypca {words}' COMP_CWORD={len(words.split())}"
        done = shell("bash", "-c", f"{environment} _FANCYPCA_COMPLETE=bash_complete fancypca <&-")
        assert done.stdout == f"file,{words.split()[-1]}\n"


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", linked.read_text().lower())
                assert anchor in [heading.replace(" ", "-") for heading in headings], (page, anchor)
