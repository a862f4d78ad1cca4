"""WebDataset tars, read back with tarfile."""

import gzip
import io
import json
import tarfile

import numpy as np
import pytest
from helpers import (
    JOURNAL,
    MANIFEST,
    build,
    documented_alpha,
    encoded,
    go,
    members_of,
    names,
    paper_shift,
    photo,
    read,
    regions,
    rows,
    run,
    run_augment,
    samples,
    shifted,
    stamps,
    tar_of,
    tree,
)

from fancypca_cli import FancyPCA, FancyPCAError, FilesFailed, fit

JPEG = encoded(photo(), "JPEG")
CARD = ".huggingface.yaml"  # that one tar in OUT gets


def jpeg(number):
    return encoded(photo(number), "JPEG")


@pytest.fixture
def shards(source):
    files = {f"train-{n}.tar": tar_of(samples(range(10 * n, 10 * n + 10))) for n in range(2)}
    return build(source, files, {"val-0.tar": tar_of(samples(range(50, 53)))})


def test_each_copy_has_every_sample_shifted_by_its_own_draw(shards, out):
    summary = go(shards, out, copies=2, seed=7)
    assert (summary.photos, summary.copies, summary.carried) == (20, 4, 1)
    assert (out / "val-0.tar").read_bytes() == (shards / "val-0.tar").read_bytes()
    for copy in 1, 2:
        members = members_of(out / f"train-1_pca{copy}.tar")
        assert list(members) == [n.replace(".", f"_pca{copy}.") for n in samples(range(10, 20))]
        for number in range(10, 20):
            key = f"train-1.tar/{number:04}"
            shift = paper_shift(documented_alpha(7, key, copy))
            assert members[f"{number:04}_pca{copy}.cls"] == str(number).encode()
            pixels = read(members[f"{number:04}_pca{copy}.png"])
            assert (pixels == shifted(photo(number), shift)).all()
            drawn = FancyPCA("imagenet", seed=7).draw(key=(key, copy))
            np.testing.assert_allclose(drawn, shift, rtol=0, atol=1e-9)
    assert [(row["output"], row.get("photos")) for row in rows(out)][-2:] == [
        ("train-1_pca2.tar", 10),
        ("val-0.tar", None),
    ]


def test_headers_hold_no_time_and_no_owner(shards, out):
    go(shards, out)
    with tarfile.open(out / "train-0_pca1.tar") as archive:
        assert {(each.mtime, each.uname, each.uid) for each in archive} == {(0, "", 0)}


@pytest.mark.parametrize("suffix", [".tgz", ".tar.gz", ".TAR.GZ"])
def test_gzipped(source, out, suffix):
    build(source, {f"a{suffix}": tar_of(samples(range(3)), "w:gz")})
    go(source, out)
    data = (out / f"a_pca1{suffix}").read_bytes()
    assert data[4:8] == bytes(4)  # the time
    with tarfile.open(fileobj=io.BytesIO(gzip.decompress(data)), mode="r:") as archive:
        assert archive.getnames()[:2] == ["0000_pca1.png", "0000_pca1.cls"]


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_unusual_names_never_reach_the_disk(source, out, tmp_path, format):
    keys = ["../../up", "/top", "x" * 300, "y" * 91, "y" * 92, "a.b/猫", "./c"]
    members = {
        f"{key}.{field}": data for key in keys for field, data in [("JPG", JPEG), ("txt", "a")]
    }
    extras = {"README": "text", "._c.jpg": "of macOS", "folder": tarfile.TarInfo()}
    extras["folder"].type = tarfile.DIRTYPE
    build(source, {"a.tar": tar_of(members | extras, format=format)})
    go(source, out)
    expected = [f"{key}_pca1.{field}" for key in keys for field in ("JPG", "txt")]
    assert list(members_of(out / "a_pca1.tar")) == [*expected, "README"]
    assert names(tmp_path) == {"source/a.tar", "out/a_pca1.tar", f"out/{MANIFEST}", f"out/{CARD}"}


