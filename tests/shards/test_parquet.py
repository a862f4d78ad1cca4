"""Parquet shards and tables, read back with pyarrow."""

import datetime
import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from helpers import (
    augmenting,
    build,
    documented_alpha,
    encoded,
    go,
    names,
    paper_shift,
    parquet_of,
    photo,
    read,
    regions,
    run_augment,
    shifted,
    tree,
)

from fancypca_cli import FancyPCAError, FilesFailed, fit


def png(number):
    return encoded(photo(number), "PNG")


def images(numbers, make=png):
    return [{"bytes": make(number), "path": f"{number}.png"} for number in numbers]


def column(path, name):
    return pq.read_table(path)[name].to_pylist()


def expected(number, shard, row, copy=1):
    return shifted(photo(number), paper_shift(documented_alpha(0, f"{shard}/{row}", copy)))


def test_rows_are_shifted_and_all_else_stays(source, out):
    sound = {"bytes": b"RIFF\0\0\0\0WAVE", "path": "a.wav"}
    columns = {
        "image": images(range(600)),
        "annotation": images(range(600), regions),
        "audio": [sound] * 600,
        "label": pa.array(["cat", "猫"] * 300).dictionary_encode(),
        "boxes": pa.array([[[0.1, 2.0]]] * 600, pa.list_(pa.list_(pa.float32(), 2))),
        "taken": pa.array([datetime.datetime(2020, 1, 1)] * 600, pa.timestamp("ns")),
    }
    table = pa.table(columns, metadata={"about": "text"})
    build(source, {"train.parquet": parquet_of(table, row_group_size=70)})
    build(source, {"test.parquet": parquet_of(table[:3])})
    assert go(source, out, copies=2).photos == 600
    before, after = (
        pq.read_table(p) for p in (source / "train.parquet", out / "train_pca2.parquet")
    )
    assert after.schema.equals(before.schema, check_metadata=True)
    assert after.drop_columns("image").to_pylist() == before.drop_columns("image").to_pylist()
    for row, image in enumerate(after["image"].to_pylist()):
        assert image["path"] == f"{row}_pca2.png"
        assert (read(image["bytes"]) == expected(row, "train.parquet", row, 2)).all()
    assert (out / "test.parquet").read_bytes() == (source / "test.parquet").read_bytes()
    assert fit(source).fitted.images == 600


NESTINGS = {
    "bytes": (lambda data: data, lambda value: value),
    "a list": (lambda data: [{"bytes": data, "path": None}] * 2, lambda value: value[1]["bytes"]),
    "a struct": (lambda data: {"n": 1, "frames": [data]}, lambda value: value["frames"][0]),
}


@pytest.mark.parametrize("kind", NESTINGS)
def test_pictures_at_any_depth(source, out, kind):
    wrap, unwrap = NESTINGS[kind]
    build(source, {"a.parquet": parquet_of({"x": [None, wrap(png(1)), wrap(png(2))]})})
    go(source, out)
    absent, *values = column(out / "a_pca1.parquet", "x")
    assert absent is None
    for row, value in enumerate(values, 1):
        assert (read(unwrap(value)) == expected(row, "a.parquet", row)).all()


@pytest.mark.parametrize(("name", "given"), [("mask", []), ("other", ["other"])])
def test_a_mask_column_that_starts_empty(source, out, name, given):
    masks = [None] * 599 + [regions()]
    build(source, {"a.parquet": parquet_of({"image": [png(0)] * 600, name: masks})})
    assert go(source, out, masks=given).dataset.mask_fields == [name]
    assert column(out / "a_pca1.parquet", name) == masks


