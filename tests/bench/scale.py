"""Does time grow in step with the input, and memory not with the copies?"""

import os
import pty
import subprocess
import sys
import termios
import time

from timing import HERE, fancypca, python, race, remove

CKSUM = "find {} -type f -print0 | xargs -0 -P {} cksum"


def generate(bench, kind, *arguments):
    remove(bench.source)
    command = [sys.executable, HERE / "inputs.py", kind, bench.source, *map(str, arguments)]
    subprocess.run(command, check=True)


def measure(bench, title, count, commands):
    for name, result in race(commands, bench.out, bench.options.repeats).items():
        each = 1e6 * result.seconds / count
        print(
            f"{title:<26}{name:<14}{result.seconds:8.2f} s{each:8.0f} us each"
            f"{result.megabytes:7.0f} MB",
            flush=True,
        )


def many_files(bench):
    for classes, layout in (100, "in classes"), (0, "flat"):
        for count in 20_000, 200_000:
            generate(bench, "small_files", count, classes)
            commands = {
                "augment -n 5": bench.command(5),
                "rerun": bench.command(5),
                "check": fancypca("check", bench.out, "-j", bench.workers),
                "check, Python": python(f"check('{bench.out}', workers={bench.workers})"),
                "cksum": ["sh", "-c", CKSUM.format(bench.out, bench.workers)],
                "write floor": bench.peer("write_floor", 5),
                "fit": fancypca("fit", bench.source, "-o", "-", "-j", bench.workers),
                "preview": fancypca(
                    "preview", bench.source, "-s", "imagenet", "-o", bench.out / "p.png"
                ),
            }
            measure(bench, f"{count:,} {layout}", count, commands)
        print(f"first progress bar after {first_output(bench.command(5)[:-1]):.2f} s")


def large_index(bench):
    for count in 10_000, 100_000:
        generate(bench, "coco", count)
        commands = {f"augment -n {copies}": bench.command(copies) for copies in (1, 5)}
        measure(bench, f"COCO, {count:,} images", count, commands)


def layouts(bench):
    """Layouts in which a name or a folder recurs, where a search could take quadratic time."""
    for kind in "list_of_frames coco_of_frames folder_links many_yamls masks_of_frames".split():
        for count in 20_000, 200_000:
            generate(bench, kind, count)
            commands = {"--dry-run": bench.command(1, "--dry-run"), "augment": bench.command(1)}
            measure(bench, f"{count:,} {kind}", count, commands)


def first_output(command):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=theirs) as process:
        os.read(ours, 1)
        seconds = time.perf_counter() - start
        process.terminate()
    return seconds