def test_masks_are_found_by_content_and_photos_of_a_sample_share_a_draw(source, out):
    members = samples(range(5), b_png=regions, seg_png=regions, right_png=str)
    members |= {f"{n:04}.right.png": members[f"{n:04}.png"] for n in range(5)}
    build(source, {"a.tar": tar_of(members)})
    assert go(source, out, alpha_scale=1).dataset.mask_fields == ["b.png", "seg.png"]
    copies = members_of(out / "a_pca1.tar")
    for n in range(5):
        assert copies[f"{n:04}_pca1.b.png"] == copies[f"{n:04}_pca1.seg.png"] == regions(n)
        assert copies[f"{n:04}_pca1.right.png"] == copies[f"{n:04}_pca1.png"]
        assert (read(copies[f"{n:04}_pca1.png"]) != photo(n)).any()
    assert fit(source).fitted.images == 10


@pytest.mark.parametrize("glob", ["n.jpg", "*.n.jpg", "a.tar/0003.n.jpg"])
def test_masks_names_what_is_missed(source, out, glob):
    build(source, {"a.tar": tar_of(samples(range(5), n_jpg=jpeg))})
    go(source, out)
    assert members_of(out / "a_pca1.tar")["0001_pca1.n.jpg"] != jpeg(1)
    with pytest.raises(FancyPCAError, match="now a mask"):
        go(source, out, masks=glob)
    go(source, out, masks=glob, overwrite=True)
    assert members_of(out / "a_pca1.tar")["0001_pca1.n.jpg"] == jpeg(1)
    with pytest.raises(FancyPCAError, match=r"matches no picture.*n\.jpg, png"):
        go(source, out, masks="typo.jpg")


def test_a_field_that_first_comes_late(source, out):
    first = samples(range(600))
    build(source, {"a.tar": tar_of(first | samples([900], mask_png=regions))})
    assert "a.tar/0900.mask.png" in run_augment(source, out, code=2).stderr
    go(source, out, masks=(late := ["a.tar/0900.mask.png"]))
    assert members_of(out / "a_pca1.tar")["0900_pca1.mask.png"] == regions(900)

    build(source, {"b.tar": tar_of(first | samples([900], b_png=regions))})
    with pytest.raises(FilesFailed, match=r"b\.tar/0900\.b\.png"):
        go(source, out, masks=late)
    assert not (out / "b_pca1.tar").exists()
    go(source, out, masks=[*late, "b.tar/0900.b.png"])
    assert members_of(out / "b_pca1.tar")["0900_pca1.b.png"] == regions(900)


@pytest.mark.parametrize(("photos", "masks"), [("images-0", "masks-0"), ("a/0", "b/0")])
def test_masks_in_shards_of_their_own(source, out, photos, masks):
    build(source, {f"{photos}.tar": tar_of(samples(range(4), png=None, jpg=jpeg))})
    build(source, {f"{masks}.tar": tar_of(samples(range(4), png=regions, cls=None))})
    advice = run_augment(source, out, code=2).stderr.split("To go on, add: ")[1].split()
    run_augment(source, out, *advice)
    assert members_of(out / f"{masks}_pca1.tar")["0002_pca1.png"] == regions(2)
    assert rows(out)[0]["photos"] == 4


@pytest.mark.parametrize(
    "name", ["test-0.tar", "set-validation-00.tar", "test.tar", "dev-0.tar", "val/0.tar"]
)
def test_held_out_names(source, out, name):
    training = "train/0.tar" if "/" in name else "train-0.tar"
    build(source, dict.fromkeys([training, name], tar_of(samples(range(2)))))
    go(source, out)
    assert names(out) == {name, training.replace(".", "_pca1.")}
    assert go(source / name, out.with_name("alone")).copies == 1


