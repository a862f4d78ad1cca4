"""The output, as the loaders that people train with see it."""

import json
import os
import re
import tarfile
from collections import Counter
from itertools import cycle

import pytest
from helpers import (
    CORPUS,
    build,
    encoded,
    go,
    names,
    needs_corpus,
    parquet_of,
    photo,
    regions,
    run,
    run_augment,
    samples,
    tar_of,
    tree,
)

pytestmark = pytest.mark.slow

COPIES = 3
DATASETS = CORPUS / "datasets"


def source_of(name):
    return re.sub(r"_pca\d+", "", os.path.basename(name))


def check_same_labels(before, after, held_out=()):
    """Both map an image's name to its labels."""
    assert before
    assert Counter(map(source_of, after)) == {n: 1 if n in held_out else COPIES for n in before}
    for name, labels in after.items():
        assert labels == before[source_of(name)]


def detections(dataset):
    return {
        os.path.basename(path): (found.xyxy.tolist(), [dataset.classes[n] for n in found.class_id])
        for path, image, found in dataset
        if image is not None
    }


def listed(root, path):
    return (root / "ImageSets" / path).read_text().split()


@needs_corpus
def test_coco(out):
    coco = pytest.importorskip("pycocotools.coco")
    run_augment(DATASETS / "coco", out, "-n", COPIES)

    def load(root, kind):
        index, found = coco.COCO(root / "annotations" / f"{kind}_train2017.json"), {}
        for image in index.loadImgs(index.getImgIds()):
            assert (root / "train2017" / image["file_name"]).is_file()
            notes = index.loadAnns(index.getAnnIds(image["id"]))
            masks = [index.annToRLE(note)["counts"] for note in notes if "segmentation" in note]
            found[image["file_name"]] = [note | {"id": 0, "image_id": 0} for note in notes], masks
        return found

    for kind in "instances", "person_keypoints":  # it cannot load this set's own captions
        check_same_labels(load(DATASETS / "coco", kind), load(out, kind))
    held_out = {name: data for name, data in tree(DATASETS / "coco").items() if "val2017" in name}
    assert held_out.items() < tree(out).items()


@needs_corpus
def test_yolo(out):
    load = pytest.importorskip("supervision").DetectionDataset.from_yolo
    run_augment(DATASETS / "yolo", out, "-n", COPIES)
    before, after = (
        detections(load(f"{root}/train/images", f"{root}/train/labels", f"{root}/data.yaml"))
        for root in (DATASETS / "yolo", out)
    )
    check_same_labels(before, after)


@needs_corpus
def test_voc_with_boxes(out):
    load, source = (
        pytest.importorskip("supervision").DetectionDataset.from_pascal_voc,
        DATASETS / "voc-boxes",
    )
    summary = run_augment(source, out, "-n", COPIES).stderr
    assert "Pascal VOC: 205 photos augmented with their labels, 159 held-out photos" in summary
    before, after = (
        detections(load(f"{root}/JPEGImages", f"{root}/Annotations")) for root in (source, out)
    )
    held_out = listed(source, "Main/val.txt") + listed(source, "Main/test.txt")
    check_same_labels(before, after, {f"{stem}.jpg" for stem in held_out})
    assert len(listed(out, "Main/train.txt")) == 205 * COPIES
    same = ["ImageSets/Main/val.txt", "ImageSets/Main/test.txt"]
    same += [
        form.format(stem)
        for stem in held_out
        for form in ("JPEGImages/{}.jpg", "Annotations/{}.xml")
    ]
    assert all((out / name).read_bytes() == (source / name).read_bytes() for name in same)


@needs_corpus
def test_voc_with_masks(out):
    """Read as torchvision's VOCSegmentation does: from a list's stems to the files."""
    source = DATASETS / "voc-masks"
    run_augment(source, out, "-n", COPIES)

    def load(root, split, forms):
        stems = listed(root, f"Segmentation/{split}.txt")
        present = [s for s in stems if root == out or (root / "JPEGImages" / f"{s}.jpg").exists()]
        assert all((root / "JPEGImages" / f"{stem}.jpg").exists() for stem in present)
        return {
            stem: [(root / form.format(stem)).read_bytes() for form in forms] for stem in present
        }

    masks = ["SegmentationClassPNG/{}.png", "SegmentationClassVisualization/{}.jpg"]
    check_same_labels(load(source, "train", masks), load(out, "train", masks))
    everything = [*masks, "JPEGImages/{}.jpg"]
    assert load(out, "val", everything) == load(source, "val", everything) != {}


