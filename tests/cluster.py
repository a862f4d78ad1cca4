"""A real Dask scheduler and workers, as processes on loopback."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager


@contextmanager
def dask_cluster(folder, workers, **worker_options):
    """Yield the address, and the workers' processes. `worker_options` are for `Popen`."""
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

    details, processes = folder / "scheduler.json", []
    try:
        start("scheduler", "--port", "0")
        deadline = time.monotonic() + 60
        while not (details.exists() and details.read_text().endswith("}")):
            assert time.monotonic() < deadline, "the scheduler did not start"
            time.sleep(0.05)
        for _ in range(workers):
            start("worker", "--nthreads", "1", "--no-nanny", **worker_options)
        address = json.loads(details.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(workers, timeout=60)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()