def test_a_bad_image_takes_its_sample_out_on_every_run(shards, out):
    link = tarfile.TarInfo()
    link.type, link.linkname = tarfile.LNKTYPE, "0000.png"
    members = samples(range(4)) | {"0001.png": b"broken", "0002.png": link}
    build(shards, {"train-0.tar": tar_of(members)})
    for _ in range(2):
        lines = run_augment(shards, out, "-n", 2, code=1).stderr.splitlines()
        assert lines[0].startswith("failed: train-0.tar/0001.png: not a JPEG")
        assert lines[1].startswith("failed: train-0.tar/0002.png: a link")
        assert not (out / MANIFEST).exists()
    kept = ["0000_pca2.png", "0000_pca2.cls", "0003_pca2.png", "0003_pca2.cls"]
    assert list(members_of(out / "train-0_pca2.tar")) == kept
    [failure] = go(shards, out, copies=2, skip_bad=True).failures
    assert failure.cause.startswith("its copies lack 2 bad sample(s)")
    failed = json.loads(run("fit", shards, "-o", out / "s.json", "--json", code=1).stdout)
    assert [each["path"] for each in failed["failures"]] == [
        "train-0.tar/0001.png",
        "train-0.tar/0002.png",
    ]


def test_a_sample_that_can_be_read_now_is_added(source, out):
    build(
        source, {"a.tar": tar_of(samples(range(2)) | {"9.png": encoded(photo(0, (99, 99)), "PNG")})}
    )
    with pytest.raises(FilesFailed, match="megapixels"):
        go(source, out, max_megapixels=0.005)
    assert go(source, out).photos == 3


WHOLE = tar_of(samples(range(3)), format=tarfile.USTAR_FORMAT)
SECOND_SAMPLE = WHOLE.index(b"0001.png")
DAMAGED = {
    "empty": b"",
    "in a member": WHOLE[:1000],
    "between members": WHOLE[:SECOND_SAMPLE],
    "a header": WHOLE[:SECOND_SAMPLE] + b"9" + WHOLE[SECOND_SAMPLE + 1 :] + b"x",
    "two in one": WHOLE + WHOLE + b"x",
    "gzip": gzip.compress(WHOLE)[:-4],
    "text": b"version 1\n" * 100,
}


@pytest.mark.parametrize("kind", DAMAGED)
@pytest.mark.parametrize("name", ["train-1.tar", "val-0.tar"])
def test_a_damaged_shard_fails_by_name(shards, out, kind, name):
    build(shards, {name: DAMAGED[kind]})
    with pytest.raises(FilesFailed) as raised:
        go(shards, out)
    assert [failure.path for failure in raised.value.failures] == [name]
    assert not [each for each in tree(out) if each.startswith((name[:7], "."))]


@pytest.mark.parametrize("type", [tarfile.REGTYPE, tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME])
def test_a_gzip_bomb_is_refused_from_its_header(shards, out, type):
    header = tarfile.TarInfo("0.jpg")
    header.type, header.size = type, 7 << 30
    build(shards, {"bomb.tgz": gzip.compress(header.tobuf(tarfile.GNU_FORMAT) + bytes(1 << 20))})
    with pytest.raises(FilesFailed, match=r"larger than the limit|a header of"):
        go(shards, out)


def test_options(shards, out):
    go(shards, out, format="jpeg", copies=40, exclude="val-*")
    assert list(members_of(out / "train-0_pca40.tar"))[:2] == ["0000_pca40.jpg", "0000_pca40.cls"]
    assert members_of(out / "train-0_pca33.tar")["0000_pca33.jpg"][:2] == JPEG[:2]
    with pytest.raises(FancyPCAError, match=r"but not in val-0\.tar"):
        go(shards, out, format="jpeg")
    go(shards, out.with_name("all"), format="png", keep_originals=True)
    assert tree(shards).items() < tree(out.with_name("all")).items()
    for option in "--balance", "--val-fraction=0.2":
        assert f"{option[:9]}" in run_augment(shards, out, option, code=2).stderr
    run("preview", shards, "-s", "imagenet", "-o", out / "preview.png")
    assert read(out / "preview.png").std() > 10


