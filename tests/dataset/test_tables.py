"""Tables that name photos, and the splits that tables, folders and names give."""

import csv
import io
import json
import random

import pytest
from helpers import build, go, names, needs_posix, regions, shifted_sources, tree

from fancypca_cli import FancyPCAError

PHOTOS = ["images/a1.jpg", "images/b 2.jpg", "images/c3.jpg"]


def rewritten(source, out, name, text, photos=PHOTOS, **options):
    go(build(source, *photos, {name: text}), out, **{"copies": 2} | options)
    return (out / name).read_bytes().decode()


def repeated(form, stems, joint):
    return joint.join(form.replace("*", f"{stem}_pca{n}") for stem in stems for n in (1, 2))


@pytest.mark.parametrize(
    ("name", "opening", "form", "joint", "closing"),
    [
        ("x.csv", "id_code,level\n", "*,2", "\n", "\n"),
        (
            "x.csv",
            "\ufeffsep=;\r\nExport 2024;\r\n;\r\nFile_Name;kg\r\n",
            "*.jpg;007,50",
            "\r\n",
            "",
        ),
        ("x.csv", '"class","path"\r', '"a ""b""\nc","images/*.jpg"', "\r", "\r"),
        ("x.csv", "filename, cat\n", "*.jpg, 1", "\n", "\nTotal, 3\n"),
        ("x.tsv", "", '*.jpg\t[{"text": "a, b"}]', "\n", "\n\n"),
        ("x.dat", "name|x\n", "*.jpg|1", "\n", "\n"),
        ("x.dat", "", "*.jpg~1", "\n", "\n"),
        ("boxes.txt", "# made by a script\n", "*.jpg 1,2,3,4,0 5,6,7,8,1", "\n", "\n"),
        ("tokens.txt", "", "*.jpg#0\tA dog runs .", "\n", "\n"),
        ("x.jsonl", "", '{"id":  7, "in": {"image": "*.jpg"}, "w": 1.50}', "\n", "\n"),
        ("x.odgt", "", '{"ID": "*"}', "\n", ""),
        ("x.json", "[\n  ", '{\n    "image": "*.jpg", "n": 1e3\n  }', ",\n  ", "\n]\n"),
        ("x.json", "[", '["*.jpg", 0]', ", ", "]"),
        ("x.json", "\ufeff[", '{"image": "*.jpg"}', ", ", "]"),
        ("x.jsonl", "[", '{"image": "*.jpg"}', ", ", "]"),
    ],
)
def test_only_the_names_change(source, out, name, opening, form, joint, closing):
    stems = ["a1", "b 2", "c3"]
    text = opening + joint.join(form.replace("*", stem) for stem in stems) + closing
    assert rewritten(source, out, name, text) == opening + repeated(form, stems, joint) + closing


@pytest.mark.parametrize("seed", range(25))
def test_a_table_gives_the_same_rows_however_a_spreadsheet_saved_it(source, out, seed):
    rng = random.Random(seed)
    delimiter, ending = rng.choice(",;\t"), rng.choice(["\n", "\r\n"])
    header = [
        rng.choice([str.lower, str.upper, str.title])(t) for t in ("file_name", "note", "split")
    ]
    notes = ["007,50", 'a "b"; c', "two\nlines", "=1+1", "", "猫"]
    table = [[name, rng.choice(notes), "train"] for name in [*PHOTOS, "images/gone.jpg"]]
    table[2][2] = "test"
    titles = rng.choice([[], [["Photos of May", "", ""], ["", "", ""]]])
    order = rng.sample(range(3), 3)

    buffer = io.StringIO()
    quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerows([row[n] for n in order] for row in [*titles, header, *table])
    text = rewritten(source, out, "metadata.csv", rng.choice(["", "\ufeff"]) + buffer.getvalue())

    copies = [[r[0].replace(".jpg", f"_pca{n}.jpg"), *r[1:]] for r in table[:2] for n in (1, 2)]
    found = csv.reader(io.StringIO(text.lstrip("\ufeff"), newline=""), delimiter=delimiter)
    assert list(found) == [[r[n] for n in order] for r in [*titles, header, *copies, table[2]]]


