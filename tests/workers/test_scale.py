"""One worker, a pool, shards and a Dask cluster all give the same bytes."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from cluster import dask_cluster
from helpers import (
    MANIFEST,
    augmenting,
    build,
    logged,
    mask,
    photo,
    run,
    run_augment,
    save,
    start,
    tree,
    wait_until,
)

from fancypca_cli import FancyPCAError, fit
from fancypca_cli.workers.batches import Batch
from fancypca_cli.workers.cluster import Cluster
from fancypca_cli.workers.cpus import usable_cpus


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    stems = [f"{split}/{n}" for split, count in (("train", 60), ("val", 5)) for n in range(count)]
    images = [{"id": n, "file_name": f"images/{stem}.jpg"} for n, stem in enumerate(stems)]
    return build(
        tmp_path_factory.mktemp("dataset"),
        *(image["file_name"] for image in images),
        {f"labels/{stem}.txt": stem for stem in stems},
        {f"masks/{stem}.png": mask(n) for n, stem in enumerate(stems)},
        {"all.json": {"images": images, "annotations": [{"id": 1, "image_id": 1}]}, "README": ""},
    )


@pytest.fixture(scope="module")
def alone(dataset, tmp_path_factory):
    """The stats file and the folder that one worker gives."""
    out = tmp_path_factory.mktemp("alone")
    run_augment(dataset, out, "-n", 3, "-j", 1)
    return run("fit", dataset, "-o", "-", "-j", 1).stdout, tree(out)


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_pool(dataset, alone, out, tmp_path, method):
    script = f"""if __name__ == "__main__":
        import multiprocessing, fancypca_cli
        multiprocessing.set_start_method("{method}")
        print(fancypca_cli.fit("{dataset}", workers=3).to_json(), end="")
        fancypca_cli.augment("{dataset}", "{out}", stats="imagenet", copies=3, workers=3)"""
    build(tmp_path, {"script.py": script})
    assert (
        subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True),
        tree(out),
    ) == alone


def test_a_script_needs_no_main_guard(dataset, alone, tmp_path):
    script = "import multiprocessing as m, fancypca_cli; m.set_start_method('spawn', True)\n"
    script += f"print(fancypca_cli.fit('{dataset}', workers=2).to_json(), end='')"
    build(tmp_path, {"script.py": script})
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True) == alone[0]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_container_quota(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8), raising=False)
    assert usable_cpus(build(tmp_path, files)) == expected


def test_shards_side_by_side(dataset, alone, out, tmp_path):
    shards = [start(*augmenting(dataset, out, "-n", 3, "--shard", f"{n}/3")) for n in (1, 2, 3)]
    assert [shard.communicate() and shard.returncode for shard in shards] == [0] * 3
    assert not (out / MANIFEST).exists()
    summary = json.loads(run_augment(dataset, out, "-n", 3, "--json").stdout)
    assert (summary["copies"], summary["carried"]) == (0, 2)
    for n in 1, 2, 3:
        run("fit", dataset, "--shard", f"{n}/3", "-o", tmp_path / f"{n}.json")
    assert (
        run("merge", "3.json", "1.json", "2.json", "-o", "-", cwd=tmp_path).stdout,
        tree(out),
    ) == alone


def test_shards_from_separate_machines_with_one_missing(dataset, alone, out, tmp_path):
    for n in 1, 3:
        run_augment(dataset, tmp_path / str(n), "-n", 3, "--shard", f"{n}/3")
        shutil.copytree(tmp_path / str(n), out, dirs_exist_ok=True)
    run_augment(dataset, out, "-n", 3)
    assert tree(out) == alone[1]


def test_shards_add_to_a_finished_folder(dataset, alone, out):
    run_augment(dataset, out)
    for shard in ["--shard", "1/2"], ["--shard", "2/2"], ["--shard", "2/2"], []:
        run_augment(dataset, out, "-n", 3, *shard)
    assert tree(out) == alone[1]


def test_shards_must_agree_and_have_ended(dataset, alone, out):
    run_augment(dataset, out, "-n", 3, "--shard", "1/2")
    assert "same N" in run_augment(dataset, out, "--shard", "1/3", code=2).stderr
    journal = out / "fancypca-unfinished.1-of-2.jsonl"
    journal.write_bytes(journal.read_bytes()[:-30])
    assert "shard 1/2 has not ended" in run_augment(dataset, out, "-n", 3, code=2).stderr
    run_augment(dataset, out, "-n", 3, "--shard", "1/2")
    run_augment(dataset, out, "-n", 3, "--shard", "2/2", "--seed", 5)
    assert "2-of-2.jsonl has --seed 5, not 0" in run_augment(dataset, out, "-n", 3, code=2).stderr
    run_augment(dataset, out, "-n", 3, "--overwrite")
    assert tree(out) == alone[1]


def test_an_empty_share_succeeds(source, out, tmp_path):
    build(source, "a.jpg")
    for n in 1, 2:
        run("fit", source, "--shard", f"{n}/2", "-o", tmp_path / f"{n}.json")
        run_augment(source, out, "--shard", f"{n}/2")
    assert run("merge", "1.json", "2.json", "-o", "-", cwd=tmp_path).stdout == fit(source).to_json()


def test_merge_of_folders(photos, tmp_path):
    for name in "cat", "dog":
        fit(photos / name).save(tmp_path / name)
    run("merge", "cat", "dog", cwd=tmp_path)
    assert (tmp_path / "stats.json").read_text() == fit(photos).to_json()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("merge 1 2", "missing shard 3/3"),
        ("merge 1 2 3 2", "shard 2/3 is given twice"),
        ("merge 1 2 foreign", "missing shard 3/3"),
        ("merge 1 2 3 whole", "already the merge"),
        ("merge whole whole", "given twice"),
        ("merge whole small", "size 256 and small has size 8"),
        ("show 1", "fancypca merge"),
    ],
)
def test_merge_refuses(photos, tmp_path, command, message):
    fits = {str(n): {"shard": (n, 3)} for n in (1, 2, 3)}
    fits |= {"whole": {}, "small": {"size": 8}, "foreign": {"shard": (3, 3), "exclude": "dog"}}
    for name, options in fits.items():
        fit(photos, **options).save(tmp_path / name)
    assert message in run(*command.split(), cwd=tmp_path, code=2).stderr


@pytest.mark.slow
def test_dask_even_when_a_worker_is_killed(dataset, alone, out, tmp_path):
    with dask_cluster(tmp_path, 2) as (address, cluster):
        run_augment(dataset, out, "-n", 3, "--scheduler", address)
        assert (run("fit", dataset, "-o", "-", "--scheduler", address).stdout, tree(out)) == alone

        run_augment(dataset, tmp_path / "calm", "-n", 40)
        with start(
            *augmenting(dataset, tmp_path / "rough", "-n", 40, "--scheduler", address)
        ) as job:
            wait_until(lambda: logged(tmp_path / "rough") > 50_000)
            cluster.workers[0].send_signal(signal.SIGKILL)
            assert job.poll() is None
            assert job.wait() == 0
    assert tree(tmp_path / "rough") == tree(tmp_path / "calm")


@pytest.mark.slow
def test_an_unreachable_scheduler(dataset, out):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        [line] = run_augment(dataset, out, "--scheduler", address, code=2).stderr.splitlines()
    assert f"{address}: cannot connect" in line
    assert not out.exists()


@pytest.mark.slow
def test_workers_of_another_version(dataset, out, tmp_path):
    old = build(tmp_path / "old", {"fancypca_cli/__init__.py": "__version__ = '0.0.1'"})
    with dask_cluster(tmp_path, 1, cwd=old) as (address, _):
        assert (
            "has fancypca 0.0.1" in run_augment(dataset, out, "--scheduler", address, code=2).stderr
        )


@pytest.mark.skipif(not os.path.exists("/proc/self/cwd"), reason="needs /proc")
@pytest.mark.slow
def test_workers_that_cannot_see_source(photos, out, tmp_path):
    """That path means each process's own working directory."""
    with dask_cluster(tmp_path, 1) as (address, _):
        done = run_augment(
            "/proc/self/cwd/source", out, "--scheduler", address, cwd=tmp_path, code=2
        )
    assert "cannot see /proc/self/cwd/source" in done.stderr


