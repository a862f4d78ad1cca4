"""A real Dask scheduler and workers, as processes on loopback."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace


@contextmanager
def dask_cluster(folder, workers, **worker_options):
    """Yield the address, and the processes. `worker_options` are for `Popen`."""
    import distributed

    def start(*arguments, **options):
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", str(details)]
        processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL, **options))

    def add_worker():
        start("worker", "--nthreads", "1", "--no-nanny", **worker_options)

    details, processes = folder / "scheduler.json", []
    try:
        start("scheduler", "--port", "0")
        deadline = time.monotonic() + 60
        while not (details.exists() and details.read_text().endswith("}")):
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.05)
        for _ in range(workers):
            add_worker()
        address = json.loads(details.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(workers, timeout=60)
        yield (
            address,
            SimpleNamespace(scheduler=processes[0], workers=processes[1:], add_worker=add_worker),
        )
    finally:
        for process in processes:
            process.kill()
            process.wait()
