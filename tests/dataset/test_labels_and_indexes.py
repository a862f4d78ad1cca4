import csv
import json
import os
import re
from xml.etree import ElementTree

import pytest
import yaml
from helpers import IS_WINDOWS, build, mask, names, needs_posix, run_augment, stamps, tree

from fancypca_cli import FancyPCAError, augment

SAVED_AS = {
    "clean": lambda text: text.encode(),
    "on Windows": lambda text: (text.replace("\n", "\r\n\r\n") + "\r\n").encode("utf-8-sig"),
}


@pytest.fixture(params=SAVED_AS)
def saved(request):
    return SAVED_AS[request.param]


def go(source, out, **options):
    return augment(source, out, stats="imagenet", skip_bad=True, **{"copies": 2} | options)


def lines(path):
    return [line for line in path.read_text(encoding="utf-8-sig").splitlines() if line]


def coco(*files, start=1, **more):
    images = [{"id": n, "file_name": name, "own": "猫"} for n, name in enumerate(files, start)]
    notes = [{"id": 100 + i["id"], "image_id": i["id"], "bbox": [i["id"]] * 4} for i in images]
    return {"images": images, "annotations": notes, "own": {"key": 1}} | more


def test_xml_names_follow_and_all_else_stays(source, out, saved):
    text = (
        '<?xml version="1.0"?>\n<annotation x="1"><!-- note --><filename>old.jpg</filename>\n'
        "<path>C:\\data\\old.jpg</path><name>猫 &amp; dog</name></annotation>"
    )
    stem = "R&D 猫" if IS_WINDOWS else "R&D <猫>"
    go(build(source, f"{stem}.jpg", {f"{stem}.xml": saved(text)}), out, format="png")
    data = (out / f"{stem}_pca2.xml").read_bytes()
    texts = [child.text for child in ElementTree.fromstring(data)]
    assert texts == [f"{stem}_pca2.png", f"{stem}_pca2.png", "猫 & dog"]
    assert b'<annotation x="1"><!-- note -->' in data


def test_json_names_follow_and_no_original_stays_embedded(source, out, saved):
    label = {"imagePath": "a.jpg", "imageData": "base64", "url": "http://x/a.jpg", "n": [1.5]}
    go(build(source, "a.jpg", {"a.json": saved(json.dumps(label, indent=1))}), out)
    expected = label | {"imagePath": "a_pca2.jpg", "imageData": None}
    assert json.loads((out / "a_pca2.json").read_text()) == expected


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", '<!DOCTYPE a [<!ENTITY e SYSTEM "secret">]><a>&e;</a>', "entity"),
        ("a.xml", "<a><b></a>", "not valid XML"),
        ("a.xml", "<a/>".encode("utf-16"), "UTF-16"),
        ("a.json", "{", "not valid JSON"),
        ("a.json", "[" * 100_000, "nested"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_label_fails_and_takes_its_photo_with_it(source, out, name, content, cause):
    build(source, "a.jpg", "b.jpg", {name: content, "a.txt": "", "train.txt": "a.jpg\nb.jpg"})
    [failure] = go(source, out, copies=1).failures
    assert (failure.path, cause in failure.cause, "a.jpg" in failure.cause) == (name, True, True)
    assert names(out) == {"b_pca1.jpg", "train.txt"}
    assert lines(out / "train.txt") == ["b_pca1.jpg"]


def test_voc_lists(source, out, saved):
    lists = {
        "train": "a 1\n猫\ngone",
        "val": "b",
        "trainval": "a 1\nb",
        "train_train": "a 1 -1\n猫  1",
    }
    files = {f"ImageSets/Main/{name}.txt": saved(text) for name, text in lists.items()}
    build(source, "JPEGImages/a 1.jpg", "JPEGImages/猫.jpg", "JPEGImages/b.jpg", files)
    build(source, {"SegmentationClass/gone.png": mask()})
    assert go(source, out, masks="gone.png").dataset.absent_entries == 1
    main = out / "ImageSets" / "Main"
    assert lines(main / "train.txt") == ["a 1_pca1", "a 1_pca2", "猫_pca1", "猫_pca2"]
    assert lines(main / "trainval.txt") == ["a 1_pca1", "a 1_pca2", "b"]
    assert lines(main / "train_train.txt")[1:3] == ["a 1_pca2 -1", "猫_pca1  1"]
    assert (main / "val.txt").read_bytes() == saved("b")


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("obj/{}.jpg", "obj/{}.jpg"),
        ("./obj/{}.jpg 3", "./obj/{}.jpg 3"),
        ("{}.jpg,3", "{}.jpg,3"),
        ("obj/{}", "obj/{}"),
        ("data/obj/{}.jpg", "./obj/{}.jpg"),
        ("/home/someone/obj/{}.jpg", "./obj/{}.jpg"),
        ("C:\\data\\obj\\{}.jpg", "./obj/{}.jpg"),
        ("../../../obj/{}.jpg", "./obj/{}.jpg"),
    ],
)
def test_darknet_lists_never_lead_to_the_originals(source, out, written, expected):
    lists = {"train.txt": written.format("a"), "valid.txt": written.format("b")}
    go(build(source, "obj/a.jpg", "obj/b.jpg", {"obj/a.txt": "0", "obj/b.txt": "1"}, lists), out)
    assert lines(out / "train.txt") == [expected.format(f"a_pca{n}") for n in (1, 2)]
    assert lines(out / "valid.txt") == [expected.format("b")]
    assert sorted(os.listdir(out / "obj")) == [
        f"{stem}.{suffix}" for stem in ("a_pca1", "a_pca2", "b") for suffix in ("jpg", "txt")
    ]


