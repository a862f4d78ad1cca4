"""Labels, masks and photos of one scene: the series that share their ids with photos."""

import io

import numpy as np
import pytest
from helpers import (
    as_image,
    build,
    depth,
    encoded,
    go,
    mask,
    names,
    photo,
    regions,
    rows,
    run_augment,
    save,
    shifted_sources,
    tree,
)

from fancypca_cli import FancyPCAError, fit

IDS = range(1, 5)


def each(form, content=None):
    if content is None:
        return [form.format(n) for n in IDS]
    return {form.format(n): content(n) for n in IDS}


def draws(out):
    return {row["source"]: tuple(row["alpha"]) for row in rows(out) if "alpha" in row}


@pytest.mark.parametrize(
    ("photos", "labels", "copy"),
    [
        ("{}.jpg", "{}.cls", "1_pca1.cls"),
        ("pics/{}.jpg", "annots/{}.mat", "annots/1_pca1.mat"),
        ("pics/{}.jpg", "points/{}.npy", "points/1_pca1.npy"),
        ("f-{}.color.jpg", "f-{}.pose.txt", "f-1_pca1.pose.txt"),
        ("a/img_{}.jpg", "b/gt_img_{}.txt", "b/gt_img_1_pca1.txt"),
        ("a/image_0{}.jpg", "b/annotation_0{}.mat", "b/annotation_01_pca1.mat"),
        ("case{}/image.png", "case{}/label.txt", "case1/label_pca1.txt"),
        ("{}/front.jpg", "{}/keypoints.json", "1/keypoints_pca1.json"),
        ("a/img{}.jpg", "b/gt_img{}.mat", "b/gt_img1_pca1.mat"),
        ("a/case{}_0000.png", "b/case{}.pts", "b/case1_pca1.pts"),
    ],
)
def test_a_series_that_pairs_with_photos_is_their_labels(source, out, photos, labels, copy):
    go(build(source, *each(photos), each(labels, str)), out)
    assert (out / copy).read_text() == "1"
    assert len(names(out)) == 8


@pytest.mark.parametrize("suffix", [".py", ".docx", ".MOV", ".xmp", ".jpg.xmp", ".AAE"])
def test_what_is_never_a_label(source, out, suffix):
    summary = go(build(source, *each("{}.jpg"), each("{}" + suffix, str)), out)
    assert names(out) == set(each("{}_pca1.jpg"))
    assert summary.dataset.left_behind == each("{}" + suffix)


def array(shape):
    buffer = io.BytesIO()
    np.save(buffer, np.zeros(shape, np.uint8))
    return lambda number: buffer.getvalue()


def test_an_array_of_a_photos_pixels_is_left_behind(source, out):
    summary = go(build(source, *each("{}.jpg"), each("{}.npy", array((32, 48, 3)))), out)
    assert (names(out), summary.dataset.left_behind) == (set(each("{}_pca1.jpg")), each("{}.npy"))


@pytest.mark.parametrize("content", [str, array((32, 48)), array((4, 4, 6))])
def test_any_other_array_beside_a_photo_is_a_doubt(source, out, content):
    with pytest.raises(FancyPCAError, match="may be a label, or a cache"):
        go(build(source, *each("{}.jpg"), each("{}.npy", content)), out)


def test_unless_it_is_named_like_a_label(source, out):
    go(build(source, *each("{}.jpg"), each("{}_depth.npy", array((32, 48)))), out)
    assert "1_pca1_depth.npy" in names(out)


def test_labels_that_are_named_in_two_ways(source, out):
    go(build(source, *each("a{}.jpg"), {"a1.txt": "", "a2.txt": "", "a3.jpg.txt": ""}), out)
    assert {"a1_pca1.txt", "a3_pca1.jpg.txt"} < names(out)


def test_a_label_stays_with_its_own_class(source, out):
    build(source, "cat/2.jpg", "dog/1.jpg", {"cat/1.txt": "cat", "labels/cat/1.xml": "<cat/>"})
    go(build(source, {"cat/2.txt": "cat", "labels/cat/2.xml": "<cat/>"}), out)
    assert not [name for name in names(out) if name.startswith(("cat/1", "labels/cat/1"))]


def test_a_label_stays_in_its_own_split(source, out):
    files = {"labels/train/1.txt": "", "labels/val/1.txt": "", "labels/val/2.txt": ""}
    go(build(source, "images/train/1.jpg", "images/train/2.jpg", "images/val/1.jpg", files), out)
    assert {n for n in names(out) if ".txt" in n} == {"labels/train/1_pca1.txt", "labels/val/1.txt"}


def test_among_many_videos_each_frame_has_its_own_label(source, out):
    for video in range(20):
        build(source, *each(f"seq{video}/img1/{{}}.jpg"), each(f"seq{video}_pose/{{}}.txt", str))
    go(source, out, hold_out="seq7", exclude="seq12")
    assert names(out / "seq7_pose") == set(each("{}.txt"))
    assert names(out / "seq1_pose") == set(each("{}_pca1.txt"))
    assert not (out / "seq12_pose").exists()


