"""Kills, signals, full disks and rivals. Each ends with the folder that a calm run gives."""

import os
import random
import re
import shutil
import signal
import subprocess
import sys

import pytest
from helpers import (
    COMMAND,
    JOURNAL,
    MANIFEST,
    are_gone,
    augmenting,
    build,
    encoded,
    family_of,
    kill,
    logged,
    needs_linux,
    needs_posix,
    obey_permissions,
    paused,
    photo,
    run_augment,
    start,
    tree,
    wait_until,
)

OPTIONS = ["-n", 4, "-j", 2]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    kinds = {
        ".png": encoded(photo(0, (200, 150)), "PNG"),
        ".jpg": encoded(photo(1, (400, 300)), "JPEG"),
    }
    files = {f"c{n % 3}/{n}{suffix}": data for n in range(100) for suffix, data in kinds.items()}
    labels = {f"c{n % 3}/{n}.txt": str(n) for n in range(100)}
    return build(tmp_path_factory.mktemp("source"), files, labels, {"train.txt": "c0/0.jpg 0"})


@pytest.fixture(scope="module")
def calm(source, tmp_path_factory):
    out = tmp_path_factory.mktemp("calm")
    run_augment(source, out, *OPTIONS)
    return tree(out)


def start_writing(source, out, *more, log_size=2000):
    before, process = logged(out), start(*augmenting(source, out, *OPTIONS, *more))
    wait_until(lambda: before != logged(out) > log_size or process.poll() is not None)
    return process


def check_whole(out, *versions):
    for name, data in tree(out).items():
        if not os.path.basename(name).startswith((".", "fancypca-")):
            assert data in [version.get(name, "absent") for version in versions], name


