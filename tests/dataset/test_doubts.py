"""What the rules cannot decide stops the run before the first write, and says how to go on."""

import json
import re
import shlex
import subprocess

import pytest
from helpers import (
    COMMAND,
    augmenting,
    build,
    encoded,
    go,
    names,
    needs_linux,
    needs_posix,
    obey_permissions,
    photo,
    regions,
    run,
    run_augment,
    save,
    tree,
)

from fancypca_cli import FancyPCAError, fit

PHOTOS = [f"images/shot{n}.jpg" for n in range(4)]
BLOCKS = "".join(f"shot{n}.jpg\n1\n44 33 12 14\n" for n in range(4))
ELEMENTS = "".join(f'<image name="shot{n}.jpg"/>' for n in range(4))

ABOUT_LABELS = {
    "blocks": {"boxes.txt": BLOCKS},
    "XML": {"export.xml": f"<all>{ELEMENTS}</all>"},
    "a mapping": {"it's [new].json": {f"shot{n}.jpg": n for n in range(4)}},
    "URLs": {"x.csv": "".join(f"gs://bucket/shot{n}.jpg,cat\n" for n in range(4))},
    "MATLAB": {"imagelabels.mat": b"MATLAB\0"},
    "labels of models": {"car_model_labels.mat": b"MATLAB\0"},
    "a spreadsheet": {"labels.xlsx": b"PK\0"},
    "by position": {"labels.txt": "cat\ndog\ncat\ndog"},
    "other ids": {"train.csv": "id,label\n71,cat\n72,dog"},
    "other names": {f"labels/9{n}.txt": "0 .5 .5 .1 .1" for n in range(4)},
    "in many folders": {f"seq{n}/gt/gt.txt": "1,1,91,48" for n in range(30)},
}
ABOUT_PHOTOS = {
    "a split": {"setid.mat": b"MATLAB\0"},
    "a split by ids": {"folds.json": {"train": [0, 1], "val": [2, 3]}},
    "a list of row numbers": {"test.txt": "11\n13\n"},
    "a code": {"partition.txt": "".join(f"shot{n}.jpg {n // 2}\n" for n in range(4))},
    "a word": {"x.csv": "file,split\nshot0.jpg,train\nshot1.jpg,tst"},
    "masks": {f"masks/q{n}z9.png": regions(n) for n in range(4)},
    "masks in many folders": {
        f"c{n}/masks/{k}e{n}.png": regions(n) for n in range(9) for k in "ab"
    },
}


def offered(stderr):
    """For each doubt, the first of its choices that is an option."""
    firsts = re.findall(r"(?m)^  \S.*\n(?:    - (?!pass).*\n)*    - pass (.*?) (?:to|if) ", stderr)
    return [word for first in firsts for word in shlex.split(first)]


@pytest.mark.parametrize("case", ABOUT_LABELS | ABOUT_PHOTOS)
def test_a_doubt_stops_the_run_until_an_option_settles_it(source, out, case):
    files = (ABOUT_LABELS | ABOUT_PHOTOS)[case]
    stderr = run_augment(build(source, *PHOTOS, files), out, code=2).stderr
    assert (min(files) in stderr, out.exists()) == (True, False)
    assert len(stderr.splitlines()) <= 6
    assert "To go on" not in stderr  # no option alone makes any of these right
    option, pattern = offered(stderr)
    run_augment(source, out, option, pattern)
    assert names(out) >= {name.replace(".jpg", "_pca1.jpg") for name in PHOTOS}

    if option == "--masks":
        assert go(source, out.with_name("photos"), photos=pattern).photos == 4 + len(files)
    else:
        go(source, carried := out.with_name("carried"), carry=pattern)
        assert all(tree(carried)[name] == tree(source)[name] for name in files)
        assert go(source, out.with_name("excluded"), exclude=pattern).carried == 0


@pytest.mark.parametrize("case", ABOUT_LABELS | ABOUT_PHOTOS)
def test_the_first_choice_never_drops_a_file(source, out, case):
    build(source, *PHOTOS, (ABOUT_LABELS | ABOUT_PHOTOS)[case])
    assert "exclude" not in run_augment(source, out, code=2).stderr.splitlines()[2]


@pytest.mark.parametrize("case", ABOUT_LABELS)
def test_fit_needs_no_labels(source, case):
    assert fit(build(source, *PHOTOS, ABOUT_LABELS[case])).fitted.images == 4


