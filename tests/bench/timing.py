"""Time whole processes against each other. It imports little, as children inherit its memory."""

import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
FOLLOWERS = "rerun", "check", "check, Python", "cksum"


class Result(NamedTuple):
    seconds: float
    megabytes: float  # peak of the largest process
    written: int
    cpu: float  # seconds, in all its processes


def fancypca(*arguments):
    return [sys.executable, "-m", "fancypca_cli", *map(str, arguments), "-q"]


def python(call):
    return [sys.executable, "-c", f"import fancypca_cli; fancypca_cli.{call}"]


def peer(name, *arguments):
    return [sys.executable, *map(str, [HERE / "peers.py", name, *arguments])]


def remove(folder):
    """`rmtree` and `walk` hold a folder's million names, and later children would inherit that."""
    subprocess.run(["rm", "-rf", folder], check=True)


def bytes_in(folder):
    with os.scandir(folder) as entries:
        kept = (entry for entry in entries if not entry.name.endswith(".jsonl"))
        return sum(bytes_in(entry) if entry.is_dir() else entry.stat().st_size for entry in kept)


def run(command, out, keep_out=False):
    if not keep_out:
        remove(out)
    os.sync()  # nobody pays for the writes of the one before
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"exit {process.returncode} from {command}")
    written = bytes_in(out) if out.exists() else 0
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 976.6)
    return Result(seconds, megabytes, written, usage.ru_utime + usage.ru_stime)


def race(commands, out, repeats):
    """Run all, `repeats` times over, and return medians. Some follow the first, in its OUT.

    The order is shuffled, since what ran before decides how warm the machine's free memory is.
    """
    results, rng = {name: [] for name in commands}, random.Random(0)
    order = [name for name in commands if name not in FOLLOWERS]
    first = order[0]
    for _ in range(repeats):
        for name in rng.sample(order, len(order)):
            results[name].append(run(commands[name], out))
            for follower in FOLLOWERS if name == first else ():
                if follower in commands:
                    results[follower].append(run(commands[follower], out, keep_out=True))
    remove(out)
    return {
        name: Result(*map(statistics.median, zip(*runs, strict=True)))
        for name, runs in results.items()
    }


def report(title, results, baseline):
    print(f"\n{title}\n{'':<18}{'seconds':>9}{'speed':>9}{'peak MB':>9}{'written MB':>12}")
    for name, (seconds, megabytes, written, _) in results.items():
        ratio = results[baseline].seconds / seconds
        print(f"{name:<18}{seconds:9.2f}{ratio:8.2f}x{megabytes:9.0f}{written / 1e6:12.1f}")
    sys.stdout.flush()


def repeat_set(images, folder, times):
    """Fill `folder` with `times` copies of a set, as hard links to the first. Count its files."""
    remove(folder)
    shutil.copytree(images, folder / "0", copy_function=shutil.copyfile)
    for inside, _, _ in os.walk(folder):
        os.chmod(inside, 0o755)
    for number in range(1, times):
        shutil.copytree(folder / "0", folder / str(number), copy_function=os.link)
    return sum(len(files) for _, _, files in os.walk(folder))
