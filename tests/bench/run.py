"""The benchmark. See docs/performance.md for the method and the current figures."""

import argparse
import compileall
import itertools
import math
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import scale
from timing import HERE, bytes_in, fancypca, peer, python, race, repeat_set, report, run

STRONGEST = {"method": "pca-broad", "alpha_scale": 0.6}
SETTINGS = [
    {"method": "channel"},
    {"quality": 85},
    {"format": "png"},
    {"stats": "per-image"},
]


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

    def peer(self, name, copies=0, *more):
        return peer(name, self.source, self.out, copies, self.workers, *more)

    def converted(self, images, kind):
        folder = self.scratch / f"{images.name} as {kind}"
        if not folder.exists():
            command = [sys.executable, HERE / "inputs.py", "converted", folder, images, kind]
            subprocess.run(command, check=True)
        return folder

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

    def contenders(self, copies, plain=True, **settings):
        """The same job through the command, through Python, and by the peers."""
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        keywords = {"stats": "imagenet", "copies": copies, "workers": self.workers} | settings
        call = f"augment('{self.source}', '{self.out}', plain={plain}, **{keywords})"
        encoding = settings.get("format", ""), settings.get("quality", "")
        return {
            "fancypca": self.command(copies, *["--plain"] * plain, *flags),
            "from Python": python(call),
            "OpenCV loop": self.peer("opencv_augment", copies, *encoding),
            "write floor": self.peer("write_floor", copies),
        }

    def augment(self, images):
        for copies in self.options.copies:
            commands = self.contenders(copies)
            commands["rerun"] = commands["fancypca"]
            if copies == 5:
                commands["Albumentations"] = self.peer("albumentations_augment", copies)
            self.compare(f"augment -n {copies}", images, commands, "OpenCV loop")

    def settings(self, images):
        for settings in SETTINGS:
            commands = self.contenders(5, **settings)
            self.compare(f"augment -n 5 {settings}", images, commands, "OpenCV loop")

    def strong(self, images):
        for folder in images, self.converted(images, "quality 75"):
            for settings in {"alpha_scale": 1}, STRONGEST:
                commands = self.contenders(5, **settings)
                self.compare(f"augment -n 5 {settings}", folder, commands, "OpenCV loop")

    def augment_as(self, images, kind, copies=5):
        folder = self.converted(images, kind)
        self.compare(f"augment -n {copies}", folder, self.contenders(copies), "OpenCV loop")

    def formats(self, images):
        self.augment_as(images, "quality 75", copies=1)
        for kind in "quality 75", "lossy WebP", "lossless WebP", "LZW TIFF":
            self.augment_as(images, kind)

    def tiny(self, images):
        for kind in "32x32 JPEG", "32x32 PNG":
            self.augment_as(images, kind)
        self.fit(self.converted(images, "32x32 PNG"))

    def large(self, images):
        """OpenCV reads no HEIC, so that has no peer."""
        self.augment_as(images, "restart markers")
        files = repeat_set(self.converted(images, "HEIC"), self.source, 1)
        contenders = self.contenders(1)
        for name in "fancypca", "from Python":
            result = run(contenders[name], self.out)
            growth = result.written / bytes_in(self.source)
            print(f"HEIC, {name}: {result.cpu / files:.1f} CPU s a copy, {growth:.2f} of its size")

    def to_jpeg(self, images):
        commands = self.contenders(5, format="jpeg")
        self.compare("augment -n 5 --format jpeg", images, commands, "OpenCV loop")

    def shards(self, images):
        """A folder of tars is taken as it is, without its test shards. Photos are packed."""
        if tars := sorted(images.glob("train*.tar")):
            (folder := self.scratch / images.name).mkdir()
            for tar in tars:
                shutil.copyfile(tar, folder / tar.name)
            self.race_on_shards(folder, "tar")
        else:
            for suffix in "tar", "parquet":
                self.race_on_shards(self.packed(images, suffix, times=1), suffix)

    def packed(self, images, suffix, times, count=4):
        folder = self.scratch / f"{images.name} x{times} in {suffix}"
        arguments = "shards", folder, images, suffix, times, count
        subprocess.run([sys.executable, HERE / "inputs.py", *map(str, arguments)], check=True)
        return folder

    def race_on_shards(self, folder, suffix):
        for settings in {}, STRONGEST, {"format": "png"}:
            commands = self.contenders(5, plain=False, **settings)
            commands["OpenCV loop"] = self.peer(f"opencv_{suffix}", 5, settings.get("format", ""))
            commands["rerun"] = commands["fancypca"]
            self.compare(f"augment -n 5 {settings}", folder, commands, "OpenCV loop")
        commands = {
            "fancypca": fancypca("fit", self.source, "-o", "-", "-j", self.workers),
            "from Python": python(f"fit('{self.source}', workers={self.workers})"),
            "OpenCV loop": self.peer("opencv_fit_shard"),
        }
        self.compare("fit", folder, commands, "OpenCV loop")

    def shard_memory(self, images):
        for suffix, size in itertools.product(["tar", "parquet"], [1e8, 1e9]):
            folder = self.packed(images, suffix, round(size / bytes_in(images)), count=1)
            options = "-o", self.out, "-s", "imagenet", "-n", 5
            result = run(fancypca("augment", folder, *options), self.out)
            title = f"one {suffix} of {bytes_in(folder) / 1e6:,.0f} MB"
            print(f"{title}: {result.seconds:.1f} s, {result.megabytes:.0f} MB")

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
    "settings": Bench.settings,
    "strong": Bench.strong,
    "formats": Bench.formats,
    "to-jpeg": Bench.to_jpeg,
    "tiny": Bench.tiny,
    "large": Bench.large,
    "shards": Bench.shards,
    "shard-memory": Bench.shard_memory,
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