def check_resumes(source, out, calm, *more):
    run_augment(source, out, *OPTIONS, *more)
    assert tree(out) == calm


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 6))]
)
def test_killed_at_any_moment(source, out, calm, seed):
    rng = random.Random(seed)
    for _ in range(3):
        size = rng.randrange(len(calm[MANIFEST]) // 3)
        with start_writing(source, out, log_size=size) as process:
            kill(process, workers_too=seed % 2)
        check_whole(out, calm)
    check_resumes(source, out, calm)


@pytest.mark.parametrize("then", ["finish", "go back"])
@pytest.mark.slow
def test_killed_while_overwriting(source, out, calm, tmp_path, then):
    run_augment(source, out, "-n", 5, "--seed", 1)
    old = tree(out)
    with start_writing(source, out, "--overwrite", log_size=40_000) as process:
        kill(process, workers_too=True)
    check_whole(out, old, calm)
    if then == "finish":
        check_resumes(source, out, calm, "--overwrite")
    else:
        check_resumes(source, out, old, "--overwrite", "-n", 5, "--seed", 1)


@pytest.mark.slow
def test_killed_before_each_step_that_changes_a_name(tmp_path):
    """The rare moments, around the journal and the manifest, that random kills would miss."""
    script = (
        "import os, sys, itertools; from fancypca_cli.cli.main import main\n"
        "steps, last = itertools.count(), int(sys.argv.pop())\n"
        "def hook(event, arguments):\n"
        "    if event[3:] in ('link', 'rename', 'remove', 'rmdir') and next(steps) == last:\n"
        "        os._exit(9)\n"
        "sys.addaudithook(hook); main()"
    )
    small = build(tmp_path / "small", "a/a.jpg", "b/b.jpg", {"a/a.txt": "label"})
    run_augment(small, tmp_path / "before", "--seed", 1)
    shutil.rmtree(small / "b")
    run_augment(small, tmp_path / "after")
    for step in range(99):
        out = shutil.copytree(tmp_path / "before", tmp_path / str(step))
        command = [
            sys.executable,
            "-B",
            "-c",
            script,
            *augmenting(small, out, "--overwrite"),
            str(step),
        ]
        was_killed = subprocess.run(command, capture_output=True).returncode == 9
        run_augment(small, out, "--overwrite")
        assert tree(out) == tree(tmp_path / "after"), step
        if not was_killed:
            break
    assert 5 < step < 98


@needs_posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_every_worker(source, out, calm, number):
    with start_writing(source, out) as process:
        assert len(family := family_of(process)) >= 3
        send = os.killpg if number == signal.SIGINT else os.kill  # as a terminal does
        send(process.pid, number)
        assert process.wait() == 128 + number
        assert process.stderr.read() == "stopped; the same command finishes the job\n"
    assert are_gone(family)
    assert not (out / MANIFEST).exists()
    check_resumes(source, out, calm)


def test_ctrl_c_from_within(source, out, calm):
    """The only way to press it on Windows without a console."""
    script = f"""
import os, signal, threading, time
from fancypca_cli.cli.main import main
def press():
    while not os.path.exists({str(out / "c0")!r}):
        time.sleep(0.002)
    signal.raise_signal(signal.SIGINT)
threading.Thread(target=press, daemon=True).start()
main()
"""
    command = [sys.executable, "-c", script, *augmenting(source, out, *OPTIONS)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "stopped; the same command finishes the job\n")
    check_resumes(source, out, calm)


def test_a_killed_worker_loses_nothing(source, out, calm):
    with start_writing(source, out) as process:
        family_of(process)[-1].kill()
        assert process.wait() == 0
    assert tree(out) == calm


@needs_posix
def test_a_file_that_kills_its_worker_fails_alone(source, out, calm):
    script = (
        "import os, sys, multiprocessing; from fancypca_cli.cli.main import main\n"
        "multiprocessing.set_start_method('fork')\n"
        "sys.addaudithook(lambda event, arguments: event in ('os.link', 'os.rename')"
        " and str(arguments[1]).endswith('/50_pca3.png') and os._exit(9)); main()"
    )
    command = [sys.executable, "-c", script, *augmenting(source, out, *OPTIONS, "-q")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("failed: c2/50.png: its worker died")
    assert done.stderr.count("\n") == 1
    lost = {f"c2/50_pca{n}.png" for n in range(1, 5)}
    assert tree(out).keys() ^ calm.keys() == {*lost, MANIFEST, JOURNAL}
    check_resumes(source, out, calm)


def test_a_second_run_is_refused(source, out, calm):
    with start_writing(source, out) as first:
        with paused(first):
            for more in [], ["--shard", "1/2"]:
                assert "in use" in run_augment(source, out, *OPTIONS, *more, code=2).stderr
        assert first.wait() == 0
    assert tree(out) == calm


@needs_posix
@pytest.mark.parametrize("limit", [20_000, 150_000], ids=["a copy", "the journal"])
@pytest.mark.slow
def test_a_write_that_fails_part_way(source, out, calm, limit):
    import resource

    def cap_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    stderr = run_augment(source, out, *OPTIONS, code=2, preexec_fn=cap_files).stderr
    assert re.search(rf"file too large for {out}/(c\d/\d+_pca\d\.|fancypca-)", stderr)
    check_whole(out, calm)
    check_resumes(source, out, calm)


@needs_linux
@pytest.mark.slow
def test_a_full_disk(source, out, calm, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    private_mounts = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size=2m none {disk}"
    if not shutil.which("unshare") or subprocess.run([*private_mounts, mount]).returncode:
        pytest.skip("cannot mount a small disk here")
    script = f'{mount}; "$@"; code=$?; cp -r {disk}/out {out}; exit $code'
    command = [*private_mounts, script, "-", *COMMAND, *augmenting(source, disk / "out", *OPTIONS)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "no space left" in done.stderr
    check_whole(out, calm)
    check_resumes(source, out, calm)


@needs_linux
def test_a_read_only_out(source, out):
    out.mkdir(0o555)
    done = run_augment(source, out, code=2, preexec_fn=obey_permissions)
    assert f"cannot write to {out}: permission denied" in done.stderr
    assert not tree(out)


def test_a_stop_gives_up_the_names_that_it_did_not_write(tmp_path, out):
    small = build(tmp_path / "small", "a.png")
    with start(*augmenting(small, out, "-n", 20_000)) as process:
        wait_until((out / "a_pca1.png").exists)
        process.terminate()
    build(out, {"a_pca20000.png": "mine"})
    assert "in the way" in run_augment(small, out, "-n", 20_000, code=2).stderr


def test_a_file_that_appears_during_a_run_is_never_replaced(source, out):
    with start_writing(source, out) as process:
        with paused(process):
            build(out, {"c2/98_pca4.png": "mine"})
        assert (process.wait(), "98_pca4.png is in the way" in process.stderr.read()) == (2, True)
    assert "in the way" in run_augment(source, out, *OPTIONS, "--overwrite", code=2).stderr
    assert (out / "c2" / "98_pca4.png").read_text() == "mine"


def test_a_name_that_was_in_flight_at_a_kill_is_not_ours_for_that(tmp_path, out):
    small = build(tmp_path / "small", "a.png")
    with start(*augmenting(small, out, "-n", 20_000)) as process:
        wait_until((out / "a_pca2.png").exists)
        kill(process)
    build(out, {"a_pca1.png": "mine", "a_pca20000.png": "mine"})
    stderr = run_augment(small, out, "--overwrite", "--seed", 1, "--alpha-scale", 9, code=2).stderr
    assert "a_pca1.png is in the way" in stderr
    (out / "a_pca1.png").unlink()
    assert "a_pca20000.png is in the way" in run_augment(small, out, "--overwrite", code=2).stderr
    assert (out / "a_pca20000.png").read_text() == "mine"


def test_the_files_of_a_killed_run_are_known_without_their_source(tmp_path, out):
    small = build(tmp_path / "small", "a.png", "b.png")
    with start(*augmenting(small, out, "-n", 20_000)) as process:
        wait_until((out / "a_pca2.png").exists)
        kill(process)
    (small / "a.png").unlink()
    run_augment(small, out, "--overwrite", "--seed", 1)
    assert sorted(os.listdir(out)) == ["b_pca1.png", MANIFEST]


def test_a_source_that_goes_bad_after_a_kill_keeps_its_copies(tmp_path, out):
    small = build(tmp_path / "small", "a.png", "b.png")
    run_augment(small, out, "-n", 2000)
    options = ["-n", 2000, "--seed", 1, "--overwrite", "-j", 1]
    with start(*augmenting(small, out, *options)) as process:
        wait_until(lambda: logged(out))
        kill(process)
    build(small, {"a.png": "broken"})
    run_augment(small, out, *options, code=1)
    assert len(list(out.glob("a_pca*.png"))) == 2000