@pytest.mark.parametrize(
    ("photos", "text", "expected"),
    [
        (["01.jpg", "02.jpg"], "01 cat\n02 dog", "01_pca1 cat\n02_pca1 dog"),
        (["1.jpg", "2.jpg"], "Id,n\n1,2\n2,1", "Id,n\n1_pca1,2\n2_pca1,1"),
        (["001.jpg", "002.jpg"], "id,n\n1,2\n2,1", "id,n\n001_pca1,2\n002_pca1,1"),
        (["1.jpg", "2.jpg"], "id,file\n2,1.jpg\n1,2.jpg", "id,file\n2,1_pca1.jpg\n1,2_pca1.jpg"),
        (["1.jpg", "2.jpg"], "id,image_id\n1,2\n2,2", "id,image_id\n1,2_pca1\n2,2_pca1"),
        (["7.jpg", "9.jpg"], "Id,n\n7.0,1\n9.0,2", "Id,n\n7_pca1,1\n9_pca1,2"),
        (
            ["ant.jpg", "bee.jpg"],
            "Pet,T1\nant,1\nbee,1\nTotal,2",
            "Pet,T1\nant_pca1,1\nbee_pca1,1\nTotal,2",
        ),
        (["10008.jpg"], "GalaxyID,n\n10008,1", "GalaxyID,n\n10008_pca1,1"),
        (["a1.jpg", "b2.jpg"], "p,q\na1,b2\nb2,a1", "p,q\na1_pca1,b2_pca1\nb2_pca1,a1_pca1"),
        (["a1.jpg", "b2.jpg"], "A1.JPG,x\nb2.png,y", "a1_pca1.jpg,x\nb2_pca1.jpg,y"),
        (["a1_red.png", "b2_red.png"], "Id,n\na1,2\nb2,1", "Id,n\na1_pca1,2\nb2_pca1,1"),
        (
            ["1.jpg", "2.jpg"],
            "2\nname n\n1.jpg 0\n2.jpg 1",
            "2\nname n\n1_pca1.jpg 0\n2_pca1.jpg 1",
        ),
    ],
)
def test_names_as_people_write_them(source, out, photos, text, expected):
    assert rewritten(source, out, "x.txt", text, photos, copies=1) == expected


def test_numbers_under_a_title_of_their_own_need_a_layout(source, out):
    build(source, "7.jpg", "9.jpg", {"x.txt": "ProductId,n\n7.0,1\n9.0,2"})
    with pytest.raises(FancyPCAError, match="ProductId may name photos"):
        go(source, out)
    index = '{file: x.txt, columns: {ProductId: "{cell}.jpg"}}'
    go(build(source, {"fancypca.yaml": f'samples: {{photos: "*.jpg"}}\nindexes: {index}'}), out)
    assert (out / "x.txt").read_text() == "ProductId,n\n7_pca1,1\n9_pca1,2"


def test_a_count_on_the_first_line_follows(source, out):
    text = rewritten(source, out, "x.txt", "2\nBald Male\na1.jpg -1  1\nc3.jpg  1 -1\n")
    assert text.splitlines()[:3] == ["4", "Bald Male", "a1_pca1.jpg -1  1"]


@pytest.mark.parametrize("text", ["epoch,loss\n1,0.9\n2,0.8", "1 0.9\n2 0.8", "run_id,n\n1,2\n2,1"])
def test_bare_numbers_alone_make_no_index(source, out, text):
    go(build(source, "1.jpg", "2.jpg", {"results.csv": text}), out)
    assert names(out) == {"1_pca1.jpg", "2_pca1.jpg"}


def test_names_resolve_near_the_table(source, out):
    for name in "ab":
        build(source, f"{name}/1.ppm", f"{name}/2.ppm", {f"{name}/gt.csv": "1.ppm;0\n2.ppm;0"})
    go(source, out, exclude="a/2.ppm")
    assert (out / "a" / "gt.csv").read_text() == "1_pca1.ppm;0"
    assert (out / "b" / "gt.csv").read_text() == "1_pca1.ppm;0\n2_pca1.ppm;0"


def test_a_class_in_the_row_says_which_namesake_is_meant(source, out):
    files = {"test.csv": "1.jpg,cat\n2.jpg,dog"}
    build(source, "cat/1.jpg", "cat/2.jpg", "dog/1.jpg", "dog/2.jpg", files)
    with pytest.raises(FancyPCAError, match=r"1\.jpg could be cat/1\.jpg or dog/1\.jpg"):
        go(source, out)
    index = '{file: test.csv, columns: {1: "{2}/{cell}"}, split: test}'
    build(source, {"fancypca.yaml": f'samples: {{photos: "*/*.jpg"}}\nindexes: {index}'})
    assert shifted_sources(source, out) == {"cat/2.jpg", "dog/1.jpg"}