def test_a_new_format_never_takes_the_name_of_a_mask(source, out):
    build(source, {"a.tar": tar_of(samples(range(3), jpg=jpeg, png=regions))})
    assert "would take the name of" in run_augment(source, out, "--format", "png", code=2).stderr


def test_dry_run(shards, out):
    planned = go(shards, out, copies=3, dry_run=True)
    assert not out.exists()
    go(shards, out, copies=3)
    assert (planned.copies, planned.carried) == (6, 1)
    size = sum((out / name).stat().st_size for name in names(out))
    assert planned.estimated_bytes == pytest.approx(size, rel=0.25)


def test_fit_equals_that_of_the_loose_photos(shards, tmp_path):
    loose = build(tmp_path / "loose", samples(range(20)))
    assert fit(shards).to_json() == fit(loose).to_json()


@pytest.mark.parametrize("count", [1, 7, 99])
def test_a_sample_is_of_photos_from_all_shards(shards, tmp_path, count):
    loose = tmp_path / "loose"
    for number in range(2):
        build(loose / f"train-{number}.tar", members_of(shards / f"train-{number}.tar"))
    whole = fit(shards, sample=count, seed=3)
    assert whole.to_json() == fit(loose, sample=count, seed=3).to_json()
    parts = [tmp_path / f"{number}.json" for number in (1, 2)]
    for number, path in enumerate(parts, 1):
        fit(shards, sample=count, seed=3, shard=(number, 2)).save(path)
    assert run("merge", *parts, "-o", "-").stdout == whole.to_json()


def test_reruns(shards, out, tmp_path):
    go(shards, out)
    before = stamps(out)
    summary = go(shards, out, copies=2)
    assert (summary.photos, summary.copies, summary.up_to_date) == (20, 2, 3)
    assert before.items() < stamps(out).items()

    whole = tree(out)
    build(out, {"train-0_pca1.tar": whole["train-0_pca1.tar"][:5000], "val-0.tar": b""})
    go(shards, out, copies=2)
    assert tree(out) == whole
    build(out, {MANIFEST: b""})
    go(shards, out, copies=2)
    assert tree(out) == whole

    build(shards, {"train-0.tar": tar_of(samples(range(3)))})
    for changed in {}, {"seed": 1}:
        with pytest.raises(FancyPCAError, match="--overwrite"):
            go(shards, out, copies=2, **changed)
    (shards / "train-1.tar").unlink()
    go(shards, out, seed=1, overwrite=True)
    go(shards, tmp_path / "fresh", seed=1)
    assert tree(out) == tree(tmp_path / "fresh")


def test_an_edited_shard_is_never_replaced(shards, out):
    go(shards, out)
    build(out, {"train-0_pca1.tar": WHOLE})
    assert go(shards, out).edited == ["train-0_pca1.tar"]
    with pytest.raises(FancyPCAError, match="in the way"):
        go(shards, out, seed=1, overwrite=True)
    assert (out / "train-0_pca1.tar").read_bytes() == WHOLE


def test_shares_and_workers_give_the_same_bytes(shards, out, tmp_path):
    go(shards, tmp_path / "one", copies=2, workers=1)
    for number in 1, 2:
        go(shards, out, copies=2, workers=2, shard=(number, 2))
    assert go(shards, out, copies=2).copies == 0
    assert tree(out) == tree(tmp_path / "one")
    assert not (out / JOURNAL).exists()


def test_a_stray_archive_among_loose_photos_is_named(photos, out):
    packed = {name: data for name, data in tree(photos).items() if data}
    build(photos, {"backup.tar": tar_of(packed), "a/b/old.zip": b"PK\0"})
    assert "a/b/old.zip, backup.tar" in run_augment(photos, out).stderr
    assert len(names(out)) == 4


def test_shards_that_far_outweigh_the_loose_photos(shards, out):
    build(shards, "teaser.jpg")
    message = run_augment(shards, out, code=2).stderr.replace('"', "'")
    assert "--exclude '*.jpg'" in message
    assert "--exclude '*.tar'" in message
    assert go(shards, out, exclude="*.jpg").photos == 20
    assert go(shards, out.with_name("other"), exclude="*.tar").photos == 1


