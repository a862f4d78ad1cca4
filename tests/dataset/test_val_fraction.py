"""Split first, then augment."""

import json
import os
import re

import pytest
import yaml
from helpers import (
    build,
    encoded,
    go,
    names,
    needs_posix,
    photo,
    regions,
    rows,
    run_augment,
    save,
    stamps,
    tree,
)

from fancypca_cli import FancyPCAError, fit

JPEG = encoded(photo(), "JPEG")


def sources_in(folder):
    return {re.sub(r"_pca\d+", "", name) for name in names(folder)}


def test_no_photo_is_on_both_sides_and_none_moves(source, out, tmp_path):
    build(source, {f"{kind}/{kind}{n}x.jpg": JPEG for kind in "ab" for n in range(100)})
    go(source, out, val_fraction=0.2, copies=2)
    held_out = names(out / "val")
    assert 25 < len(held_out) < 55
    assert sources_in(out / "train") == names(source) - held_out
    assert all((out / "val" / name).read_bytes() == JPEG for name in held_out)
    assert fit(source, val_fraction=0.2).fitted.images == 200 - len(held_out)

    old = names(source)
    build(source, {f"a/new{n}x.jpg": JPEG for n in range(50)})
    go(source, tmp_path / "later", val_fraction=0.2, seed=5)
    assert names(tmp_path / "later" / "val") & old == held_out


@pytest.mark.parametrize("fraction", [0.01, 0.99])
def test_each_class_of_two_is_on_both_sides(source, out, fraction):
    build(source, *(f"{kind}/{kind}{n}.jpg" for kind in "abcde" for n in range(2)))
    go(source, out, val_fraction=fraction, balance=True)
    assert sorted(os.listdir(out / "train")) == sorted(os.listdir(out / "val")) == list("abcde")


@needs_posix
def test_each_side_mirrors_source_with_whole_samples(source, out):
    for n in range(8):
        save(source / f"high/{n}.png", photo(n))
        save(source / f"low/{n}.png", photo(n) // 4)
        build(source, {f"masks/{n}.png": regions(n), f"labels/{n}.txt": str(n)})
    images = [{"id": n, "file_name": f"high/{n}.png"} for n in range(8)]
    table = "file,n\n" + "".join(f"low/{n}.png,{n}\n" for n in range(8))
    build(source, {"coco.json": {"images": images}, "x.csv": table, "README": "hello"})
    (source / "sharp").symlink_to("high")
    go(source, out, val_fraction=0.4, copies=2)

    for side in out / "train", out / "val":
        stems = sorted(name.removesuffix(".png") for name in names(side / "high"))
        for folder in "low", "masks", "labels", "sharp":
            assert sorted(name.split(".")[0] for name in os.listdir(side / folder)) == stems != []
        listed = [
            image["file_name"] for image in json.loads((side / "coco.json").read_text())["images"]
        ]
        assert listed == [f"high/{stem}.png" for stem in stems]
        assert (side / "x.csv").read_text().split()[1:] == [f"low/{s}.png,{s[0]}" for s in stems]
        assert (side / "README").read_text() == "hello"
    assert {row["output"] for row in rows(out)} == names(out)

    before = tree(out), stamps(out)
    go(source, out, val_fraction=0.4, copies=2)
    assert (tree(out), stamps(out)) == before


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": "train: images\nnames: [cat, 'no']"},
        {"data.yaml": "path: /old\ntrain: images\nval: images\nnames: [cat, 'no']"},
        {"data.yaml": "train: ../images\nval: ../valid/images\nnames: [cat, 'no']"},
        {"classes.txt": "cat\r\nno\r\n"},
    ],
)
def test_a_yolo_yaml_on_top_names_both_sides(source, out, files):
    for n in range(6):
        build(source, f"images/{n}.jpg", {f"labels/{n}.txt": "0 .5 .5 .1 .1"}, files)
    assert go(source, out, val_fraction=0.3).warnings == []
    document = yaml.safe_load((out / "data.yaml").read_text())
    assert document["names"] == ["cat", "no"]
    for side in "train", "val":
        assert document[side] in (f"{side}/images", [f"{side}/images"])
        assert len(names(out / side / "images")) == len(names(out / side / "labels")) > 0
    assert go(source, out, val_fraction=0.3).carried == 0