@pytest.mark.slow
def test_dask_workers_stop_with_their_client(source, out, tmp_path):
    save(source / "a.png", photo(size=(300, 300)))
    with dask_cluster(tmp_path, 1) as (address, _):
        with start(*augmenting(source, out, "-n", 3000, "--scheduler", address)) as job:
            wait_until((out / "a_pca1.png").exists)
            job.kill()
        run("fit", source, "-o", "-", "--scheduler", address)  # waits for the one worker
    assert len(os.listdir(out)) < 3000


@pytest.mark.slow
def test_a_cluster_that_loses_all_its_workers(source, out, tmp_path):
    save(source / "a.png", photo(size=(300, 300)))
    with (
        dask_cluster(tmp_path, 1) as (address, cluster),
        start(*augmenting(source, out, "-n", 3000, "--scheduler", address)) as job,
    ):
        wait_until((out / "a_pca1.png").exists)
        cluster.workers[0].kill()
        assert (job.wait(), job.stderr.read().count("\n")) == (2, 1)


@pytest.mark.slow
def test_a_scheduler_that_dies(dataset, out, tmp_path):
    with (
        dask_cluster(tmp_path, 1) as (address, cluster),
        start(*augmenting(dataset, out, "-n", 300, "--scheduler", address)) as job,
    ):
        wait_until((out / "images").exists)
        cluster.scheduler.kill()
        assert job.wait() == 2
        assert job.stderr.read() == "error: lost the Dask scheduler; run again to go on\n"