MANY = range(700)  # more than the first samples, which are read before anything is written
TREES = {
    "classes": {"cat/1.jpg": JPEG, "dog/2.jpg": JPEG},
    "labels": {"images/1.jpg": JPEG, "images/2.jpg": JPEG, "labels/1.txt": "0"},
    "a table": {"1.jpg": JPEG, "2.jpg": JPEG, "labels.csv": "1.jpg,cat"},
    "named masks": {"a.jpg": JPEG, "a_mask.jpg": JPEG},
    "other masks": {"a.jpg": JPEG, "a_L.png": regions()},
    "unsorted": samples(range(40), png=None, cls=None, jpg=jpeg)
    | samples(range(40), png=regions, cls=None),
    "labelled photos": {
        f"images/{n}.{field}": data
        for n in range(9)
        for field, data in [("jpg", JPEG), ("json", "{}")]
    }
    | {f"masks/{n}.png": regions(n) for n in range(9)},
    "endings": {
        f"{n}_{end}": data
        for n in range(9)
        for end, data in [("img.jpg", JPEG), ("lbl.png", regions())]
    },
    "late": {f"images/{n}.jpg": JPEG for n in MANY} | {"masks/1.png": regions()},
}


@pytest.mark.parametrize("kind", TREES)
def test_a_tar_of_a_whole_tree_must_be_unpacked(source, out, kind):
    build(source, {"set.tar": tar_of(TREES[kind])})
    for given in source, source / "set.tar":
        assert "unpack it" in run_augment(given, out, code=2).stderr
    assert not names(out)


@pytest.mark.parametrize("name", ["part-1.tar", "train-1.tar"])
def test_held_out_samples_in_a_shard_that_is_not(shards, out, name):
    build(shards, {name: tar_of({f"val/{n}": data for n, data in samples(range(3)).items()})})
    assert f"{name}: it has samples of the split val" in run_augment(shards, out, code=2).stderr
    go(shards, out, hold_out=name)
    assert name in names(out)


def test_a_shard_for_each_class(source, out):
    classes = ["tench.tar", "goldfish.tar", "test_tube.tar", "bullet_train.tar"]
    assert go(build(source, dict.fromkeys(classes, WHOLE)), out).copies == 4


def test_masks_beside_photos_that_are_not_image_files(source, out):
    build(source, {"a.tar": tar_of(samples(range(4), png=None, npy=str, mask_png=regions))})
    assert "its sample has no photo" in run_augment(source, out, code=2).stderr
    assert "are all masks" in run_augment(source, out, "--masks", "mask.png", code=2).stderr


def test_photos_under_other_fields_than_the_rest(source, out):
    pairs = samples(range(40), jpg=jpeg, png=regions)
    odd = samples([50]) | samples([51], png=None, image=jpeg) | samples([52], png=regions)
    build(source, {"a.tar": tar_of(pairs | odd)})
    summary = go(source, out, alpha_scale=1, skip_bad=True)
    assert summary.photos == 41
    copies = members_of(out / "a_pca1.tar")
    assert (read(copies["0051_pca1.image"]) != read(jpeg(51))).any()
    # A photo and a mask, each alone under the field of masks: only their pixels could tell.
    assert [failure.path for failure in summary.failures] == ["a.tar/0050.png", "a.tar/0052.png"]
    assert not [name for name in copies if name.startswith(("0050", "0052"))]


def test_a_clone_without_its_large_files(shards, out):
    build(shards, {"train-1.tar": f"version x\noid sha256:{'0' * 64}\nsize 9\n"})
    assert "train-1.tar: it is only a Git LFS pointer" in run_augment(shards, out, code=1).stderr


def test_a_zip_must_be_unpacked(source, out):
    build(source, {"set.zip": b"PK\3\4\0"})
    for given in source, source / "set.zip":
        assert "unpack set.zip" in run_augment(given, out, code=2).stderr