def test_a_frame_of_an_absent_video_is_not_anothers(source, out):
    frames = [f"seq{video}/img1/00000{n}" for video in range(12) for n in (1, 2)]
    lists = {"val.txt": "seq3/img1/000001\nseq99/img1/000002"}
    summary = go(build(source, *(f"{frame}.jpg" for frame in frames), lists), out)
    assert (summary.dataset.held_out, summary.dataset.absent_entries) == (1, 1)


def test_rows_of_absent_photos_are_dropped_and_counted(source, out):
    text = "id,n\nz9,0\na1,1\n,2\nsee the wiki,\ny8,3"
    build(source, *PHOTOS, {"train.csv": text})
    assert go(source, out).dataset.absent_entries == 2
    assert (out / "train.csv").read_text() == "id,n\na1_pca1,1\n,2\nsee the wiki,"


def test_one_photos_label_is_no_table(source, out):
    label = "a1.jpg,1\na1.jpg,2\nc3.jpg,3"
    go(build(source, *PHOTOS, {"images/a1.csv": label}), out)
    assert (out / "images" / "a1_pca1.csv").read_text() == label


def test_a_table_is_no_label_of_a_chart(source, out):
    text = rewritten(source, out, "labels.csv", "a1.jpg,1\nc3.jpg,2", [*PHOTOS, "labels.jpg"])
    assert len(text.splitlines()) == 4


def test_a_column_of_masks_with_names_of_their_own(source, out):
    records = [{"cut": f"x/{n}.png", "shot": photo} for n, photo in enumerate(PHOTOS)]
    build(source, *PHOTOS, {f"x/{n}.png": regions(n) for n in range(3)})
    assert shifted_sources(build(source, {"x.json": json.dumps(records)}), out) == set(PHOTOS)
    for n, record in enumerate(json.loads((out / "x.json").read_text())):
        assert (out / record["cut"]).read_bytes() == regions(n)
        assert record["shot"] == PHOTOS[n].replace(".jpg", "_pca1.jpg")


def test_every_image_in_a_list_of_them_follows(source, out):
    text = rewritten(source, out, "metadata.jsonl", json.dumps({"file_names": PHOTOS}))
    assert [json.loads(line)["file_names"] for line in text.splitlines()] == [
        [name.replace(".jpg", f"_pca{n}.jpg") for name in PHOTOS] for n in (1, 2)
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('a1.jpg\tx\nc3.jpg\tx\n["a1.jpg", "c3.jpg"]\tx', "unlike the others"),
        ("a1.jpg\nb 2.jpg\nc3.jpg\n1 2 30 40", "unlike the others"),
        ("a1.jpg\tx\nc3.jpg\tx\ncafé.jpg\tx".encode("latin-1"), "not UTF-8"),
    ],
)
def test_a_line_that_cannot_follow_its_photo_stops_the_run(source, out, text, cause):
    with pytest.raises(FancyPCAError, match=cause):
        go(build(source, *PHOTOS, "images/café.jpg", {"train.txt": text}), out)


@pytest.mark.parametrize(
    "files",
    [
        {"train_labels.csv": "a1.jpg,x\nb 2.jpg,x", "test_labels.csv": "c3.jpg,x"},
        {"x.trainImages.txt": "a1.jpg", "x.devImages.txt": "c3.jpg"},
        {"trainlist.txt": "a1", "testlist.txt": "c3"},
        {"x.csv": "file,set\na1.jpg,train\nc3.jpg,Validation"},
        {"x.csv": "file,split\na1.jpg,train\nc3.jpg,test_unseen"},
        {"x.csv": "file,train\na1.jpg,1\nb 2.jpg,1\nc3.jpg,0"},
        {"x.csv": "a1.jpg,TRAIN\nc3.jpg,TEST"},
        {"train.csv": "file,is_valid\na1.jpg,False\nc3.jpg,True"},
        {"x.jsonl": '{"f": "a1.jpg", "split": "train"}\n{"f": "c3.jpg", "split": "dev"}'},
    ],
)
def test_tables_give_splits(source, out, files):
    assert shifted_sources(build(source, *PHOTOS, files), out) == set(PHOTOS[:2])
    assert all("c3" in (out / n).read_text() for n, text in files.items() if "c3" in text)


@pytest.mark.parametrize(
    "files",
    [
        {"gallery.txt": "a1.jpg\nc3.jpg"},
        {"test_predictions.csv": "a1.jpg,x\nc3.jpg,y"},
        {"x.csv": "file,split_ends\na1.jpg,0\nc3.jpg,1"},
        {"x.csv": "file,car,train\na1.jpg,1,0\nc3.jpg,0,1"},
        {"x.csv": "file,status\na1.jpg,valid\nc3.jpg,valid"},
    ],
)
def test_tables_that_only_sound_like_splits(source, out, files):
    assert shifted_sources(build(source, *PHOTOS, files), out) == set(PHOTOS)


