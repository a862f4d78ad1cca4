"""Runs over shards that take long enough to be watched, stopped and killed."""

import os
import re
import signal
from contextlib import suppress

import pytest
from cluster import dask_cluster
from helpers import (
    COMMAND,
    augmenting,
    build,
    encoded,
    kill,
    needs_linux,
    on_a_terminal,
    parquet_of,
    photo,
    run_augment,
    start,
    tar_of,
    tree,
    wait_until,
)

pytestmark = pytest.mark.slow

OPTIONS = ["-n", 3, "--alpha-scale", 1]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    data = encoded(photo(0, (160, 120)), "PNG")
    members = {f"{number}.png": data for number in range(500)}
    shards = {"a.tar": tar_of(members), "b.tgz": tar_of(members, "w:gz", compresslevel=1)}
    shards["c.parquet"] = parquet_of({"image": [data] * 500}, use_dictionary=False)
    return build(tmp_path_factory.mktemp("source"), shards)


@pytest.fixture(scope="module")
def calm(source, tmp_path_factory):
    out = tmp_path_factory.mktemp("calm")
    run_augment(source, out, *OPTIONS, "-j", 1)
    return tree(out)


def is_half_way(out):
    """One shard is done, and another has begun."""
    with suppress(FileNotFoundError):
        return any(out.glob("*_pca*")) and any(path.stat().st_size for path in out.glob(".*.draft"))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_killed_run_resumes_to_the_same_bytes(source, out, calm, workers):
    with start(*augmenting(source, out, *OPTIONS, "-j", workers)) as process:
        wait_until(lambda: is_half_way(out))
        kill(process)
    assert all(path.read_bytes() == calm[path.name] for path in out.glob("*_pca*"))
    run_augment(source, out, *OPTIONS, "-j", 2)
    assert tree(out) == calm


@needs_linux
@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_within_a_shard_and_leaves_no_part_of_it(source, out, workers):
    with start(*augmenting(source, out, *OPTIONS, "-j", workers)) as process:
        wait_until(lambda: any(out.glob(".*.draft")))
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130
    assert os.listdir(out) == ["fancypca-unfinished.jsonl"]


def bar_moves_within_a_shard(source, out, *more):
    """With 12 copies a shard lasts for many of the bar's steps. Whole shards give only thirds."""
    shown = on_a_terminal([*COMMAND, *augmenting(source, out, "-n", 12, "--alpha-scale", 1, *more)])
    return set(re.findall(r"augmenting: +(\d+)%", shown)) - {"0", "33", "67", "100"}


@needs_linux
@pytest.mark.parametrize("workers", [1, 2])
def test_the_bar_moves_within_a_shard(source, out, workers):
    assert bar_moves_within_a_shard(source, out, "-j", workers)


@needs_linux
def test_dask_gives_the_same_bytes_and_moves_the_bar(source, out, calm, tmp_path):
    with dask_cluster(tmp_path, 1) as (address, _):
        assert bar_moves_within_a_shard(source, out, "--scheduler", address)
    run_augment(source, out, *OPTIONS, "--overwrite")
    assert tree(out) == calm