@pytest.mark.parametrize("metadata", ["metadata.csv", "metadata.jsonl", "metadata.parquet", None])
def test_hugging_face(source, out, tmp_path, monkeypatch, metadata):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    datasets = pytest.importorskip("datasets")
    for split in "train", "test":
        files = [f"{kind}/{split}_{kind}.jpg" for kind in ("cat", "dog")]
        build(source / split, *files)
        if metadata == "metadata.csv":
            text = "file_name,label\n" + "".join(f'{name},"猫, {name[0]}"\n' for name in files)
        elif metadata == "metadata.parquet":
            text = parquet_of({"file_name": files, "label": [[name[:3]] for name in files]})
        else:
            text = "".join(
                json.dumps({"file_name": name, "label": [name[:3]]}) + "\n" for name in files
            )
        build(source / split, {metadata: text} if metadata else {})
    run_augment(source, out, "-n", COPIES)

    def load(root, split):
        found = datasets.load_dataset("imagefolder", data_dir=root, cache_dir=tmp_path / "cache")
        return {os.path.basename(row["image"].filename): row["label"] for row in found[split]}

    check_same_labels(load(source, "train"), load(out, "train"))
    assert load(out, "test") == load(source, "test")
    assert tree(out / "test") == tree(source / "test")


def test_hugging_face_card_with_counts(source, out, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    datasets = pytest.importorskip("datasets")
    card = """---
        license: mit
        dataset_info:
          features:
          - {name: image, dtype: image}
          - {name: label, dtype: {class_label: {names: {'0': cat, '1': dog}}}}
          splits:
          - {name: train, num_bytes: 100, num_examples: 2}
          dataset_size: 100
        ---
        # 猫
        """.replace("\n        ", "\n")
    build(source, "train/cat/a.jpg", "train/dog/b.jpg", {"README.md": card})
    run_augment(source, out, "-n", COPIES)
    before, after = (
        datasets.load_dataset(str(root), cache_dir=tmp_path / "cache")["train"]
        for root in (source, out)
    )
    assert (after.features, len(after)) == (before.features, 2 * COPIES)
    assert (out / "README.md").read_text().endswith("---\n# 猫\n")


def test_torchvision_image_folder(photos, out):
    datasets = pytest.importorskip("torchvision.datasets")
    build(photos, {"all failed/bad.jpg": ""})
    run_augment(photos, out, "-n", COPIES, "--skip-bad")
    loaded = datasets.ImageFolder(out)
    assert Counter(loaded.classes[label] for _, label in loaded) == {"cat": 6, "dog": 6}


@pytest.mark.parametrize(("suffix", "mode"), [(".tar", "w"), (".tar.gz", "w:gz")])
def test_webdataset(source, out, suffix, mode):
    webdataset = pytest.importorskip("webdataset")
    members = samples(range(5), seg_png=regions, json=lambda n: json.dumps({"n": n}))
    build(source, {f"train-0{suffix}": tar_of(members, mode)})
    run_augment(source, out, "-n", COPIES)

    def load(root):
        shards = sorted(map(str, root.glob(f"*{suffix}")))
        return {
            each["__key__"]: (
                each["cls"],
                each["json"],
                each["seg.png"].tolist(),
                each["png"].shape,
            )
            for each in webdataset.WebDataset(shards, shardshuffle=False).decode("rgb8")
        }

    check_same_labels(load(source), load(out))


@needs_corpus
@pytest.mark.parametrize("name", ["cifar", "webdataset"])
def test_real_tar_shards(out, name):
    webdataset, source = pytest.importorskip("webdataset"), CORPUS / "shards" / name
    run_augment(source, out, "-n", COPIES)

    def load(root, pattern):
        shards = sorted(map(str, root.glob(pattern)))
        loader = webdataset.WebDataset(shards, shardshuffle=False).decode("pil")
        return {
            each["__key__"]: (each["cls"], each.get("jpg", each.get("png")).size) for each in loader
        }

    check_same_labels(load(source, "[st][ar]*.t*"), load(out, "*_pca*"))
    assert [path.read_bytes() for path in out.glob("test-*")] == [
        path.read_bytes() for path in source.glob("test-*")
    ]


CARD = """---
dataset_info:
  splits:
  - {name: train, num_bytes: 1, num_examples: 4}
  - {name: test, num_bytes: 1, num_examples: 4}
configs:
- config_name: default
  data_files:
  - {split: train, path: TRAIN}
  - {split: test, path: TEST}
---
"""
HUB_LAYOUTS = {
    "no card": ("data/train-00000-of-00001.parquet", "data/test-00000-of-00001.parquet", None),
    "patterns": ("data/train-0.parquet", "data/test-0.parquet", ("data/train-*", "data/test-*")),
    "exact names": ("a.parquet", "b.parquet", ("a.parquet", "[b.parquet]")),
}


@pytest.mark.parametrize("layout", HUB_LAYOUTS)
def test_hugging_face_parquet(source, out, tmp_path, monkeypatch, layout):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    datasets = pytest.importorskip("datasets")
    train, test, patterns = HUB_LAYOUTS[layout]
    features = {"image": datasets.Image(), "annotation": datasets.Image()}
    features = datasets.Features(features | {"label": datasets.ClassLabel(names=["cat", "dog"])})
    columns = {
        "image": [encoded(photo(n), "JPEG") for n in range(4)],
        "annotation": [regions(n) for n in range(4)],
        "label": [0, 1, 1, 0],
    }
    for name in train, test:
        datasets.Dataset.from_dict(columns, features).to_parquet(source / name)
    if patterns:
        build(
            source, {"README.md": CARD.replace("TRAIN", patterns[0]).replace("TEST", patterns[1])}
        )
    run_augment(source, out, "-n", COPIES, "--alpha-scale", 1)

    before, after = (
        datasets.load_dataset(str(root), cache_dir=tmp_path / "cache", verification_mode=mode)
        for root, mode in [(source, "no_checks"), (out, "basic_checks")]
    )
    assert after["train"].features == features
    assert list(after["test"]) == list(before["test"])
    assert len(after["train"]) == 4 * COPIES
    for copy, original in zip(after["train"], cycle(before["train"])):
        assert copy | {"image": None} == original | {"image": None}
        assert copy["image"].size == original["image"].size
        assert copy["image"].tobytes() != original["image"].tobytes()


def test_hugging_face_tars(source, out, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    datasets = pytest.importorskip("datasets")
    build(source, {f"{split}-0.tar": tar_of(samples(range(3))) for split in ("train", "test")})
    run_augment(source, out, "-n", COPIES)
    loaded = datasets.load_dataset(str(out), cache_dir=tmp_path / "cache")
    assert list(loaded["train"]["cls"]) == [0, 1, 2] * COPIES
    assert list(loaded["test"]["__key__"]) == ["0000", "0001", "0002"]


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    load = pytest.importorskip("datasets").load_dataset
    return lambda root, *config, **more: load(str(root), *config, cache_dir=tmp_path / "c", **more)


def card(text):
    return {"README.md": f"---\n{text}\n---\n"}


@pytest.mark.parametrize(
    "test", ["test-*", "[test-0.tar]", "[test-0.tar, 'test-[1-9].tar']", "test-0.tar"]
)
def test_a_card_whose_test_shards_are_excluded(source, out, load_dataset, test):
    text = f"""configs:
- {{config_name: unseen, data_files: test-0.tar}}
- config_name: default
  data_files: [{{split: train, path: train-*}}, {{split: test, path: {test}}}]
dataset_info: [{{config_name: unseen}}, {{config_name: default}}]"""
    shards = ["train-0.tar", "test-0.tar", "test-1.tar"]
    build(source, dict.fromkeys(shards, tar_of(samples(range(3)))), card(text))
    assert list(load_dataset(source)) == ["train", "test"]
    run_augment(source, out, "-n", COPIES, "--exclude", "test-*")
    assert {name: rows["cls"] for name, rows in load_dataset(out).items()} == {
        "train": [0, 1, 2] * COPIES
    }


@pytest.mark.parametrize("more", [[], ["--keep-originals"]])
@pytest.mark.parametrize(
    "files", ["img/*.jpg", "[{split: train, path: img/*.jpg}]", "[img/a.jpg, img/b.jpg]"]
)
def test_a_card_that_asks_for_another_format(source, out, load_dataset, files, more):
    text = f"configs: [{{config_name: default, data_files: {files}}}]"
    build(source, "img/a.jpg", "img/b.jpg", card(text))
    assert len(load_dataset(source)["train"]) == 2
    run_augment(source, out, "-n", COPIES, "--format", "png", *more)
    formats = Counter(row["image"].format for row in load_dataset(out)["train"])
    assert formats == Counter(PNG=2 * COPIES, JPEG=2 * len(more))


def test_a_card_on_each_side_of_a_new_split(source, out, load_dataset):
    photos = [f"img/{n}.jpg" for n in range(8)]
    table = "file_name,n\n" + "".join(f"{name},{name[4]}\n" for name in photos)
    text = "configs: [{config_name: default, data_files: [img/*.jpg, metadata.csv]}]"
    build(source, *photos, {"metadata.csv": table}, card(text))
    run_augment(source, out, "-n", COPIES, "--val-fraction", 0.4)
    train, val = (Counter(load_dataset(out / side)["train"]["n"]) for side in ("train", "val"))
    assert (set(train.values()), set(val.values())) == ({COPIES}, {1})
    assert sorted([*train, *val]) == list(range(8))


@pytest.mark.parametrize("file", ["_info.json", "info.json"])
@pytest.mark.parametrize("with_lengths", [True, False])
def test_timm(source, out, file, with_lengths):
    create_dataset = pytest.importorskip("timm.data").create_dataset
    shards = {"00.tar": range(3), "01.tar": range(3, 7), "02.tar": range(8, 10)}
    splits = {
        name: {
            "name": name,
            "filenames": own,
            "shard_lengths": [len(shards[shard]) for shard in own if with_lengths],
            "num_samples": sum(len(shards[shard]) for shard in own),
        }
        for name, own in [("train", ["00.tar", "01.tar"]), ("validation", ["02.tar"])]
    }
    build(source, {name: tar_of(samples(numbers)) for name, numbers in shards.items()})
    build(source, {file: {"name": "set", "splits": splits}})
    run_augment(source, out, "-n", COPIES)

    def load(root, split):
        dataset = create_dataset("wds/set", root=str(root), split=split)
        return len(dataset), sorted(label for _, label in dataset)

    assert load(source, "train") == (7, list(range(7)))
    assert load(out, "train") == (7 * COPIES, sorted([*range(7)] * COPIES))
    assert load(out, "validation") == load(source, "validation") == (2, [8, 9])


def in_wids(path):
    shard = pytest.importorskip("wids.wids").IndexedTarSamples(path=str(path))
    return [(sorted(shard[n]), shard[n][".cls"].read()) for n in range(len(shard))]


@pytest.mark.parametrize("folder", ["f" * 120, f"{'f' * 80}/{'g' * 60}"])
def test_wids_and_names_with_a_prefix(source, out, folder):
    members = {f"{folder}/{name}": data for name, data in samples(range(3)).items()}
    build(source, {"train.tar": tar_of(members, format=tarfile.USTAR_FORMAT)})
    assert "warning" not in run_augment(source, out).stderr
    assert in_wids(out / "train_pca1.tar") == in_wids(source / "train.tar") != []
    with tarfile.open(out / "train_pca1.tar") as archive:
        assert archive.getnames() == [name.replace(".", "_pca1.") for name in members]


@pytest.mark.parametrize(("length", "fits"), [(91, True), (92, False)])
def test_wids_and_names_that_grow_too_long(source, out, length, fits):
    members = {"k" * (length - 4) + name: data for name, data in samples(range(3)).items()}
    build(source, {"train.tar": tar_of(members)})
    assert len(in_wids(source / "train.tar")) == 3
    summary = run_augment(source, out).stderr
    assert ("train.tar: with _pca, names in its copies pass 100 bytes" in summary) != fits
    if fits:
        assert in_wids(out / "train_pca1.tar") == in_wids(source / "train.tar")


@pytest.mark.parametrize("name", ["a.tar", "data/000.tar", "train.tar"])
def test_one_tar_and_one_copy(source, out, load_dataset, name):
    build(source, {name: tar_of(samples(range(3)))})
    for copies in 1, 2:
        run_augment(source, out, "-n", copies)
        assert load_dataset(out)["train"]["cls"] == [0, 1, 2] * copies
        run("check", out)


def test_tars_that_come_to_one_folder_run_by_run(source, out, load_dataset):
    build(source, {f"{name}.tar": tar_of(samples([n])) for n, name in enumerate("ab")})
    run_augment(source / "a.tar", out)
    assert load_dataset(out)["train"]["cls"] == [0]
    run_augment(source / "b.tar", out)
    assert load_dataset(out)["train"]["cls"] == [0, 1]
    run_augment(source, out, "--prune")
    assert names(out) == {"a_pca1.tar", "b_pca1.tar"}


FEATURES = card("dataset_info: {features: [{name: png, dtype: image}, {name: cls, dtype: int64}]}")


@pytest.mark.parametrize(
    ("beside", "more", "remedy"),
    [
        ({"test-0.tar": tar_of(samples(range(3)))}, [], ["--exclude", "test-0.tar"]),
        ({}, ["--keep-originals"], []),
        (FEATURES, [], ["--exclude", "README.md"]),
    ],
)
def test_a_new_format_leaves_no_row_without_its_picture(
    source, out, load_dataset, beside, more, remedy
):
    build(source, {"train-0.tar": tar_of(samples(range(3)))}, beside)
    refusal = run_augment(source, out, "--format", "webp", *more, code=2).stderr
    assert (" ".join(remedy or more) in refusal, out.exists()) == (True, False)
    run_augment(source, out, "--format", "webp", *remedy)
    assert [row["webp"].format for row in load_dataset(out)["train"]] == ["WEBP"] * 3
    run_augment(source, same := out.with_name("same"), "--format", "png", *more)
    assert all(row["png"] for rows in load_dataset(same).values() for row in rows)


@pytest.mark.parametrize("left_out", ["test-0.tar", "train-1.tar"])
def test_a_new_format_beside_what_an_earlier_run_left(source, out, load_dataset, left_out):
    build(source, dict.fromkeys(["train-0.tar", left_out], tar_of(samples(range(3)))))
    run_augment(source, out)
    options = "--format", "webp", "--overwrite", "--exclude", left_out
    assert "--prune" in run_augment(source, out, *options, code=2).stderr
    run_augment(source, out, *options, "--prune")
    assert [row["webp"].format for row in load_dataset(out)["train"]] == ["WEBP"] * 3


def test_a_field_in_capitals_keeps_its_name(source, out, load_dataset):
    tar = tar_of(samples(range(3), png=None, PNG=lambda n: encoded(photo(n), "PNG")))
    build(source, {"train-0.tar": tar, "test-0.tar": tar}, {"README.md": "It features: cats."})
    run_augment(source, out, "--format", "png")
    assert all(row["PNG"] for rows in load_dataset(out).values() for row in rows)


TIES = pytest.mark.xfail(
    strict=True, reason="the manifest ties with one tar, and chooses the reader"
)


@pytest.mark.parametrize("copies", [pytest.param(1, marks=TIES), 2])
def test_configs_that_name_only_a_folder(source, out, load_dataset, copies):
    text = "configs: [{config_name: foo, data_dir: d}, {config_name: b, data_dir: e}]"
    build(source, dict.fromkeys(["d/a.tar", "e/a.tar"], tar_of(samples(range(3)))), card(text))
    run_augment(source, out, "--exclude", "e", "-n", copies)
    assert load_dataset(out, "foo")["train"]["cls"] == [0, 1, 2] * copies


@pytest.mark.parametrize("builder", ["webdataset", "parquet", "imagefolder"])
def test_the_summary_gives_a_pattern_that_passes_over_the_manifest(
    source, out, load_dataset, builder
):
    picture = encoded(photo(), "PNG")
    files = {
        "webdataset": dict.fromkeys(["a.tar", "b.tar"], tar_of(samples([0]))),
        "parquet": dict.fromkeys(["a.parquet", "b.parquet"], parquet_of({"image": [picture]})),
        "imagefolder": {"a.png": picture},
    }[builder]
    pattern = re.search(r'data_files="(.*)"', run_augment(build(source, files), out).stderr)[1]
    assert len(load_dataset(builder, data_files=pattern)["train"]) == len(files)


def test_tars_that_may_be_classes_get_a_warning(source, out):
    build(source, dict.fromkeys(["n01.tar", "n02.tar"], tar_of(samples(range(3), cls=None))))
    assert run_augment(source, out).stderr.count("takes each copy for another class") == 1


def test_the_summary_names_the_folders_of_a_new_split(source, out):
    folders = pytest.importorskip("torchvision.datasets").ImageFolder
    build(source, *(f"{name}/{n}.jpg" for name in ("cat", "dog") for n in range(8)))
    stderr = run_augment(source, out, "--val-fraction", 0.25).stderr
    for side in re.search(r"Train on (.*), and validate on (.*)\.", stderr).groups():
        assert folders(side).classes == ["cat", "dog"]


def test_the_brace_patterns_give_the_copies(source, out):
    expand_urls = pytest.importorskip("webdataset.shardlists").expand_urls
    shards = [*(f"train-{n:04}.tar" for n in range(10)), "more/{8}.tar", "more/{10}.tar", "val.tar"]
    build(source, dict.fromkeys(shards, tar_of(samples(range(1)))))
    assert "train-{0000..0009}_pca{1..3}.tar" in run_augment(source, out, "-n", COPIES).stderr
    build(source, {"train-0010.tar": b"cut off", "train-0011.tar": tar_of(samples(range(1)))})
    patterns = go(source, out, copies=COPIES, skip_bad=True).shard_patterns
    found = [name for pattern in patterns for name in expand_urls(pattern)]
    assert sorted(found) == sorted(name for name in tree(out) if "_pca" in name)