def test_a_mask_in_a_second_column_follows(source, out):
    build(source, "images/a.jpg", {"gt/a.png": mask(), "train.txt": "/images/a.jpg /gt/a.png"})
    go(source, out, copies=1)
    assert lines(out / "train.txt") == ["/images/a_pca1.jpg /gt/a_pca1.png"]


def test_an_absent_file_is_not_mistaken_for_its_namesake(source, out):
    build(source, "cat/1.jpg", "dog/2.jpg", {"train.txt": "cat/1.jpg 0\ncat/2.jpg 0"})
    go(source, out, copies=1)
    assert lines(out / "train.txt") == ["cat/1_pca1.jpg 0"]


def load_as_ultralytics_does(yaml_path, split):
    """Follows `check_det_dataset`, `get_img_files` and `img2label_paths` of Ultralytics 8.4."""
    document = yaml.safe_load(yaml_path.read_text("utf-8"))
    assert "path" not in document
    place = (yaml_path.parent / document[split]).resolve()
    if place.is_dir():
        images = [path.as_posix() for path in place.rglob("*.jpg")]
    else:
        images = [line.replace("./", f"{place.parent.as_posix()}/", 1) for line in lines(place)]
    labels = {image: "/labels/".join(image.rsplit("/images/", 1))[:-3] + "txt" for image in images}
    assert all(map(os.path.isfile, labels))
    return {os.path.basename(image): lines(yaml_path / label) for image, label in labels.items()}


@pytest.mark.parametrize(
    "paths",
    [
        "path: {source}\ntrain: images/day\nval: images/night",
        "path: ../datasets/mine\ntrain: images/day\nval: images/night",
        "train: ../images/day\nval: ../images/night",
        "train: {source}/images/day\nval: D:\\mine\\images\\night",
        "train: first.txt\nval: 5k.txt",
    ],
)
def test_yolo(source, out, saved, paths):
    text = paths.format(source=source) + "\nnames:\n  0: 猫\n  1: 'no'\nown: [1]"
    files = {"labels/day/a.txt": "0 a", "labels/night/b.txt": "1 b", "data.yaml": saved(text)}
    lists = {"first.txt": "./images/day/a.jpg", "5k.txt": f"{source}/images/night/b.jpg"}
    go(build(source, "images/day/a.jpg", "images/night/b.jpg", files, lists), out)
    source.rename(source.with_name("gone"))
    assert load_as_ultralytics_does(out / "data.yaml", "train") == {
        "a_pca1.jpg": ["0 a"],
        "a_pca2.jpg": ["0 a"],
    }
    assert load_as_ultralytics_does(out / "data.yaml", "val") == {"b.jpg": ["1 b"]}
    document = yaml.safe_load((out / "data.yaml").read_text("utf-8"))
    assert (document["names"], document["own"]) == ({0: "猫", 1: "no"}, [1])