def test_photos_without_labels_are_samples_too(source, out):
    members = {"README.md": "text", "1.jpg": JPEG, "10.png": encoded(photo(), "PNG"), "2.jpg": JPEG}
    build(source, {"a.tar": tar_of(members), "sizes.json": {"a.tar": 3}, "empty.tar": tar_of({})})
    assert go(source, out).photos == 3
    build(source, {"captions.json": {"1": "a cat"}})
    assert "captions.json: may hold the labels" in run_augment(source, out, code=2).stderr


def test_what_img2dataset_leaves_beside_its_shards(source, out):
    keys = [f"00000{n:04}" for n in range(12)]
    members = {
        f"{key}.{field}": data for key in keys for field, data in [("jpg", JPEG), ("txt", "a")]
    }
    beside = {
        "00000.parquet": b"PAR1 " + " ".join(keys).encode(),
        "00000_stats.json": {"count": 12},
    }
    build(source, {"00000.tar": tar_of(members), "classes.txt": "cat\ndog\n"}, beside)
    assert go(source, out).dataset.left_behind == list(beside)
    assert names(out) == {"00000_pca1.tar", "classes.txt", CARD}


def test_splits_in_the_names_of_keys(source, out):
    build(source, {"a.tar": tar_of({"train_0.jpg": JPEG, "val_0.jpg": JPEG})})
    assert "samples of the split val" in run_augment(source, out, code=2).stderr


@pytest.mark.parametrize(
    "record",
    [
        {"_info.json": {"splits": {"validation": {"filenames": ["01.tar", "02.tar"]}}}},
        {".nv-meta/split.yaml": "split_parts: {val: ['{01..02}.tar'], test: []}"},
    ],
)
def test_numbered_shards_whose_splits_are_on_record(source, out, record):
    go(build(source, {f"{n:02}.tar": WHOLE for n in range(3)}, record), out)
    assert names(out) == {"00_pca1.tar", "01.tar", "02.tar", *record.keys() & {"_info.json"}}


def test_a_carried_list_of_shards_still_gives_its_splits(source, out):
    info = {"_info.json": {"splits": {"test": {"filenames": ["1.tar"]}}}}
    go(build(source, {"0.tar": WHOLE, "1.tar": WHOLE}, info), out, carry="_info.json")
    assert names(out) == {"0_pca1.tar", "1.tar", "_info.json"}


@pytest.mark.parametrize(
    "split", [["filenames"], {"filenames": [7]}, {"filenames": ["0.tar"], "shard_lengths": [1, 2]}]
)
def test_a_list_of_shards_that_cannot_be_followed(source, out, split):
    build(source, {"0.tar": WHOLE, "_info.json": {"splits": {"test": split}}})
    assert "_info.json: each of its" in run_augment(source, out, "--skip-bad", code=2).stderr


def test_an_unrelated_option_settles_no_doubt(source, out):
    build(source, {"images-0.tar": tar_of(samples(range(4), png=None, jpg=jpeg))})
    build(source, {"part-b.tar": tar_of(samples(range(4), png=regions, cls=None))})
    stops = [run_augment(source, out, *more, code=2).stderr for more in ([], ["--photos", "jpg"])]
    assert stops[0] == stops[1]


def test_class_folders_with_val_packed_first(source, out):
    members = {f"set/{split}/cat/{n}.jpg": JPEG for split in ("val", "train") for n in range(40)}
    message = run_augment(build(source, {"set.tgz": tar_of(members, "w:gz")}), out, code=2).stderr
    assert ("unpack it" in message, "--plain" in message) == (True, False)


def test_the_card_of_a_lone_tar_is_planned_and_kept_like_any_file(source, out):
    build(source, {"a.tar": WHOLE})
    assert (go(source, out, dry_run=True).carried, out.exists()) == (1, False)
    assert go(source, out).carried == 1
    before = stamps(out)
    assert (go(source, out).up_to_date, stamps(out)) == (2, before)
    assert go(out, out.with_name("again")).copies == 1
