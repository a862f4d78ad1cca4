"""OUT on the real `rclone mount` of a local folder, in its default mode, as for a bucket."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from helpers import (
    augmenting,
    build,
    family_of,
    kill,
    logged,
    paused,
    run,
    run_augment,
    samples,
    start,
    tar_of,
    tree,
    wait_until,
)

HAS_RCLONE = (
    shutil.which("rclone") and shutil.which("fusermount3") and os.access("/dev/fuse", os.W_OK)
)
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not HAS_RCLONE, reason="needs rclone and FUSE")]

OPTIONS = ["-n", 3, "-j", 2]


@contextmanager
def mounted(bucket):
    (point := bucket.with_name("mount")).mkdir(exist_ok=True)
    with subprocess.Popen(
        ["rclone", "mount", "--config", os.devnull, "-q", bucket, point]
    ) as rclone:
        try:
            wait_until(point.is_mount)
            yield point / "out", rclone
        finally:
            subprocess.run(["fusermount3", "-uz", point])
            rclone.kill()


@pytest.fixture
def bucket(tmp_path):
    (tmp_path / "bucket").mkdir()
    return tmp_path / "bucket"


@pytest.fixture
def source(source):
    labels = {f"c{n % 3}/{n}.txt": str(n) for n in range(120)}
    photos = [name.replace(".txt", ".jpg") for name in labels]
    return build(source, *photos, labels, {"train.txt": "c0/0.jpg 0"})


def check_equals_a_local_run(source, bucket, *options):
    local = bucket.with_name("local")
    shutil.rmtree(local, ignore_errors=True)
    run_augment(source, local, *options)
    assert tree(bucket / "out") == tree(local)


def start_writing(source, out, *more):
    process = start(*augmenting(source, out, *OPTIONS, *more))
    wait_until(lambda: logged(out) > 20_000 or process.poll() is not None)
    assert process.poll() is None
    return process


@pytest.mark.parametrize("workers", [1, 2])
def test_runs_and_reruns(source, bucket, workers):
    with mounted(bucket) as (out, _):
        run_augment(source, out, "-j", workers)
        assert "Wrote nothing" in run_augment(source, out).stderr
        for share in "1/2", "2/2", "2/2":
            run_augment(source, out, *OPTIONS, "--shard", share)
        run_augment(source, out, *OPTIONS)
        check_equals_a_local_run(source, bucket, *OPTIONS)

        options = "-n", 2, "--seed", 1, "--exclude", "c1", "--prune", "--overwrite", "-j", workers
        run_augment(source, out, *options)
        run("check", out)
        check_equals_a_local_run(source, bucket, *options)


def test_shards(tmp_path, bucket):
    source = build(tmp_path / "tars", {f"{n}.tar": tar_of(samples(range(9))) for n in range(3)})
    with mounted(bucket) as (out, _):
        run_augment(source, out, "--seed", 1)
        run_augment(source, out, *OPTIONS, "--overwrite")
        check_equals_a_local_run(source, bucket, *OPTIONS)


def test_a_killed_run_is_known_by_its_logs(source, bucket):
    with mounted(bucket) as (out, _):
        with start_writing(source, out) as process:
            with paused(process):
                assert "in use" in run_augment(source, out, code=2).stderr
            kill(process, workers_too=True)
        run_augment(source, out, "--seed", 1, "--overwrite")
        check_equals_a_local_run(source, bucket, "--seed", 1)


def test_a_killed_worker(source, bucket):
    with mounted(bucket) as (out, _), start_writing(source, out) as process:
        family_of(process)[-1].kill()
        assert process.wait() == 0
        check_equals_a_local_run(source, bucket, *OPTIONS)


def test_a_mount_that_dies_loses_the_logs_and_the_copies_are_adopted(source, bucket):
    with mounted(bucket) as (out, rclone), start_writing(source, out) as process:
        rclone.kill()
        assert process.wait() == 2
        assert "cannot write to" in process.stderr.read()
    for log in bucket.glob("out/*.log-*"):  # a bucket has nothing of an upload that did not end
        log.unlink()
    assert list(bucket.glob("out/c0/*_pca1.jpg"))
    with mounted(bucket) as (out, _):
        run_augment(source, out, *OPTIONS)
        check_equals_a_local_run(source, bucket, *OPTIONS)