def test_a_yaml_label_follows_its_photos_name(source, out):
    go(build(source, "a.png", {"a.yaml": "file: x/a.png\nother: data.png"}), out)
    assert (out / "a_pca1.yaml").read_text() == "file: x/a_pca1.png\nother: data.png"


def smooth_grey(seed):
    return encoded(photo(100 + seed, channels=1), "PNG")


@pytest.mark.parametrize(
    ("photos", "masks", "content", "copy"),
    [
        ("a/{}.jpg", "b/{}.png", regions, "b/1_pca1.png"),
        ("a/{}.jpg", "a/{}.png", regions, "a/1_pca1.png"),
        ("a/{}.jpg", "b/{}.jpg", lambda n: regions(n, (480, 320), "JPEG"), "b/1_pca1.jpg"),
        ("a/{}.jpg", "b/{}.png", depth, "b/1_pca1.png"),
        ("a/{}.jpg", "a/{}.png", smooth_grey, "a/1_pca1.png"),
        ("a/0{}_left.png", "b/0{}_first.gif", regions, "b/01_pca1_first.gif"),
        ("a/img_{}.png", "a/mask_{}.png", regions, "a/mask_1_pca1.png"),
        ("{}/rgb.png", "{}/depth.png", depth, "1/depth_pca1.png"),
        ("a/img_0{}.png", "b/gt_img_0{}_L.png", regions, "b/gt_img_01_pca1_L.png"),
        ("a/{}.png", "disp/{}.pfm", lambda n: b"Pf %d" % n, "disp/1_pca1.pfm"),
    ],
)
def test_masks_are_known_by_content_and_a_twin(source, out, photos, masks, content, copy):
    build(source, *each(photos), each(masks, content))
    assert shifted_sources(source, out, alpha_scale=1) == set(each(photos))
    assert (out / copy).read_bytes() == content(1)
    assert fit(source).fitted.images == 4


def test_the_number_goes_where_all_the_names_of_a_sample_agree(source, out):
    masks = each("one/2{}_manual1.gif", regions) | each("mask/2{}_training_mask.gif", regions)
    go(build(source, *each("images/2{}_training.tif"), masks), out)
    assert {name for name in names(out) if "21" in name} == {
        "images/21_pca1_training.tif",
        "one/21_pca1_manual1.gif",
        "mask/21_pca1_training_mask.gif",
    }


@pytest.mark.parametrize(
    "others",
    [
        each("sketch/{}.png", lambda n: regions(n, (30 + n, 32))),
        each("sketch/9{}.png", regions),
        each("mask/{}.jpg", lambda n: encoded(photo(50 + n), "JPEG")),
    ],
    ids=["another shape", "other ids", "a class called mask"],
)
def test_pictures_that_are_no_masks(source, out, others):
    build(source, *each("street/{}.jpg"), others)
    assert len(shifted_sources(source, out)) == 8


@pytest.mark.parametrize(
    ("named", "others"),
    [
        ("mask/{}.jpg", "normal/image_{}.jpg"),
        ("boxes/{}.jpg", "pictures/{}.jpg"),
        ("price_labels/{}.png", "product_photos/{}.jpg"),
        ("Ford GT/{}.png", "Audi TT/{}.jpg"),
    ],
)
def test_a_name_alone_makes_no_mask_of_a_colour_photo(source, out, named, others):
    assert len(shifted_sources(build(source, *each(named), *each(others)), out)) == 8


@pytest.mark.parametrize(
    "others",
    [
        each("sketch/sketch_{}.png", regions),
        each("alpha/{}.png", smooth_grey),
        each("masks/{}.png", lambda n: encoded(photo(50 + n), "PNG")),
    ],
    ids=["another start", "soft and grey", "colourful"],
)
def test_pictures_that_may_be_masks_stop_the_run(source, out, others):
    build(source, *each("images/{}.jpg"), others)
    with pytest.raises(FancyPCAError, match="may be their masks"):
        go(source, out)
    folder = min(others).partition("/")[0]
    assert go(source, out, masks=folder).dataset.labels == 4
    assert go(source, out.with_name("photos"), photos=folder).photos == 8


def test_one_flat_picture_among_classes(source, out):
    build(source, *each("cats/{}.jpg"), *each("dogs/1{}.jpg"), {"dogs/4.png": regions()})
    assert len(shifted_sources(source, out)) == 9


def test_one_stray_picture_unpairs_nothing(source, out):
    files = each("yolo/a{}.txt", str) | each("masks/a{}_mask.png", regions)
    go(build(source, *each("images/a{}.jpg"), "yolo/chart.jpg", "docs/new_mask.jpg", files), out)
    assert {"yolo/a1_pca1.txt", "masks/a1_pca1_mask.png"} < names(out)


def test_all_the_masks_of_a_few_photos(source, out):
    build(source, *each("a/{}.jpg"), {f"b/{n}.png": regions(n) for n in range(60)})
    assert shifted_sources(source, out) == set(each("a/{}.jpg"))