def test_shards_agree_on_the_split(photos, out, tmp_path):
    for shard in (1, 2), (2, 2), None:
        go(photos, out, val_fraction=0.5, shard=shard)
    go(photos, tmp_path / "whole", val_fraction=0.5)
    assert tree(out) == tree(tmp_path / "whole")


@pytest.mark.parametrize(("first", "then"), [(None, 0.5), (0.5, None), (0.1, 0.9)])
def test_another_split_needs_overwrite(source, out, tmp_path, first, then):
    listed = [f"cat/{n}.jpg" for n in range(6)]
    go(build(source, *listed, {"x.txt": "\n".join(listed), "LICENSE": ""}), out, val_fraction=first)
    with pytest.raises(FancyPCAError, match="--overwrite"):
        go(source, out, val_fraction=then)
    go(source, out, val_fraction=then, overwrite=True)
    go(source, tmp_path / "fresh", val_fraction=then)
    assert tree(out) == tree(tmp_path / "fresh")


@needs_posix
def test_a_link_in_place_of_an_earlier_side_is_never_followed(photos, out, tmp_path):
    go(photos, out, val_fraction=0.5)
    (out / "val").rename(tmp_path / "outside")
    (out / "val").symlink_to(tmp_path / "outside")
    with pytest.raises(FancyPCAError, match="is a link"):
        go(photos, out, overwrite=True)
    assert len(names(tmp_path / "outside")) == 2


def test_it_is_refused_where_the_selection_has_a_split(source, out):
    build(source, "train/a.jpg", "train/b.jpg", "test/c.jpg")
    assert (
        "test/c.jpg is held out" in run_augment(source, out, "--val-fraction", 0.5, code=2).stderr
    )
    run_augment(source, out, "--val-fraction", 0.5, "--exclude", "test")


def test_it_is_refused_where_a_loader_would_train_on_the_held_out_side(source):
    build(source, "train/a.jpg", "train/b.jpg", {"train/metadata.csv": "file_name\na.jpg\nb.jpg"})
    with pytest.raises(FancyPCAError, match=r"load_dataset.*train as SOURCE"):
        fit(source, val_fraction=0.5)


@pytest.mark.parametrize("fraction", [0, 1, 20, float("nan")])
def test_it_is_a_share(photos, fraction):
    with pytest.raises(FancyPCAError, match="between 0 and 1"):
        fit(photos, val_fraction=fraction)


def test_the_summary_says_what_out_lacks_and_still_has(photos, out, tmp_path):
    first = run_augment(photos, out).stderr
    assert ("Nothing is held out" in first, "no originals" in first) == (True, True)
    assert (
        "copies of 2 excluded photos remain" in run_augment(photos, out, "--exclude", "dog").stderr
    )
    split = run_augment(
        photos, tmp_path / "split", "--val-fraction", 0.5, "--keep-originals"
    ).stderr
    assert not re.search("Nothing is held out|no originals|remain", split)


@pytest.mark.parametrize("form", ["shot{n}_pca{k}.jpg", "shot{n}_jpg.rf.{k:032x}.jpg"])
def test_earlier_copies_of_one_photo_stay_on_one_side(source, out, form):
    build(source, {form.format(n=n, k=k): JPEG for n in range(20) for k in (1, 2, 3)})
    go(source, out, val_fraction=0.3)
    train, val = ({name.split("_")[0] for name in names(out / side)} for side in ("train", "val"))
    assert train.isdisjoint(val)
    assert len(train | val) == 20 > len(val) > 0