@needs_posix
@pytest.mark.parametrize("target", ["source/JPEGImages", "source/raw", "elsewhere"])
def test_yolo_whose_images_is_a_link(source, out, tmp_path, target):
    build(tmp_path / target, "a.jpg", "b.jpg")
    files = {"labels/a.txt": "0 a", "labels/b.txt": "0 b", "train.txt": "/old/images/a.jpg"}
    build(
        source,
        files,
        {"val.txt": "./images/b.jpg", "d.yml": "train: train.txt\nval: val.txt\nnc: 1"},
    )
    (source / "images").symlink_to(tmp_path / target)
    assert go(source, out, copies=1).copies == 1
    assert load_as_ultralytics_does(out / "d.yml", "train") == {"a_pca1.jpg": ["0 a"]}
    assert load_as_ultralytics_does(out / "d.yml", "val") == {"b.jpg": ["0 b"]}
    assert (out / "images").resolve().is_relative_to(out)


def test_the_yaml_outranks_folder_names_and_held_out_wins(source, out):
    text = "train: [train, val, both]\nval: both\ntest: /elsewhere/test/images\nnc: 1"
    summary = go(
        build(source, "train/a.jpg", "val/b.jpg", "both/c.jpg", {"d.yaml": text}), out, copies=1
    )
    assert names(out) == {"train/a_pca1.jpg", "val/b_pca1.jpg", "both/c.jpg", "d.yaml"}
    assert yaml.safe_load((out / "d.yaml").read_text("utf-8"))["test"] == "elsewhere/test/images"
    assert "test split" in summary.warnings[0]


def test_coco_ids_agree_between_files_whatever_the_number_of_copies(source, tmp_path, saved):
    documents = {
        "instances_train": coco("1.jpg", "2.jpg", "gone.jpg"),
        "captions_train": coco("2.jpg", start=2),
        "instances_val": coco("1.jpg", start=950),
    }
    files = {f"annotations/{k}.json": saved(json.dumps(v, indent=1)) for k, v in documents.items()}
    build(source, "train/1.jpg", "train/2.jpg", "val/1.jpg", "val/gone.jpg", files)
    ids = set()
    for copies in 2, 11:
        go(source, out := tmp_path / str(copies), copies=copies, keep_originals=True)
        for name in "instances_train", "captions_train":
            document = json.loads((out / "annotations" / f"{name}.json").read_text())
            files_by_id = {image["id"]: image["file_name"] for image in document["images"]}
            ids |= files_by_id.items()
            assert len({note["id"] for note in document["annotations"]}) == len(files_by_id)
            assert all(
                files_by_id[n["image_id"]][0] == str(n["bbox"][0]) for n in document["annotations"]
            )
            assert (document["own"], document["images"][1]["own"]) == ({"key": 1}, "猫")
        assert (
            tree(out)["annotations/instances_val.json"] == files["annotations/instances_val.json"]
        )
    assert len(ids) == len(dict(ids)) == 24
    assert set(dict(ids).values()) == set(os.listdir(out / "train"))


def test_coco_panoptic(source, out):
    notes = [{"image_id": 1, "file_name": "m1.png", "segments_info": [{"id": 7}]}]
    files = {
        "pan/panoptic_train.json": coco("1.jpg", annotations=notes),
        "pan/panoptic_train/m1.png": mask(),
    }
    assert go(build(source, "train/1.jpg", files), out).copies == 2
    document = json.loads((out / "pan" / "panoptic_train.json").read_text())
    for image, note in zip(document["images"], document["annotations"], strict=True):
        assert (note["image_id"], note["segments_info"]) == (image["id"], [{"id": 7}])
        assert (out / "pan" / "panoptic_train" / note["file_name"]).read_bytes() == mask()
    assert len(os.listdir(out / "pan" / "panoptic_train")) == 2


def test_hugging_face_rows_keep_their_text(source, out, saved):
    text = 'file_name,caption,mask_file_name\n猫.jpg,"=1, ""two""",m.png\ngone.jpg,x,m.png'
    go(build(source, "猫.jpg", {"m.png": mask(), "metadata.csv": saved(text)}), out)
    assert list(csv.reader(lines(out / "metadata.csv")))[1:] == [
        [f"猫_pca{n}.jpg", '=1, "two"', f"m_pca{n}.png"] for n in (1, 2)
    ]
    assert (out / "m_pca2.png").read_bytes() == mask()