def test_a_label_with_a_word_for_a_name(source, out):
    files = {f"labels/{stem}.txt": "" for stem in ("cat", "dog", "test")}
    go(build(source, "images/cat.jpg", "images/dog.jpg", "images/test.jpg", files), out)
    assert "labels/test_pca1.txt" in names(out)


def test_x_rays_are_photos_and_have_masks(source, out):
    build(source, each("normal/{}.png", depth), each("ill/1{}.png", depth))
    build(source, each("lungs/{}.png", regions))
    photos = {*each("normal/{}.png"), *each("ill/1{}.png")}
    assert shifted_sources(source, out, white=16383) == photos


def test_photos_that_tie_all_take_the_mask(source, out):
    build(source, *each("before/{}.png"), *each("after/{}.png"), each("change/{}.png", regions))
    go(source, out, exclude="before")
    assert names(out) == {*each("after/{}_pca1.png"), *each("change/{}_pca1.png")}


def test_photos_can_be_named(source, out):
    build(source, *each("photo/{}.jpg"), each("sketch/{}.png", regions))
    assert len(shifted_sources(source, out, photos="sketch")) == 8


def scenes(source, one, other, change, count=4):
    for n in range(count):
        pixels = photo(n, (96, 64))
        save(source / one.format(n), pixels)
        save(source / other.format(n), change(pixels))
    return source


@pytest.mark.parametrize(
    ("one", "other", "change", "copy"),
    [
        (
            "HR/00{}.png",
            "LR/X2/00{}x2.png",
            lambda p: as_image(p).reduce(2),
            "LR/X2/001_pca1x2.png",
        ),
        ("gt/{}.png", "input/{}.png", lambda p: p // 8, "input/1_pca1.png"),
        ("a{}_left.jpg", "a{}_right.jpg", lambda p: np.roll(p, 3, 1), "a1_pca1_right.jpg"),
        ("norain-{}.png", "rain-{}.png", lambda p: p | 16, "rain-1_pca1.png"),
    ],
)
def test_photos_of_one_scene_share_the_first_ones_draw(source, out, one, other, change, copy):
    go(scenes(source, one, other, change), out)
    go(source, alone := out.with_name("plain"), plain=True)
    for n in range(4):
        first, second = one.format(n), other.format(n)
        assert draws(out)[first] == draws(out)[second] == draws(alone)[first]
    assert copy in names(out)


@pytest.mark.parametrize("videos", [2, 4, 12])
def test_scenes_are_found_in_each_video(source, out, videos):
    for video in range(videos):
        for n in range(2):
            save(source / f"v{video}/sharp/{n}.png", pixels := photo(2 * video + n))
            save(source / f"v{video}/dim/{n}.png", pixels // 2)
    go(source, out)
    assert len(set(draws(out).values())) == 2 * videos
    assert draws(out)["v1/dim/1.png"] == draws(out)["v1/sharp/1.png"]


def test_classes_whose_photos_are_all_alike_stay_apart(source, out):
    for seed, name in enumerate([*each("man/{}.png"), *each("woman/{}.png")], 1):
        save(source / name, photo(0) // 4 * 3 + photo(seed) // 4)
    go(source, out)
    assert len(set(draws(out).values())) == 8


def test_a_draw_that_becomes_shared_needs_overwrite(source, out):
    go(scenes(source, "a/{}.png", "b/{}.png", lambda pixels: pixels), out, plain=True)
    with pytest.raises(FancyPCAError, match=r"shares its draw.*--overwrite"):
        go(source, out)
    go(source, out, overwrite=True)
    assert tree(out / "a") == tree(out / "b")


def test_a_scene_is_held_out_whole(source, out):
    scenes(source, "a/{}.png", "b/{}.png", lambda pixels: pixels // 2)
    build(source, {"test.txt": "a/3.png"})
    assert shifted_sources(source, out) == {f"{f}/{n}.png" for f in "ab" for n in range(3)}


def test_the_places_in_a_google_photos_export_stay_behind(source, out):
    stems = ["IMG_1", "IMG_2", "IMG_3"]
    places = {f"{stem}.jpg.json": {"title": stem, "geoData": {"latitude": 1.5}} for stem in stems}
    go(build(source, *(f"{stem}.jpg" for stem in stems), places), out)
    assert names(out) == {f"{stem}_pca1.jpg" for stem in stems}


def test_a_mask_keeps_its_bytes(source, out):
    run_augment(build(source, "images/a.jpg", {"masks/a.png": mask()}), out, "-n", 2)
    assert tree(out / "masks") == {"a_pca1.png": mask(), "a_pca2.png": mask()}


def test_a_label_per_copy(source, out):
    run_augment(build(source, "a.jpg", {"a.txt": "0 .5 .5 .1 .1"}), out, "-n", 2)
    assert [(out / f"a_pca{n}.txt").read_text() for n in (1, 2)] == ["0 .5 .5 .1 .1"] * 2
