"""`tune`: its sample and its rule as pure functions, and then whole runs with a short schedule."""

import dataclasses
import json
import os
import shlex
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from helpers import build, photo, run, run_augment, samples, save, skip_without, tar_of, yolo_set
from PIL import Image

from fancypca_cli import FancyPCAError, FilesFailed, Stats, fit, tune
from fancypca_cli.jobs.tune import verdict
from fancypca_cli.jobs.tune.examples import Example, choose, choose_from_stream
from fancypca_cli.jobs.tune.gather import gather
from fancypca_cli.options import TuneOptions


def examples(sizes):
    for label, size in sizes.items():
        for number in range(size):
            yield Example(f"{label}/{number}", str(label), number % 5 == 0, None)


def training_counts(chosen):
    return Counter(each.label for each in chosen if not each.is_held_out)


def test_classes_share_the_budget_as_equally_as_they_can():
    chosen = choose(examples({"a": 5000, "b": 900, "c": 50}), seed=0)
    assert training_counts(chosen) == {"a": 280, "b": 280, "c": 40}


@pytest.mark.parametrize(("size", "classes"), [(100, 20), (10, 75)])
def test_of_a_thousand_classes_a_few_are_taken_by_the_seed(size, classes):
    every = list(examples(dict.fromkeys(range(1000), size)))
    first, again, other = (training_counts(choose(every, seed)) for seed in (0, 0, 1))
    assert (len(first), first.total()) == (classes, 600)
    assert first == again != other


def test_a_stream_gives_the_same_sample_and_shrinks_few():
    every, shrunk = list(examples({"a": 40_000, "b": 30_000, "c": 20})), []
    assert choose_from_stream(every, 0, lambda e: shrunk.append(e) or e) == choose(every, 0)
    assert len(shrunk) < 15_000