def test_no_index_names_a_missing_file(source, out, tmp_path):
    listed = ["a.jpg", "excluded.jpg", "bad.jpg", "gone.jpg", "../outside.jpg"]
    build(tmp_path, "outside.jpg")
    indexes = {"train.txt": "\n".join(listed), "coco.json": coco(*listed)}
    indexes["metadata.jsonl"] = "\n".join(json.dumps({"file_name": name}) for name in listed)
    build(
        source, "a.jpg", "excluded.jpg", {"bad.jpg": "", "bad.txt": "", "excluded.txt": ""}, indexes
    )
    before = tree(tmp_path)
    go(source, out, copies=1, exclude="excluded.jpg", keep_originals=True, format="webp")
    expected = ["a.jpg", "a_pca1.webp"]
    assert lines(out / "train.txt") == expected
    assert [json.loads(line)["file_name"] for line in lines(out / "metadata.jsonl")] == expected
    assert [
        image["file_name"] for image in json.loads((out / "coco.json").read_text())["images"]
    ] == expected
    assert names(out) == {*expected, *indexes}
    assert {name: data for name, data in tree(tmp_path).items() if name[:4] != "out/"} == before | {
        "out": None
    }


def test_indexes_are_refreshed_only_when_they_differ(source, out):
    go(
        build(source, "a.jpg", "b.jpg", {"train.txt": "a.jpg\nb.jpg"}),
        out,
        copies=1,
        exclude="b.jpg",
    )
    go(source, out, copies=1, exclude="a.jpg")
    assert lines(out / "train.txt") == ["a_pca1.jpg", "b_pca1.jpg"]
    before = stamps(out)
    go(source, out, copies=1)
    assert stamps(out) == before
    (source / "train.txt").unlink()
    go(source, out, copies=1, overwrite=True)
    assert names(out) == {"a_pca1.jpg", "b_pca1.jpg"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("coco.json", json.dumps(coco("a.jpg"))[:-9], "not valid JSON"),
        (
            "coco.json",
            {"images": [{"file_name": "a.jpg"}]},
            'entry 1 of its "images" has no usable "id"',
        ),
        ("data.yaml", "train: [\nnc: 1", "not valid YAML"),
        ("metadata.jsonl", '{"file_name": "a.jpg"}\n{', "line 2"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_a_bad_index_stops_the_run_or_is_a_skipped_file(source, out, name, content, cause):
    stderr = run_augment(build(source, "a.jpg", {name: content}), out, code=2).stderr
    assert (f"{name}: " in stderr, cause in stderr, out.exists()) == (True, True, False)
    [failure] = go(source, out).failures
    assert (failure.path, cause in failure.cause) == (name, True)


@pytest.mark.parametrize("options", [{}, {"exclude": "coco.json"}])
def test_an_index_that_is_not_written_again_does_not_outlive_its_copies(source, out, options):
    go(build(source, "a.jpg", {"coco.json": coco("a.jpg")}), out)
    build(source, {"coco.json": json.dumps(coco("a.jpg"))[:-9]})
    go(source, out, copies=1, overwrite=True, **options)
    assert names(out) == {"a_pca1.jpg"}


@pytest.mark.parametrize("split", ["train", "val"])
def test_an_unreadable_list_stops_the_run(source, out, split):
    build(source, "a.jpg", "b.jpg", {f"{split}.txt": "b.jpg".encode("utf-16")})
    with pytest.raises(FancyPCAError, match=rf"{split}\.txt: .* saved as UTF-16"):
        go(source, out)


def test_a_stem_finds_the_photo_and_not_the_mask_beside_the_list(source, out):
    files = {
        "annotations/test.txt": "#Image CLASS\nb 1 1",
        "annotations/trainval.txt": "#note\na 1 1",
    }
    files |= {f"annotations/trimaps/{stem}.png": mask() for stem in "ab"}
    assert go(build(source, "images/a.jpg", "images/b.jpg", files), out).dataset.held_out == 1
    assert lines(out / "annotations" / "trainval.txt") == ["#note", "a_pca1 1 1", "a_pca2 1 1"]


@pytest.mark.parametrize(
    ("name", "content"),
    [("b/metadata.csv", "file_name\n1.jpg\n2.jpg"), ("b/val.json", coco("1.jpg", "2.jpg"))],
)
def test_an_absent_entry_takes_no_photo_from_another_folder(source, out, name, content):
    summary = go(build(source, "a/2.jpg", "b/1.jpg", {name: content}), out)
    assert summary.dataset.absent_entries == 1
    assert not re.search(r"\b2[._]", (out / name).read_text())
    assert "a/2_pca1.jpg" in names(out)


def test_further_columns_name_masks_and_labels(source, out):
    files = {"x/a.png": mask(), "x/b.png": mask(), "y/a.xml": "<a/>", "val.txt": "i/b.jpg x/b.png"}
    files["train.txt"] = "i/a.jpg x/a.png y/a.xml\ni/c.jpg x/gone.png"
    go(build(source, "i/a.jpg", "i/b.jpg", "i/c.jpg", files), out, copies=1)
    assert lines(out / "train.txt") == [
        "i/a_pca1.jpg x/a_pca1.png y/a_pca1.xml",
        "i/c_pca1.jpg x/gone.png",
    ]
    assert tree(out / "x") == {"a_pca1.png": mask(), "b.png": mask()}
    assert tree(out / "y") == {"a_pca1.xml": b"<a/>"}


def test_lists_of_videos(source, out):
    lists = {"ImageSets/2017/train.txt": "bear", "ImageSets/2017/val.txt": "dog"}
    go(build(source, "JPEGImages/bear/0.jpg", "JPEGImages/dog/0.jpg", lists), out, copies=1)
    assert names(out) == {"JPEGImages/bear/0_pca1.jpg", "JPEGImages/dog/0.jpg", *lists}
    assert tree(out / "ImageSets") == tree(source / "ImageSets")


@pytest.mark.parametrize(
    "files",
    [
        {"config.yaml": "nc: 3\ntrain: {lr: 1}"},
        {"data.yaml": "train: images\nval: /other/set/images\nnc: 1"},
    ],
)
def test_look_alikes_hold_nothing_out(source, out, files):
    summary = go(build(source, "images/1.jpg", "images/2.jpg", files), out)
    assert (summary.photos, summary.failures) == (2, [])


def test_classes_by_position_are_not_taken_for_stems(source, out):
    build(source, "images/1.jpg", "images/2.jpg", {"val_labels.txt": "1\n2\n2"})
    with pytest.raises(FancyPCAError, match=r"val_labels\.txt: named like labels"):
        go(source, out)
    assert go(source, out, exclude="*.txt").photos == 2


def test_a_yaml_with_unfamiliar_keys(source, out):
    text = f"path: {source}\ntrain: images/a\nval: images/b\nmasks_dir: masks\n"
    files = {"cfg/set.yaml": text + "stuff: more/stuff.names", "more/stuff.names": "sky"}
    go(build(source, "images/a/1.jpg", "images/b/2.jpg", files), out, copies=1)
    assert names(out) == {"images/a/1_pca1.jpg", "images/b/2.jpg", *files}
    assert yaml.safe_load((out / "cfg" / "set.yaml").read_text("utf-8")) == {
        "train": "../images/a",
        "val": "../images/b",
        "masks_dir": "masks",
        "stuff": "../more/stuff.names",
    }


def test_nested_aliases_as_a_key_are_refused(source, out):
    anchors = ["a0: &a0 [x]"] + [f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]" for n in range(1, 11)]
    text = "\n".join(["train: images", "nc: 1", *anchors, "*a10 : 1"])
    build(source, "images/a.jpg", {"d.yaml": text})
    assert "d.yaml: one of its keys is a list" in run_augment(source, out, code=2).stderr


def test_a_coco_entry_with_a_stale_folder_keeps_its_boxes(source, out):
    files = {"annotations/all.json": coco("1.jpg", "..\\old\\2.jpg")}
    go(build(source, "images/1.jpg", "images/2.jpg", files), out, copies=1)
    document = json.loads((out / "annotations" / "all.json").read_text())
    assert [image["file_name"] for image in document["images"]] == ["1_pca1.jpg", "2_pca1.jpg"]
    assert len(document["annotations"]) == 2


def test_an_index_can_be_overruled_by_its_path(source, out):
    build(
        source, "images/a.jpg", {"labels/a.txt": "", "d.yaml": "train: images\nval: images\nnc: 1"}
    )
    with pytest.raises(FancyPCAError, match=r"every photo is held out \(named in d\.yaml"):
        go(source, out, exclude="*.yaml")
    go(source, out, exclude="d.yaml", copies=1)
    assert names(out) == {"images/a_pca1.jpg", "labels/a_pca1.txt"}


def test_class_names_keep_their_text(source, out):
    go(build(source, "train/a.jpg", {"d.yaml": "train: train\nnames: [010, 1_000, no, '1']"}), out)
    assert "names: [010, 1_000, no, '1']" in lines(out / "d.yaml")
