"""Which files are photos, labels, masks or held out, in trees shaped like well-known sets."""

import json
import os
from collections import Counter

import numpy as np
import pytest
from helpers import build, mask, names, photo, rows, run_augment, save, shifted_sources, tree

from fancypca_cli import FancyPCAError, augment, fit


def test_cityscapes(source, out):
    for split, frame in (
        ("train", "aachen/aachen_000000_000019"),
        ("val", "lindau/lindau_000001_000019"),
    ):
        labels = {f"gtFine/{split}/{frame}_gtFine_labelIds.png": mask()}
        labels[f"gtFine/{split}/{frame}_gtFine_polygons.json"] = {"objects": []}
        build(source, f"leftImg8bit/{split}/{frame}_leftImg8bit.png", labels)
    assert len(shifted_sources(source, out)) == fit(source).fitted.images == 1
    assert len(names(out)) == 6
    for image in out.glob("leftImg8bit/*/*/*"):  # as torchvision finds a target
        start = str(image.relative_to(out / "leftImg8bit")).split("_leftImg8bit")[0]
        assert (out / "gtFine" / f"{start}_gtFine_labelIds.png").read_bytes() == mask()
        assert (out / "gtFine" / f"{start}_gtFine_polygons.json").exists()


def test_ade20k(source, out):
    masks = {"annotations/training/t_1.png": mask(1), "annotations/validation/v_1.png": mask(2)}
    build(source, "images/training/t_1.jpg", "images/validation/v_1.jpg", masks)
    assert shifted_sources(source, out, copies=2) == {"images/training/t_1.jpg"}
    assert tree(out / "annotations" / "training") == {f"t_1_pca{n}.png": mask(1) for n in (1, 2)}
    assert tree(out / "annotations" / "validation") == {"v_1.png": mask(2)}
    assert tree(out / "images" / "validation") == tree(source / "images" / "validation")


@pytest.mark.parametrize(
    ("picture", "label", "copy"),
    [
        ("a.jpg", "a_mask.png", "a_pca1_mask.png"),
        ("a.jpg", "a_seg.png", "a_pca1_seg.png"),
        ("a (1).png", "a (1)_mask_1.png", "a (1)_pca1_mask_1.png"),
        ("7_sat.jpg", "7_mask.png", "7_pca1_mask.png"),
        ("images/a.jpg", "annotations/trimaps/a.png", "annotations/trimaps/a_pca1.png"),
        ("images/a.jpg", "annotations/other/a.png", "annotations/other/a_pca1.png"),
        ("train/a.jpg", "train_masks/a_mask.gif", "train_masks/a_pca1_mask.gif"),
        ("x/JPEGImages/a.jpg", "x/SegmentationClass/a.png", "x/SegmentationClass/a_pca1.png"),
        ("Images/a.jpg", "GT/a.jpg", "GT/a_pca1.jpg"),
        ("a.jpg", "a.caption", "a_pca1.caption"),
        ("a.jpg", "a.jpg.txt", "a_pca1.jpg.txt"),
        ("a.b.JPG", "a.b.TXT", "a.b_pca1.TXT"),
        ("images/x/a.jpg", "labels/x/a.txt", "labels/x/a_pca1.txt"),
    ],
)
def test_pairs(source, out, picture, label, copy):
    build(source, picture, {label: mask()})
    assert shifted_sources(source, out) == {picture}
    assert (out / copy).read_bytes() == mask()
    assert len(names(out)) == 2


def test_one_stem_in_many_folders(source, out):
    for n in range(3):
        build(source, f"JPEGImages/clip{n}/0.jpg", {f"Annotations/clip{n}/0.png": mask(n)})
    shifted_sources(source, out, exclude="JPEGImages/clip1")
    masks = {name: data for name, data in tree(out / "Annotations").items() if data}
    assert masks == {f"clip{n}/0_pca1.png": mask(n) for n in (0, 2)}