def test_a_photo_that_was_moved_to_val_keeps_its_row(source, out):
    build(source, "train/a1.jpg", "val/b2.jpg", {"train.csv": "a1.jpg,x\nb2.jpg,y"})
    assert shifted_sources(source, out) == {"train/a1.jpg"}
    assert (out / "train.csv").read_text() == "a1_pca1.jpg,x\nb2.jpg,y"


@pytest.mark.parametrize(
    ("train", "held"),
    [
        *((["train/a.jpg"], [f"{n}/b.jpg"]) for n in "dev eval evaluation holdout".split()),
        (["box_train/a.jpg"], ["box_test/b.jpg", "query/c.jpg", "gallery/d.jpg"]),
        (["DUTS-TR/a.jpg"], ["DUTS-TE/b.jpg"]),
        (["imagesTr/a.jpg"], ["imagesTs/b.jpg"]),
        (["a. Training Set/a.jpg"], ["b. Testing Set/b.jpg"]),
        (["train_0.jpg", "train_1.jpg"], ["test_0.jpg", "val_7.jpg"]),
        (["gallery/a.jpg", "dev/b.jpg", "TE/c.jpg", "test_0.jpg"], []),
        (["train/a.jpg", "truck/b.jpg", "test_tube/c.jpg", "art_gallery/d.jpg"], []),
        (["train/x/a.jpg", "dog/x/b.jpg", "test_tube/x/c.jpg", "gallery/x/d.jpg"], []),
        (["train_cropped/x/a.jpg"], ["test_raw/x/b.jpg"]),
        (["train_images/a.jpg", "unlabeled/b.jpg"], ["public_test_images/c.jpg"]),
        (["train/train_1.jpg", "train/test_1.jpg"], ["val/a.jpg"]),
        (["train_0.jpg", "truck_0.jpg", "test_tube_0.jpg"], []),
    ],
)
def test_names_give_splits_only_beside_a_training_one(source, out, train, held):
    assert shifted_sources(build(source, *train, *held), out) == set(train)
    assert all(tree(out)[name] == tree(source)[name] for name in held)


@pytest.mark.parametrize(
    ("others", "unknown"),
    [
        (["box_train/a.jpg", "box_test/b.jpg", "query/c.jpg"], "gt_box"),
        (["seg_train/sea/a.jpg", "seg_test/sea/b.jpg"], "seg_pred"),
        (["train/sea/a.jpg"], "unseen/sea"),
    ],
)
def test_a_folder_of_no_known_split_beside_a_training_one(source, out, others, unknown):
    build(source, *others, f"{unknown}/x1.jpg")
    with pytest.raises(FancyPCAError, match="may be a split too"):
        shifted_sources(source, out)
    assert shifted_sources(source, out, hold_out=unknown) == {others[0]}


@pytest.mark.parametrize("row", ["3 {}", "1 3 1 {}", "cat {} 7"])
@pytest.mark.parametrize("folder", ["bikes", "old bikes"])
def test_cells_before_a_name_with_a_folder_stay(source, out, row, folder):
    photos = [f"{folder}/a{n}.jpg" for n in range(3)]
    if " " in folder:
        row = "{} " + row.format("x")
    table = "".join(f"{row.format(name)}\n" for name in photos)
    shifted_sources(build(source, *photos, {"list.txt": table}), out)
    assert (out / "list.txt").read_text() == table.replace(".jpg", "_pca1.jpg")


@pytest.mark.parametrize(
    "files",
    [
        {"car_model_train.csv": "file,n\na1.jpg,1", "car_model_test.csv": "file,n\nb2.jpg,1"},
    ],
)
def test_splits_under_words_that_may_mean_something_else(source, out, files):
    assert shifted_sources(build(source, "a1.jpg", "b2.jpg", files), out) == {"a1.jpg"}