def test_a_bad_image_takes_its_row_out(source, out):
    values = images(range(4))
    values[0]["bytes"], values[2]["bytes"] = b"broken", None
    build(source, {"a.parquet": parquet_of({"image": values, "label": list("abcd")})})
    with pytest.raises(FilesFailed) as raised:
        go(source, out, format="webp")
    assert [path for path, _ in raised.value.failures] == ["a.parquet/0.image", "a.parquet/2.image"]
    assert column(out / "a_pca1.parquet", "label") == ["b", "d"]
    last = column(out / "a_pca1.parquet", "image")[1]
    assert (last["path"], last["bytes"][8:12]) == ("3_pca1.webp", b"WEBP")


@pytest.mark.parametrize("name", ["train-1.parquet", "test-0.parquet"])
def test_a_cut_off_shard_fails_by_name(source, out, name):
    whole = parquet_of({"image": images(range(3))})
    build(source, {"train-0.parquet": whole, name: whole[:-100]})
    assert f"failed: {name}: cut off" in run_augment(source, out, code=1).stderr
    assert names(out) == {"train-0_pca1.parquet"}


@pytest.mark.parametrize(
    "split", [{"split": ["train", "test"]}, {"split": ["test"] * 2}, {"is_valid": [False, True]}]
)
def test_held_out_rows_stop_the_run(source, out, split):
    build(source, {"train-0.parquet": parquet_of({"image": images(range(2))} | split)})
    with pytest.raises(FancyPCAError, match="samples of the split"):
        go(source, out)


def test_a_list_of_a_photo_and_its_mask(source, out):
    build(source, {"a.parquet": parquet_of({"pair": [[png(n), regions(n)] for n in range(4)]})})
    with pytest.raises(FancyPCAError, match="both photos and masks"):
        go(source, out)


def test_a_card_keeps_its_other_files_and_its_splits_apart(source, out):
    card = """---
configs:
- config_name: default
  data_files: [{split: train, path: a.parquet}, {split: test, path: a_*.parquet}]
- config_name: corpus
  data_files: corpus/*
---
"""
    shard = parquet_of({"image": images(range(2))})
    build(source, {"a.parquet": shard, "a_1.parquet": shard, "README.md": card})
    build(source, {"corpus/0.parquet": parquet_of({"text": ["words"]})})
    go(source, out)
    assert names(out) == {"a_pca1.parquet", "a_1.parquet", "README.md", "corpus/0.parquet"}
    default, corpus = yaml.safe_load((out / "README.md").read_text().split("---")[1])["configs"]
    assert [each["path"] for each in default["data_files"]] == [["a_pca1.parquet"], ["a_1.parquet"]]
    assert corpus["data_files"] == "corpus/*"


def test_workers_and_resumed_runs_give_the_same_bytes(source, out, tmp_path):
    build(source, {f"{n}.parquet": parquet_of({"image": images(range(n, 9))}) for n in range(3)})
    go(source, tmp_path / "calm", copies=3, workers=1)
    go(source, out, copies=1, workers=2)
    build(out, {"0_pca1.parquet": (out / "0_pca1.parquet").read_bytes()[:999]})
    go(source, out, copies=3, workers=2)
    assert tree(out) == tree(tmp_path / "calm")


def test_a_table_that_names_files(source, out):
    columns = {
        "file_name": ["a.jpg", "gone.jpg", "b.jpg", "c.jpg"],
        "boxes": [[0.5], [], [1.5, 2.5], None],
        "note": [{"text": "猫", "at": datetime.date(2020, 1, 1)}] * 4,
        "is_valid": [False, False, False, True],
    }
    build(source, "a.jpg", "b.jpg", "c.jpg", {"metadata.parquet": parquet_of(columns)})
    go(source, out, copies=2)
    before, after = (pq.read_table(root / "metadata.parquet") for root in (source, out))
    files = ["a_pca1.jpg", "a_pca2.jpg", "b_pca1.jpg", "b_pca2.jpg", "c.jpg"]
    assert after["file_name"].to_pylist() == files
    assert after.drop_columns("file_name") == before.drop_columns("file_name").take([0, 0, 2, 2, 3])
    assert names(out) == {*files, "metadata.parquet"}