@pytest.mark.slow
def test_workers_that_join_later_get_work(tmp_path):
    with dask_cluster(tmp_path, 1) as (address, cluster), closing(Cluster(address, [])) as executor:
        before = executor.capacity
        cluster.add_worker()

        def has_grown():
            executor.submit(Batch(abs, [-1]))
            assert executor.collect(print)[1].results == [1]
            return executor.capacity == 2 * before

        wait_until(has_grown)


@pytest.mark.slow
def test_paused_workers_are_waited_for(tmp_path, monkeypatch):
    from distributed import Client, Status

    def set_status(dask_worker, status):
        dask_worker.memory_manager.memory_pause_fraction = False  # or it would resume by itself
        dask_worker.status = status

    def statuses():
        return [worker["status"] for worker in client.scheduler_info()["workers"].values()]

    monkeypatch.setattr("fancypca_cli.workers.cluster._FIRST_WORKER_SECONDS", 0.5)
    with dask_cluster(tmp_path, 1) as (address, _), Client(address) as client:
        client.run(set_status, status=Status.paused)
        wait_until(lambda: statuses() == ["paused"])
        with closing(Cluster(address, [])) as executor:
            executor.submit(Batch(abs, [-1]))
            threading.Timer(2, client.run, [set_status], {"status": Status.running}).start()
            assert executor.collect(print)[1].results == [1]


@pytest.mark.slow
def test_a_scheduler_that_goes_silent(tmp_path, monkeypatch):
    with dask_cluster(tmp_path, 1) as (address, cluster), closing(Cluster(address, [])) as executor:
        monkeypatch.setattr("fancypca_cli.workers.cluster._SILENT_SECONDS", 1)
        cluster.scheduler.send_signal(signal.SIGSTOP)
        executor.submit(Batch(abs, [-1]))
        with pytest.raises(FancyPCAError, match="lost the Dask scheduler"):
            executor.collect(print)


def test_one_worker_against_four(photos, tmp_path):
    for workers in "14":
        run_augment(photos, tmp_path / workers, "-n", 3, "-j", workers)
        run("fit", photos, "-o", tmp_path / workers / "stats.json", "-j", workers)
    assert tree(tmp_path / "1") == tree(tmp_path / "4")