def test_a_flag_that_may_be_a_split_or_a_class(source, out):
    table = {"x.csv": "file,test,malignant\na1.jpg,0,1\nb2.jpg,1,0\nc3.jpg,0,0"}
    with pytest.raises(FancyPCAError, match="splits that are not known"):
        shifted_sources(build(source, "a1.jpg", "b2.jpg", "c3.jpg", table), out)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("7 /home/me/images/{}.jpg", "7 ./images/{}_pca1.jpg"),
        ("My Drive/data/images/{}.jpg 7", "./images/{}_pca1.jpg 7"),
    ],
)
def test_only_the_folders_of_another_machine_are_respelled(source, out, row, expected):
    text, wanted = ("\n".join(map(each.format, ["a1", "b2"])) for each in (row, expected))
    photos = ["images/a1.jpg", "images/b2.jpg"]
    assert rewritten(source, out, "train.txt", text, photos, copies=1) == wanted


def test_the_pictures_that_a_trainer_left_beside_the_splits(source, out):
    build(source, "train/a.jpg", "val/b.jpg", "runs/detect/train/train_batch0.jpg")
    assert shifted_sources(source, out) == {"train/a.jpg"}


def test_what_is_carried_keeps_its_row_and_its_split(source, out):
    build(source, *PHOTOS, {"val.txt": "c3", "x.csv": "id,n\na1,1\nb 2,2"})
    assert shifted_sources(source, out, carry=["val.txt", "a1.jpg"]) == {PHOTOS[1]}
    assert (out / "x.csv").read_text() == "id,n\na1,1\nb 2_pca1,2"


@needs_posix
def test_splits_that_are_links(source, out):
    build(source, "all/x/a.jpg", "all/y/b.jpg")
    (source / "train").symlink_to("all/x")
    (source / "val").symlink_to("all/y")
    assert shifted_sources(source, out) == {"all/x/a.jpg"}


def test_a_name_that_is_repeated_with_another_machines_folder_follows_too(source, out):
    files = [photo.removeprefix("images/") for photo in PHOTOS]
    tasks = [{"file_upload": file, "data": {"image": f"/upload/1/{file}"}} for file in files]
    copies = json.loads(rewritten(source, out, "export.json", json.dumps(tasks)))
    assert len(copies) == 6
    for task in copies:
        assert (out / task["data"]["image"]).samefile(out / "images" / task["file_upload"])


CONFIGS = """configs:
- config_name: default
  data_files: [{split: train, path: a/*}, {split: test, path: b/*}]
"""


@pytest.mark.parametrize(
    "files",
    [
        {"README.md": f"---\n{CONFIGS}---\nText"},
        {".huggingface.yaml": CONFIGS},
        {"data.yaml": "base: &base {val: b}\n<<: *base\ntrain: a\nnc: 1"},
    ],
)
def test_splits_that_only_a_yaml_gives(source, out, files):
    assert shifted_sources(build(source, "a/x.jpg", "b/y.jpg", files), out) == {"a/x.jpg"}
    assert min(files) in names(out)


def test_a_union_is_no_alternative_split(source, out):
    lists = {"train.txt": "a1", "val.txt": "c3", "trainval.txt": "a1\nc3"}
    assert shifted_sources(build(source, *PHOTOS, lists), out) == set(PHOTOS[:2])


def test_alternative_splits_are_settled_by_keeping_one(source, out):
    lists = {"train1.txt": "a1", "val1.txt": "c3", "train2.txt": "c3", "val2.txt": "a1"}
    with pytest.raises(FancyPCAError, match="alternative splits"):
        go(build(source, *PHOTOS, lists), out)
    assert shifted_sources(source, out, exclude=["train2.txt", "val2.txt"]) == set(PHOTOS[:2])


def test_a_table_whose_later_rows_lie_in_other_folders(source, out):
    photo = (build(source, "0/p0.jpg") / "0/p0.jpg").read_bytes()
    build(source, {f"{n // 250}/p{n}.jpg": photo for n in range(1500)})
    text = rewritten(source, out, "x.csv", "\n".join(f"p{n},1" for n in range(1500)), [], copies=1)
    assert text == "\n".join(f"p{n}_pca1,1" for n in range(1500))


def test_a_table_that_is_named_like_a_class_map(source, out):
    stems = [f"scene_{number:04}" for number in range(12)]
    text = "\n".join(f"{stem} airport" for stem in stems)
    found = rewritten(source, out, "categories.txt", text, [f"images/{s}.jpg" for s in stems])
    assert found == repeated("* airport", stems, "\n")


def test_a_name_in_a_list_follows_too(source, out):
    form = '{"file_name": "*.jpg", "seen_in": ["*.jpg"]}'
    text = "\n".join(form.replace("*", stem) for stem in ("a1", "c3"))
    found = rewritten(source, out, "x.jsonl", text, ["a1.jpg", "c3.jpg"])
    assert found == repeated(form, ["a1", "c3"], "\n")