@pytest.mark.parametrize("case", ABOUT_PHOTOS)
def test_fit_needs_to_know_which_photos_count(source, case):
    stderr = run("fit", build(source, *PHOTOS, ABOUT_PHOTOS[case]), "-o", "-", code=2).stderr
    fitted = json.loads(run("fit", source, "-o", "-", *offered(stderr)).stdout)
    assert fitted == json.loads(fit(source / "images").to_json())


@needs_posix
def test_one_message_lists_every_doubt(source, out):
    files = ABOUT_LABELS["blocks"] | ABOUT_PHOTOS["a split"] | ABOUT_PHOTOS["masks"]
    stderr = run_augment(build(source, *PHOTOS, files, {"\x1b labels.mat": ""}), out, code=2).stderr
    assert (len(re.findall(r"(?m)^  \S", stderr)), "\x1b" in stderr) == (4, False)
    run_augment(source, out, *offered(stderr))


def test_a_pasted_name_takes_no_namesake_with_it(source, out):
    build(source, *PHOTOS, ABOUT_LABELS["by position"], {"images/labels.txt": "cat\ndog"})
    _, pattern = offered(run_augment(source, out, code=2).stderr)
    run_augment(source, out, "--exclude", pattern)
    assert "images/labels.txt" in names(out)


def test_labels_that_could_be_any_videos(source, out):
    build(source, *(f"v{video}/{n}.jpg" for video in range(12) for n in (1, 2)))
    with pytest.raises(FancyPCAError, match="many folders alike"):
        go(build(source, {"poses/1.txt": "0", "poses/2.txt": "0"}), out)


def test_hold_out_settles_an_unknown_code(source, out):
    go(build(source, *PHOTOS, ABOUT_PHOTOS["a code"]), out, hold_out="shot[23].jpg")
    assert (out / "partition.txt").read_text().split()[2:6] == [
        "shot1_pca1.jpg",
        "0",
        "shot2.jpg",
        "1",
    ]


def test_an_option_that_matches_nothing_is_refused(source, out):
    with pytest.raises(FancyPCAError, match="--carry typo matches no file"):
        go(build(source, *PHOTOS), out, carry="typo")


def test_stray_files_never_stop_a_run(source, out):
    strays = {
        "notes.txt": "shot1.jpg is blurred\nshot2.jpg is dark",
        "ideas.txt": "Ask for more like shot1.jpg and shot2.jpg, but not shot3.jpg.",
        "train.py": "print('shot1.jpg', 'shot2.jpg', 'shot3.jpg')",
        "test.txt": "hello there",
        "requirements-dev.txt": "pytest==9.0",
        "train.csv": "epoch,loss\n1,0.5",
        "val_loss.txt": "0.5\n0.4",
        "configs/train.yaml": "lr: 0.1\nsteps: [1, 2]",
        "configs/run.yaml": "train: true\nval: true",
        "history.json": {"train": [0.9, 0.8], "val": [1.0, 0.9]},
        "label_encoder.pkl": b"\0",
        "split_config.yaml": "ratio: 0.8",
        "test_results.npy": b"\0",
        "log.txt": "".join(f"read shot{n}.jpg in 3 ms\n" for n in range(4)),
        "index.html": ELEMENTS,
        "labels.cache": "\0" + BLOCKS,
        "backup.tar": "\0" + BLOCKS,
    }
    summary = go(build(source, *PHOTOS, strays), out)
    assert len(names(out)) == 4
    assert len(summary.dataset.left_behind) == 5
    assert set(summary.dataset.left_behind) < set(strays)


def test_class_maps_are_carried(source, out):
    maps = {
        "_classes.csv": "Pixel Value, Class\n0, background",
        "meta.json": {"classes": [{"title": "lemon"}]},
        "words.txt": "n01\tcrane\nn02\tcrane",
        "labels.txt": "cat\ndog",
        "train_label_map.pbtxt": "item { id: 1 }",
        "cat_to_name.json": {"1": "rose"},
        "label_map.csv": "id,name\n0,cat\n1,dog",
        "labels.json": json.dumps([{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}]),
    }
    go(build(source, "1.jpg", "2.jpg", "examples/cat.jpg", "examples/dog.jpg", maps), out)
    assert all(tree(out)[name] == tree(source)[name] for name in maps)


def test_a_split_that_is_keyed_by_the_rows_of_another_table_is_a_doubt(source, out):
    tables = {
        "images.txt": "".join(f"{n + 11} shot{n}.jpg\n" for n in range(4)),
        "train_test_split.txt": "".join(f"{n + 11} {n % 2}\n" for n in range(4)),
    }
    stderr = run_augment(build(source, *PHOTOS, tables), out, code=2).stderr
    assert offered(stderr) == ["--carry", "train_test_split.txt"]
    with pytest.raises(FancyPCAError, match="like a split"):
        fit(source)