@pytest.mark.parametrize(
    "pictures",
    [
        ["masks/0.png", "no_masks/0.png"],
        ["images/masks/0.jpg", "images/no_masks/0.jpg"],
        ["train/mask/0.png", "train/without_mask/0.png"],
        ["anna.jpg", "anna_mask.jpg"],
        ["valid/0.jpg", "invalid/0.jpg"],
        ["train_station/0.jpg", "test_tube/0.jpg"],
    ],
)
def test_classes_that_only_sound_special(source, out, pictures):
    assert shifted_sources(build(source, *pictures), out) == set(pictures)


def test_a_folder_called_test_among_classes_is_a_doubt(source, out):
    build(source, "test/0.jpg", "exam/0.jpg")
    assert "may be a class" in run_augment(source, out, code=2).stderr
    assert shifted_sources(source, out, photos="test") == {"test/0.jpg", "exam/0.jpg"}
    assert shifted_sources(source, out.with_name("split"), hold_out="test") == {"exam/0.jpg"}


@pytest.mark.parametrize(
    ("train", "held"),
    [
        ("cat/a.jpg", "val/cat/b.jpg"),
        ("images/a.jpg", "test_images/b.jpg"),
        ("development/a.jpg", "Validation/b.jpg"),
        ("img_1.jpg", "val_1.jpg"),
        ("our485/low/a.jpg", "eval15/low/b.jpg"),
        ("train/Clip_Train_1/a.jpg", "val/Clip_Val_1/b.jpg"),
    ],
)
def test_validation_needs_no_folder_called_train(source, out, train, held):
    assert shifted_sources(build(source, train, held), out) == {train}


def test_a_listed_face_mask_set(source, out):
    build(source, "masks/0.jpg", "no_masks/0.jpg", {"train.txt": "masks/0.jpg 1\nno_masks/0.jpg 0"})
    assert len(shifted_sources(source, out)) == 2


def test_a_mask_with_no_partner_is_carried_over(source, out):
    build(source, "images/a.jpg", {"masks/z.png": mask()})
    assert "--masks masks " in run_augment(source, out, code=2).stderr
    assert "masks/z.png, match no photo" in run_augment(source, out, "--masks", "masks").stderr
    assert tree(out / "masks") == {"z.png": mask()}


@pytest.mark.parametrize(
    ("train", "held"),
    [
        ("train", "val"),
        ("set-train", "set-test-dev"),
        ("Training", "Testing"),
        ("train2017", "val2017"),
        ("seg_train/x", "seg_test/x"),
        ("a/trainA", "a/testA"),
    ],
)
def test_held_out_folders(source, out, train, held):
    build(source, f"{train}/a.jpg", f"{held}/a.jpg", {f"{held}/a.txt": "label"})
    assert shifted_sources(source, out, format="png") == {f"{train}/a.jpg"}
    assert tree(out / held) == tree(source / held)
    assert fit(source).to_json() == fit(source / train).to_json()
    assert shifted_sources(source / held, out.with_name("named")) == {"a.jpg"}


def test_options_name_what_was_missed(source, out):
    build(source, "day/a.jpg", "night/b.jpg", {"truth/a.png": mask(1), "truth/b.png": mask(2)})
    run_augment(source, out, "--masks", "truth", "--hold-out", "night")
    assert names(out) == {"day/a_pca1.jpg", "truth/a_pca1.png", "night/b.jpg", "truth/b.png"}
    assert (out / "truth" / "a_pca1.png").read_bytes() == mask(1)


def test_plain_guesses_nothing(source, out):
    pictures = ["train/images/a.jpg", "train/masks/a.png", "val/b.jpg"]
    build(source, *pictures, {"val/b.txt": "", "README.md": ""})
    assert shifted_sources(source, out, plain=True) == set(pictures)
    assert len(names(out)) == 3


def test_only_known_documents_are_carried_and_the_rest_are_named(source, out):
    carried = dict.fromkeys(["README.md", "LICENSE", "classes.txt", "obj.names"], "text")
    build(source, "a.jpg", carried, {"secrets.env": "", "people.csv": "file,name\na.jpg,x"})
    stderr = run_augment(source, out).stderr
    assert names(out) == {"a_pca1.jpg", "people.csv", *carried}
    assert "passed over: 1 .env" in stderr
    assert "The first of them: secrets.env." in stderr


