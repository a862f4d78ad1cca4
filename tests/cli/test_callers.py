"""Threads, daemons, closed streams and little memory."""

import json
import os
import subprocess
import sys

import pytest
from helpers import COMMAND, MANIFEST, augmenting, build, encoded, needs_linux, run, run_augment
from PIL import Image

from fancypca_cli import fit


def script_output(text, *arguments):
    command = [sys.executable, "-c", text, *arguments]
    return subprocess.check_output(command, text=True, timeout=120)


def test_from_threads(photos, tmp_path):
    script = """
import sys, fancypca_cli
from concurrent.futures import ThreadPoolExecutor
def job(number):
    workers = 1 + (number % 4 == 0)
    stats = fancypca_cli.fit(sys.argv[1], workers=workers)
    out = f"{sys.argv[2]}/{number}"
    done = fancypca_cli.augment(sys.argv[1], out, stats=stats, workers=workers)
    return stats.to_json(), done.copies
[(stats, copies)] = set(ThreadPoolExecutor(4).map(job, range(24)))
print(stats, copies, sep="")
"""
    assert script_output(script, photos, tmp_path) == f"{fit(photos).to_json()}4\n"


@needs_linux
def test_inside_a_daemon_process(photos):
    script = """
import multiprocessing, sys, fancypca_cli
def job(source):
    return fancypca_cli.fit(source, workers=2).to_json()
print(multiprocessing.get_context("fork").Pool(1).apply(job, [sys.argv[1]]), end="")
"""
    assert script_output(script, photos) == fit(photos).to_json()


def shell(redirection, *arguments):
    command = ["sh", "-c", f'exec "$@" {redirection}', "-", *COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@needs_linux
@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full", "<&- >&- 2>&-"])
def test_a_job_needs_no_stderr(photos, out, redirection):
    assert shell(redirection, *augmenting(photos, out, "-j", 2)).returncode == 0
    assert sorted(os.listdir(out)) == ["cat", "dog", MANIFEST]


@needs_linux
@pytest.mark.parametrize(
    ("redirection", "arguments", "message"),
    [
        (">&-", "fit {} -o -", "cannot write to stdout: it is closed"),
        (">/dev/full", "fit {} -o -", "cannot write to stdout: no space left on device"),
        (">&-", "show imagenet", "cannot write to stdout: it is closed"),
        ("<&-", "augment {} -o {}/../out -s -", "stdin: it is closed"),
        ("<&-", "fit {} -o - --files-from -", "--files-from -: it is closed"),
    ],
)
def test_a_stream_that_the_job_needs(photos, redirection, arguments, message):
    done = shell(redirection, *arguments.replace("{}", str(photos)).split())
    assert (done.returncode, done.stderr) == (2, f"error: {message}\n")


@pytest.mark.parametrize("digits", [4299, 4300, 4301])
def test_an_id_of_thousands_of_digits(source, out, digits):
    build(
        source,
        "a.jpg",
        {"c.json": f'{{"images": [{{"file_name": "a.jpg", "id": {"9" * digits}}}]}}'},
    )
    [line] = [n for n in run_augment(source, out, code=2).stderr.splitlines() if "c.json:" in n]
    assert "digits" in line


@needs_linux
@pytest.mark.parametrize("format", ["JPEG", "WEBP", "PNG"])
@pytest.mark.parametrize("command", ["fit", "augment"])
def test_lack_of_memory_is_not_called_damage(source, out, big_pictures, format, command):
    import resource

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (500_000_000,) * 2)

    build(source, "small.jpg", {f"big.{format}": big_pictures[format]})
    options = ["--size", 0] if command == "fit" else ["-s", "imagenet"]
    done = run(
        command, source, "-o", out, "--json", "-j", 1, *options, code=1, preexec_fn=cap_memory
    )
    [failure] = json.loads(done.stdout)["failures"]
    assert failure["cause"].startswith("out of memory")


@pytest.fixture(scope="module")
def big_pictures():
    picture = Image.new("RGB", (10_000, 10_000), "teal")
    options = {"progressive": True, "method": 0, "compress_level": 1}
    return {format: encoded(picture, format, **options) for format in ("JPEG", "WEBP", "PNG")}