def test_a_table_of_numbers_cannot_name_copies(source, out):
    build(source, "1.jpg", "2.jpg", {"train.parquet": parquet_of({"image_id": [1, 2]})})
    assert "column of numbers" in run_augment(source, out, code=2).stderr


def test_a_table_of_urls_is_no_shard(source, out):
    build(source, {"a.parquet": parquet_of({"url": ["https://example.org/a.jpg"]})})
    assert "a.parquet has no column of encoded images" in run_augment(source, out, code=2).stderr


@pytest.mark.parametrize("loose", [[], ["a.jpg"]])
def test_without_pyarrow(source, out, loose):
    build(source, *loose, {"metadata.parquet": parquet_of({"file_name": ["a.jpg"]})})
    script = (
        "import sys; sys.modules['pyarrow'] = None; import fancypca_cli.cli.main as m; m.main()"
    )
    command = [sys.executable, "-c", script, *augmenting(source, out)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, 'pip install ".[parquet]"' in done.stderr) == (2, True)


CLASS_LABEL = {"info": {"features": {"split": {"names": ["train", "test"], "_type": "ClassLabel"}}}}


@pytest.mark.parametrize("late", [1, 600])
@pytest.mark.parametrize(
    "columns",
    [
        *({title: ["train", "test"]} for title in ("phase", "data_split", "Usage", "fold")),
        {"subset": ["a", "b"], "split": ["train", "test"]},
        {"split": [0, 1]},
        {"is_train": ["True", "False"]},
    ],
)
def test_a_test_row_is_never_shifted_or_fitted(source, out, columns, late):
    columns = {title: [first] * late + [last] for title, (first, last) in columns.items()}
    metadata = {"huggingface": json.dumps(CLASS_LABEL)} if columns.get("split", "x")[0] == 0 else {}
    table = pa.table({"image": [png(0)] * (late + 1)} | columns, metadata=metadata)
    build(source, {"a.parquet": parquet_of(table)})
    assert "samples of the split test" in run_augment(source, out, code=2).stderr
    with pytest.raises(FancyPCAError):
        fit(source)


def test_masks_in_files_of_their_own_under_the_same_column(source, out):
    build(source, {"images/0.parquet": parquet_of({"image": images(range(4))})})
    build(source, {"masks/0.parquet": parquet_of({"image": images(range(4), regions)})})
    assert "masks/0.parquet/0.image" in run_augment(source, out, code=2).stderr
    go(source, out, masks="masks")
    assert column(out / "masks/0_pca1.parquet", "image") == images(range(4), regions)


def test_a_struct_that_names_a_photo_keeps_its_other_values(source, out):
    record = {
        "file": "a.jpg",
        "hash": b"\xff\0",
        "at": datetime.datetime(2020, 1, 1),
        "also": ["x"],
    }
    build(source, "a.jpg", {"metadata.parquet": parquet_of({"about": [record], "all": [[record]]})})
    go(source, out)
    before, after = (pq.read_table(root / "metadata.parquet") for root in (source, out))
    copy = record | {"file": "a_pca1.jpg"}
    assert (after.schema, after.to_pylist()) == (before.schema, [{"about": copy, "all": [copy]}])


def test_a_dictionary_that_differs_in_each_row_is_not_repeated(source, out):
    captions = pa.array([f"{n} {n * 7919:x}" * 8 for n in range(4000)]).dictionary_encode()
    tiny = [encoded(photo(n % 50, (4, 4)), "PNG") + b"%d" % n for n in range(4000)]
    build(source, {"a.parquet": parquet_of({"image": tiny, "caption": captions})})
    go(source, out)
    assert column(out / "a_pca1.parquet", "caption") == captions.to_pylist()

    def bytes_of_captions(path):
        about = pq.read_metadata(path)
        groups = map(about.row_group, range(about.num_row_groups))
        return sum(group.column(1).total_compressed_size for group in groups)

    assert bytes_of_captions(out / "a_pca1.parquet") < 1.2 * bytes_of_captions(source / "a.parquet")
