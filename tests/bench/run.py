"""The benchmark. See docs/performance.md for the method and the current figures."""

import argparse
import compileall
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import scale
from timing import HERE, fancypca, peer, python, race, repeat_set, report, run


class Bench:
    def __init__(self, options, scratch):
        self.options, self.scratch, self.workers = options, scratch, options.workers
        self.source, self.out = scratch / "source", scratch / "out"

    def compare(self, title, images, commands, baseline):
        """Repeat the set until the baseline takes long enough to hide everyone's start-up."""
        times, wanted = 1, self.options.seconds
        files = repeat_set(images, self.source, times)
        while (seconds := run(commands[baseline], self.out).seconds) < 0.8 * wanted:
            times = math.ceil(times * wanted / seconds)
            files = repeat_set(images, self.source, times)
        if self.options.skip_slow:
            commands = {
                n: c for n, c in commands.items() if n not in ("Albumentations", "reference")
            }
        results = race(commands, self.out, self.options.repeats)
        report(f"{images.name}: {title}, {files:,} files", results, baseline)

    def peer(self, name, copies=0):
        return peer(name, self.source, self.out, copies, self.workers)

    def command(self, copies, *more):
        options = ["-o", self.out, "-s", "imagenet", "-n", copies, "-j", self.workers]
        return fancypca("augment", self.source, *options, *more)

    def fit(self, images):
        commands = {
            "fancypca": fancypca("fit", self.source, "-o", "-", "-j", self.workers, "--plain"),
            "from Python": python(f"fit('{self.source}', workers={self.workers}, plain=True)"),
            "OpenCV loop": self.peer("opencv_fit"),
            "decode floor": self.peer("decode_floor"),
            "reference": self.peer("reference_fit"),
        }
        self.compare("fit", images, commands, "OpenCV loop")

    def augment(self, images):
        for copies in self.options.copies:
            options = f"stats='imagenet', copies={copies}, workers={self.workers}, plain=True"
            commands = {
                "fancypca": self.command(copies, "--plain"),
                "rerun": self.command(copies, "--plain"),
                "from Python": python(f"augment('{self.source}', '{self.out}', {options})"),
                "OpenCV loop": self.peer("opencv_augment", copies),
                "write floor": self.peer("write_floor", copies),
            }
            if copies == 5:
                commands["Albumentations"] = self.peer("albumentations_augment", copies)
            self.compare(f"augment -n {copies}", images, commands, "OpenCV loop")

    def formats(self, images):
        commands = {"fancypca": self.command(5), "OpenCV loop": self.peer("opencv_augment", 5)}
        converted = self.scratch / "converted"
        subprocess.run(
            [sys.executable, HERE / "inputs.py", "formats", images, converted], check=True
        )
        for folder in sorted(converted.iterdir()):
            self.compare("augment -n 5", folder, commands, "OpenCV loop")

    def labels(self, images):
        commands = {"labels": self.command(5), "--plain": self.command(5, "--plain")}
        self.compare("augment -n 5", images, commands, "--plain")

    def accuracy(self, images):
        subprocess.run([sys.executable, HERE / "accuracy.py", images, self.out], check=True)

    def dask(self, images):
        sys.path.append(str(HERE.parent))
        from cluster import dask_cluster

        with dask_cluster(self.scratch, self.workers) as (address, _):
            commands = {"pool": self.command(5), "Dask": self.command(5, "--scheduler", address)}
            self.compare("augment -n 5", images, commands, "pool")

    def speed_up(self, images):
        fit = ["fit", self.source, "-o", "-", "-j"]
        for title, one, two in [
            ("augment -n 5", self.command(5, "-j", 1), self.command(5, "-j", 2)),
            ("fit", fancypca(*fit, 1), fancypca(*fit, 2)),
        ]:
            self.compare(title, images, {"1 worker": one, "2 workers": two}, "1 worker")


ON_IMAGES = {
    "fit": Bench.fit,
    "augment": Bench.augment,
    "formats": Bench.formats,
    "labels": Bench.labels,
    "workers": Bench.speed_up,
    "accuracy": Bench.accuracy,
    "dask": Bench.dask,
}
GENERATED = {
    "transform": lambda bench: subprocess.run([sys.executable, HERE / "transform.py"], check=True),
    "scale": scale.many_files,
    "coco": scale.large_index,
    "layouts": scale.layouts,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("images", nargs="*", type=Path, help="folders of images")
    add("--jobs", nargs="+", choices=ON_IMAGES | GENERATED, default=["fit", "augment", "transform"])
    add("--copies", nargs="+", type=int, default=[1, 5, 10])
    add("--workers", type=int, default=os.cpu_count())
    add("--repeats", type=int, default=3)
    add("--seconds", type=float, default=5, help="for the baseline; 0 takes each set as it is")
    add("--skip-slow", action="store_true", help="no Albumentations, and no reference recipe")
    add("--scratch", help="a folder on the disk to be measured")
    options = parser.parse_args()
    if not options.images and ON_IMAGES.keys() & options.jobs:
        parser.error("name a folder of images: make bench IMAGES=folder")

    compileall.compile_dir(HERE.parents[1] / "fancypca_cli", quiet=1)  # as an install does
    for job in options.jobs:
        for images in options.images if job in ON_IMAGES else [None]:
            with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
                bench = Bench(options, Path(scratch))
                ON_IMAGES[job](bench, images.resolve()) if images else GENERATED[job](bench)


if __name__ == "__main__":
    main()