def test_a_line_to_paste_is_given_where_it_is_safe(source, out):
    build(source, *PHOTOS, {"images/shot0.txt": "0", "things.txt": "\n".join("abcdefg")})
    last = run_augment(source, out, code=2).stderr.splitlines()[-1]
    run_augment(source, out, *shlex.split(last.removeprefix("To go on, add:")))
    assert "things.txt" in names(out)


@pytest.mark.parametrize(
    "files",
    [
        {"x.txt": "hair loss\nacne\nacne\nhair loss\nacne"},
        {"x.json": {"0": "sky", "source": "https://example.org"}},
        {"x.csv": "value,meaning\n0,sky"},
        {"config.yaml": "palette: [[0, 0, 0]]"},
        {"splits.toml": 'val = ["shot1"]'},
        {"y.npy": b"\x93NUMPY\0"},
    ],
)
def test_a_sets_own_file_is_carried_or_stops_the_run(source, out, files):
    run_augment(build(source, *PHOTOS, {"images/shot0.txt": "0"}, files), out, code=None)
    assert not out.exists() or min(files) in names(out)


def test_a_table_of_patients_is_about_the_set(source, out):
    scans = [f"P_{n}_1996/a1.png" for n in (40, 41)]
    masks = {name.replace(".png", "_mask.png"): regions() for name in scans}
    go(build(source, *scans, masks, {"outcome.csv": "patient,grade\nP_40,2\nP_41,3"}), out)
    assert tree(out)["outcome.csv"] == tree(source)["outcome.csv"]


@pytest.fixture
def labelled(source):
    return build(source, *(f"images/{n}.jpg" for n in range(20)), {"images/0.txt": "0"})


@pytest.mark.parametrize(
    "files",
    [
        {"families.txt": "A300\nBoeing\nCessna\nDash\nEmbraer"},
        {"ontology.json": {"1": "road", "2": "building"}},
        {"obj.data": "classes = 1\nnames = data/obj.names"},
        {"notes.json": {"categories": [{"id": 0, "name": "car"}]}},
        {"K.txt": "585 0 320\n0 585 240\n0 0 1"},
    ],
    ids=min,
)
def test_a_file_too_short_to_be_about_each_photo_is_carried(labelled, out, files):
    go(build(labelled, files), out)
    assert tree(out)[min(files)] == tree(labelled)[min(files)]


@pytest.mark.parametrize(
    "files",
    [
        {"groups.txt": "anna train\nbert val"},
        {"eval_people.txt": "bert\ncarl"},
        {"account.json": {"username": "anna", "key": "0123"}},
        {"spots.txt": "".join(f"{n} 4.5 7.5\n" for n in range(6))},
        {"grades.txt": "good\nbad\n" * 9},
        {"poses/q7.txt": "0.5 0.5"},
        {"export.json": '// by hand\n[{"image": "1.jpg"}]'},
    ],
    ids=[
        "a split",
        "half of one",
        "a secret",
        "short ids",
        "nearly a row each",
        "numbered",
        "a photo's name",
    ],
)
def test_unless_it_may_be_something_more(labelled, out, files):
    with pytest.raises(FancyPCAError, match=f"{min(files)}: may be a part of the dataset"):
        go(build(labelled, files), out)


@pytest.mark.parametrize(
    "files",
    [
        {"ideas.txt": "Ask the farm for more photos of the north field."},
        {"sources.txt": "https://example.org/a\nhttps://example.org/b"},
        {"run.json": {"epochs": 30, "lr": 0.1}},
        {"budget.csv": "item,cost\ncamera,300\ntripod,40"},
        {"models/pipeline.config": "model { ssd { num_classes: 1 } }"},
    ],
    ids=min,
)
def test_what_is_not_about_a_labelled_set_stays_behind(labelled, out, files):
    assert go(build(labelled, files), out).dataset.left_behind == list(files)


def test_a_long_run_of_numbered_files_is_one_doubt(labelled, out):
    build(labelled, {f"poses/q{n}z.dat": "0.5 0.5" for n in range(500, 620)})
    assert "q500z.dat and 119 more: may be a part" in run_augment(labelled, out, code=2).stderr