def test_accuracy_is_balanced_and_its_error_is_the_binomial_one():
    classes = np.repeat([0, 1], [90, 10])
    assert verdict.score(np.array([classes == 0] * 2, float), classes).value == pytest.approx(50)
    right = np.array([np.arange(100) % 5 > 0] * 2, float)
    assert verdict.score(right, np.arange(100) // 50) == pytest.approx((80, 4))
    assert verdict.effective_photos(classes) == pytest.approx(36)


@pytest.mark.parametrize(
    ("accuracies", "guessing", "place"),
    [
        ([90, 90, 90, 89, 88], 10, 4),
        ([90, 90, 91, 89, 87], 10, 3),
        ([90, 90, 90, 86, 85], 10, 2),
        ([90, 90, 90, 80, 70], 10, 1),
        ([90, 86, 85, 80, 70], 10, 1),
        ([50, 50, 70, 60, 62], 10, 2),
        ([20, 20, 20, 19.5, 18], 5, 3),
    ],
)
def test_the_rule(accuracies, guessing, place):
    methods = [None, "pca", "pca", "pca-broad", "pca-broad"]
    assert verdict.place_to_recommend(methods, accuracies, guessing) == place


def picture(label, number, kind):
    """Either the direction of the stripes is the class, or a faint tint is, or nothing is."""
    rng = np.random.default_rng([label, number])
    stripes = 50 * np.sin(np.arange(16) * rng.uniform(1, 1.5) + rng.uniform(0, 6))
    pixels = 128 + stripes[:, None, None] + rng.normal(0, 3, (16, 16, 3))
    if (kind == "shape" and label) or (kind != "shape" and rng.random() < 0.5):
        pixels = pixels.swapaxes(0, 1)
    if kind == "tint":
        pixels = pixels + np.array([4, -4, 0]) * (2 * label - 1)
    return pixels.astype(np.uint8)


def classes_in(folder, kind="shape", numbers=range(40)):
    for label, name in enumerate(["across", "down"]):
        for number in numbers:
            save(folder / name / f"{name}{number}.png", picture(label, number, kind))
    return folder


def split_set(source, kind="shape"):
    classes_in(source / "train", kind)
    classes_in(source / "val", kind, range(100, 140))
    return source


def taken(source, **options):
    found = gather(source, TuneOptions(**options))
    assert found.failures == []
    return [{e.name for e in found.examples if e.is_held_out == held} for held in (False, True)]


def test_a_test_split_is_never_opened(source):
    classes_in(split_set(source) / "test")
    script = (
        "import sys; from fancypca_cli.jobs.tune.gather import gather\n"
        "from fancypca_cli.options import TuneOptions\n"
        "sys.addaudithook(lambda event, about: event == 'open' and print(about[0]))\n"
        "gather(sys.argv[1], TuneOptions(workers=1))"
    )
    opened = subprocess.check_output([sys.executable, "-c", script, source], text=True).split()
    folders = {path.split("/")[-3] for path in opened if path.endswith(".png")}
    assert folders == {"train", "val"}


def test_without_validation_photos_a_fifth_goes_as_val_fraction_takes_it(source, out):
    classes_in(source / "train")
    classes_in(source / "test")
    run_augment(source, out, "--exclude", "test", "--val-fraction", 0.2)
    expected = {p.relative_to(out / "val").as_posix() for p in (out / "val").rglob("*.png")}
    training, held_out = taken(source)
    assert (held_out, len(training | held_out)) == (expected, 80)


def test_photos_from_elsewhere_are_never_trained_on(source):
    classes_in(source / "lab")
    classes_in(source / "field", numbers=range(100, 130))
    training, held_out = taken(source, validate_on=source / "field")
    assert (len(training), len(held_out)) == (80, 60)
    assert all(name.startswith("lab/") for name in training)


@pytest.mark.parametrize("kind", ["flat", "yolo", "shards"])
def test_a_set_without_classes_is_told_what_to_do(source, kind):
    if kind == "yolo":
        yolo_set(source, picture(0, 0, "shape"))
    elif kind == "shards":
        build(source, {"a.tar": tar_of(samples(range(3)))})
    else:
        build(source, "a.jpg", "b.jpg")
    with pytest.raises(FancyPCAError, match=r"\(image, label\) pairs.*preview"):
        taken(source)


def test_validation_photos_of_other_classes_are_refused(source):
    build(classes_in(source / "train"), "../val/lindau/a.png")
    with pytest.raises(FancyPCAError, match=r"val/lindau/a\.png.*no training class"):
        taken(source)


def test_a_held_out_photo_has_the_class_of_its_outer_folder(source):
    for label, patient, number in np.ndindex(2, 2, 20):
        path = source / f"{label}/{patient}/{label}{patient}x{number}.png"
        save(path, picture(label, 20 * patient + number, "shape"))
    assert all(each.label == each.name[0] for each in gather(source, TuneOptions()).examples)


def test_sites_that_each_have_splits_are_no_classes(source):
    split_set(source / "north")
    classes_in(source / "south" / "train", numbers=range(200, 210))
    assert gather(source, TuneOptions()).labels == {"across", "down"}


def test_what_cannot_be_judged_is_left_out_with_a_warning(source):
    save(split_set(source) / "train/rare/r.png", picture(0, 900, "shape"))
    save(source / "val/across/again.png", picture(0, 0, "shape"))
    found = gather(source, TuneOptions())
    assert len(found.examples) == 160
    assert ["equal training" in found.warnings[0], "rare" in found.warnings[1]] == [True, True]


def test_without_torch(photos):
    script = "import sys; sys.modules['torch'] = None; import fancypca_cli.cli.main as m; m.main()"
    for arguments, code in (["tune"], 2), (["preview", "-s", "imagenet"], 0), (["fit"], 0):
        command = [sys.executable, "-c", script, *arguments, photos]
        done = subprocess.run(command, capture_output=True, text=True, cwd=photos.parent)
        assert (done.returncode, 'pip install ".[tune]"' in done.stderr) == (code, code == 2)


@pytest.mark.slow
class TestTraining:
    @pytest.fixture(autouse=True)
    def short(self, monkeypatch):
        skip_without("torch")
        from fancypca_cli.jobs.tune.network import Schedule

        monkeypatch.setattr("fancypca_cli.jobs.tune.run.SCHEDULE", Schedule(30, 1e-2))
        monkeypatch.setattr("fancypca_cli.jobs.tune.run.SIDE", 16)

    def test_where_shape_is_the_label_the_last_line_is_the_strongest_setting(self, source, out):
        lines = run("tune", split_set(source), "-j", 1).stdout.splitlines()
        assert lines[-1] == "--method pca-broad --alpha-scale 0.6 -n 5 --keep-originals"
        assert "not measured" in lines[-3]
        assert "Wrote 400 copies" in run_augment(source, out, *shlex.split(lines[-1])).stderr

    def test_where_colour_is_the_label_it_stays_mild(self, source):
        summary = tune(split_set(source, "tint"), workers=1)
        assert summary.method == "pca"
        assert summary.candidates[-1].cost > 10

    def test_a_seed_repeats_for_any_workers_and_interface(self, source):
        import torch

        state, threads = torch.get_rng_state(), torch.get_num_threads()
        summary = tune(split_set(source, "tint"), workers=1, seed=3)
        assert torch.equal(state, torch.get_rng_state())
        assert threads == torch.get_num_threads()
        printed = json.loads(run("tune", source, "--json", "-j", 2, "--seed", 3).stdout)
        assert printed == dataclasses.asdict(summary)
        eigenvalues = fit(source).eigenvalues
        expected = 255 * 0.6 * np.sqrt(np.mean(eigenvalues + 0.01))
        assert summary.candidates[-1].typical_shift == pytest.approx(expected, rel=0.02)

    def test_nothing_is_recommended_when_nothing_is_learnt(self, source):
        printed = json.loads(run("tune", split_set(source, "noise"), "--json", "-j", 1).stdout)
        assert (printed["method"], "did not learn" in printed["reason"]) == (None, True)

    def test_nor_from_a_few_held_out_photos(self, source):
        assert "too few to tell" in run("tune", classes_in(source)).stdout.splitlines()[-1]

    def test_pairs_of_any_kind_with_a_bad_one(self):
        import torch

        def pairs():
            buffer = np.empty((16, 16, 3), np.uint8)
            for number in range(400):
                buffer[:] = picture(number % 2, number, "shape")
                yield (Image.fromarray(buffer) if number % 3 else buffer), torch.tensor(number % 2)
            yield b"broken", 0
            yield os.devnull, np.int64(1)

        with pytest.raises(FilesFailed) as raised:
            tune(pairs(), stats=Stats.imagenet(), workers=1)
        summary = raised.value.result
        assert [failure.path for failure in summary.failures] == ["image 400", "image 401"]
        assert (summary.classes, summary.method) == (["0", "1"], "pca-broad")


def test_a_12_bit_set_gives_the_tiles_of_the_8_bit_one(source):
    for number in range(40):
        pixels, name = photo(number, channels=1), f"{'ab'[number % 2]}/{number}.png"
        save(source / "plain" / name, pixels)
        save(source / "deep" / name, np.rint(pixels * (4095 / 255)).astype(np.uint16))
    plain, deep = (gather(source / name, TuneOptions()).examples for name in ("plain", "deep"))
    assert plain
    assert np.array_equal([e.image.pixels for e in plain], [e.image.pixels for e in deep])