@pytest.mark.parametrize(
    ("copies", "originals", "each"), [(2, False, 14), (1, True, 14), (0, True, 7)]
)
def test_balance(source, out, copies, originals, each):
    sizes = {"big": 7, "middle": 3, "small": 1}
    pictures = [f"train/{name}/{n}.jpg" for name, size in sizes.items() for n in range(size)]
    build(source, *pictures, "val/small/0.jpg", {"train/small/0.txt": ""})
    augment(source, out, stats="imagenet", copies=copies, keep_originals=originals, balance=True)
    assert [len(list(out.glob(f"train/{name}/*.jpg"))) for name in sizes] == [each] * 3
    assert len(list(out.glob("train/small/*.txt"))) == each
    spread = Counter(row["source"] for row in rows(out) if "middle" in row["source"]).values()
    assert max(spread) - min(spread) == 1


def test_a_photo_that_becomes_held_out_loses_its_copies(source, out):
    build(source, "a.jpg", "b.jpg")
    run_augment(source, out)
    build(source, {"val.txt": "b.jpg"})
    with pytest.raises(FancyPCAError, match="--overwrite"):
        augment(source, out, stats="imagenet")
    run_augment(source, out, "--overwrite")
    assert names(out) == {"a_pca1.jpg", "b.jpg", "val.txt"}


def test_dry_run_gives_each_folders_role_and_reason(source, out):
    build(source, "images/train/a.jpg", "images/val/b.jpg", {"masks/train/a.png": mask()})
    folders = json.loads(run_augment(source, out, "--dry-run", "--json").stdout)["folders"]
    assert [list(folder.values()) for folder in folders] == [
        ["images/train", "photos", 1, "augmented"],
        ["images/val", "held out", 1, "val beside train"],
        ["masks/train", "masks", 1, "named like masks, and after photos"],
    ]


@pytest.mark.parametrize(
    ("photos", "masks"),
    [
        ("bottle/test/broken/{}.png", "bottle/ground_truth/broken/{}_mask.png"),
        ("ISIC_Training_Input/{}.png", "ISIC_Training_GroundTruth/{}_segmentation.png"),
        ("training/image_2/{}.png", "training/semantic/{}.png"),
    ],
)
def test_masks_in_a_folder_of_any_name_are_known_by_their_look(source, out, photos, masks):
    for n in range(3):
        build(source, photos.format(n), f"bottle/train/good/{n}.png")
        save(source / masks.format(n), np.tri(32, 48, n, np.uint8))
    partner_is_held_out = "test" in photos
    assert len(shifted_sources(source, out)) == (3 if partner_is_held_out else 6)
    copy = masks.format(1 if partner_is_held_out else "1_pca1")
    assert (out / copy).read_bytes() == (source / masks.format(1)).read_bytes()


def test_flat_classes_are_not_masks(source, out):
    for n in range(3):
        save(source / f"wedge/{n}.png", np.tri(32, 48, n, np.uint8))
        save(source / f"steps/{n}.png", np.tri(32, 48, n, np.uint8) * photo(n)[..., 0])
        save(source / f"blank/{n}.png", np.zeros((32, 48), np.uint8))
    assert len(shifted_sources(source, out)) == 9


def test_unlabelled_photos_beside_the_training_folder_are_no_class(source, out):
    build(source, "seg_train/a/0.jpg", "seg_train/a/1.jpg", "seg_train/b/0.jpg", "seg_pred/0.jpg")
    augment(source, out, stats="imagenet", balance=True)
    assert len(os.listdir(out / "seg_train" / "b")) == 2
    assert len(os.listdir(out / "seg_pred")) == 1


def test_balance_names_the_folders_that_it_takes_for_classes(source, out):
    build(source, "art/cat/a.jpg", "art/dog/b.jpg", "real/cat/c.jpg")
    assert "Balanced 2 classes: art, real." in run_augment(source, out, "--balance").stderr