def test_a_long_run_of_numbered_tables_is_read_whole(source, out):
    jpeg = encoded(photo(), "JPEG")
    build(source, {f"images/p{n}.jpg": jpeg for n in range(110)})
    go(build(source, {f"parts/list_{n + 500}.csv": f"p{n}.jpg,cat" for n in range(110)}), out)
    assert tree(out / "parts") == {
        f"list_{n + 500}.csv": f"p{n}_pca1.jpg,cat".encode() for n in range(110)
    }


def test_the_table_of_test_photos_that_were_not_downloaded_is_carried(source, out):
    tables = {"train.csv": "file,n\na1.jpg,0", "test.csv": "file\nb2.jpg"}
    go(build(source, "train/a1.jpg", tables), out)
    assert (out / "test.csv").read_text() == tables["test.csv"]


def test_a_list_of_class_folders_is_carried_whatever_it_is_called(source, out):
    go(build(source, "bus/1.jpg", "train/1.jpg", {"vehicles.txt": "bus\ntrain"}), out)
    assert "vehicles.txt" in names(out)


def test_the_numbers_of_a_training_table_never_name_test_photos(source, out):
    files = {"train_masks.csv": "subject,img,pixels\n7,1,2 3\n7,2,4 5"}
    with pytest.raises(FancyPCAError, match=r"train_masks\.csv"):
        go(build(source, "train/7_1.png", "train/7_2.png", "test/1.png", "test/2.png", files), out)


@pytest.mark.slow
@pytest.mark.parametrize("has_splits", [True, False])
def test_a_folder_from_save_to_disk(source, out, tmp_path, monkeypatch, has_splits):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.chdir(tmp_path)
    datasets = pytest.importorskip("datasets")
    columns = {"image": [encoded(photo(n), "JPEG") for n in range(4)]}
    saved = datasets.Dataset.from_dict(columns, datasets.Features({"image": datasets.Image()}))
    (datasets.DatasetDict(train=saved, test=saved) if has_splits else saved).save_to_disk(source)

    advice = run_augment(source, out, code=2).stderr
    exec(advice.partition("in Python: ")[2], {"datasets": datasets})
    go(tmp_path / "parquet", out, copies=2)
    loaded = datasets.load_dataset(str(out), cache_dir=tmp_path / "cache")
    assert loaded.num_rows == ({"train": 8, "test": 4} if has_splits else {"train": 8})
    assert loaded["train"][0]["image"].size == saved[0]["image"].size


def test_colour_maps_in_jpeg_are_never_shifted_in_silence(source, out):
    for n in range(4):
        save(source / f"images/{n}.jpg", photo(n, (500, 500)), quality=95)
        save(source / f"body/{n}.jpg", photo(n + 9, (3, 3)).repeat(167, 0).repeat(167, 1))
    with pytest.raises(FancyPCAError, match="--masks body"):
        go(source, out)


def test_hold_out_alone_settles_a_split_of_unknown_form(source, out):
    go(build(source, *PHOTOS, ABOUT_PHOTOS["a split"]), out, hold_out="shot3.jpg")
    assert {"setid.mat", "images/shot3.jpg"} < names(out)


def test_flags_in_another_language(source, out):
    build(source, *PHOTOS, {"x.csv": "file;is_valid\nshot0.jpg;WAHR\nshot1.jpg;FALSCH"})
    assert "not known: FALSCH, WAHR" in run_augment(source, out, code=2).stderr


@pytest.mark.parametrize("suffix", [".jpg", ""])
@pytest.mark.parametrize(("stem", "encoding"), [("é", "cp1252"), ("猫", "gbk")])
def test_a_table_in_another_encoding(source, out, stem, encoding, suffix):
    text = "".join(f"{stem}{n}{suffix},x\n" for n in range(3))
    go(build(source, *(f"{stem}{n}.jpg" for n in range(3)), {"x.csv": text}), out)
    earlier = tree(out)
    build(source, {"x.csv": text.encode(encoding)})
    assert "not UTF-8" in run_augment(source, out, "--overwrite", code=2).stderr
    assert tree(out) == earlier


@needs_linux
def test_a_table_that_may_not_be_read(source, out):
    build(source, *PHOTOS, {"x.csv": "shot0.jpg,a"})
    (source / "x.csv").chmod(0)
    assert (
        "permission denied" in run_augment(source, out, code=2, preexec_fn=obey_permissions).stderr
    )


@pytest.mark.parametrize("given", ["train/images", "data.yaml"])
def test_a_part_of_a_yolo_set_as_source(source, out, given):
    build(source, "train/images/a.jpg", {"train/labels/a.txt": "0", "data.yaml": "train: train"})
    assert f"give {source.as_posix()} as SOURCE" in run_augment(source / given, out, code=2).stderr


def test_a_yaml_whose_val_is_its_train(source, out):
    build(source, *PHOTOS, {"data.yaml": "train: images\nval: images\nnc: 1"})
    assert "--val-fraction" in run_augment(source, out, code=2).stderr


def test_a_layout_further_down_is_not_passed_over(source, out):
    build(source, *PHOTOS, {"images/fancypca.yaml": 'samples: {photos: "*.jpg"}'})
    assert "give images as SOURCE" in run_augment(source, out, code=2).stderr


@needs_linux
@pytest.mark.slow
def test_coco_with_too_little_memory(source, out):
    notes = ",".join(
        f'{{"id": {n}, "image_id": 1, "bbox": [1.5, 2.5, 3.5, 4.5]}}' for n in range(900_000)
    )
    images = '[{"id": 1, "file_name": "shot0.jpg"}]'
    build(source, *PHOTOS, {"x.json": f'{{"images": {images}, "annotations": [{notes}]}}'})
    command = ["sh", "-c", 'ulimit -v 400000; exec "$@"', "-", *COMMAND, *augmenting(source, out)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 or "out of memory" in done.stderr, done.stderr
    assert "Traceback" not in done.stderr


SHOTS = [f"images/shot{n}.jpg" for n in range(8)]


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"captions.txt": "a cow stands in the field\n" * 8}, "save it as a table"),
        ({"x.csv": "file,set\n" + "".join(f"{SHOTS[n]},{n % 3}\n" for n in range(8))}, "list it"),
        (
            {"x.csv": "file,patient\n" + "".join(f"{name},p1\n" for name in SHOTS)}
            | {"patients.csv": "patient,split\np1,train\np2,test"},
            "name the photos that it holds out",
        ),
    ],
)
def test_the_first_advice_for_rows_and_splits_that_are_not_understood(source, out, files, advice):
    stderr = run_augment(build(source, *SHOTS, files), out, code=2).stderr
    assert stderr.splitlines()[2].startswith(f"    - {advice}")


def test_weights_beside_a_labelled_set_stop_nothing(source, out):
    labels = {name.replace(".jpg", ".txt"): "0 .5 .5 .1 .1" for name in SHOTS}
    assert go(build(source, *SHOTS, labels, {"yolov8n.pt": b"PK\3\4\0"}), out).photos == 8


@pytest.mark.parametrize("width", [2, 4])
def test_masks_whose_numbers_are_padded(source, out, width):
    masks = {f"lesions/{n:0{width}}.png": regions(n) for n in range(7, 13)}
    go(build(source, *(f"images/{n}.jpg" for n in range(7, 13)), masks), out)
    for name, data in masks.items():
        assert (out / name.replace(".png", "_pca1.png")).read_bytes() == data


def test_an_id_of_zeros_before_an_ending(source, out):
    masks = {f"scene{n}/000_inst.png": regions(n) for n in range(6)}
    assert go(build(source, *(f"scene{n}/000_rgb.png" for n in range(6)), masks), out).photos == 6


def test_labels_in_a_folder_called_outputs(source, out):
    fruit = "apple", "pear", "plum"
    labels = {f"outputs/{name}.xml": "<doc/>" for name in fruit}
    go(build(source, *(f"{name}.jpg" for name in fruit), labels), out)
    assert "outputs/pear_pca1.xml" in names(out)


def test_maps_from_which_target_photos_are_drawn(source, out):
    maps = {f"source/{n}.png": regions(n) for n in range(6)}
    assert go(build(source, *(f"target/{n}.png" for n in range(6)), maps), out).photos == 6
    assert (out / "source/3_pca1.png").read_bytes() == maps["source/3.png"]


def test_pairs_that_go_only_by_their_order(source, out):
    for n in range(4):
        save(source / f"blurred/shot{2 * n + 11}.png", photo(n) // 2)
        save(source / f"target/shot{2 * n + 10}.png", photo(n))
    assert "give each pair one name" in run_augment(source, out, code=2).stderr
    run_augment(source, out, "--photos", "target")


def test_photos_from_which_held_out_ones_were_made(source, out):
    lists = {"train.txt": "made/c100_1.jpg\nmade/c101_1.jpg", "test.txt": "made/c102_1.jpg"}
    build(source, *(f"made/c{n}_1.jpg" for n in range(100, 103)), "real/c102.jpg", lists)
    assert "--hold-out real" in run_augment(source, out, code=2).stderr
