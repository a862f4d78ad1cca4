"""Layout files: what they can say, what is refused, and that nothing is guessed beside one."""

import json
import random
import subprocess
import sys

import pytest
import yaml
from helpers import (
    augmenting,
    build,
    go,
    members_of,
    names,
    needs_posix,
    regions,
    rows,
    run,
    run_augment,
    samples,
    shifted_sources,
    tar_of,
    tree,
)

from fancypca_cli import FancyPCAError, fit
from fancypca_cli.dataset.layout.reading import parse_layout
from fancypca_cli.dataset.tree.patterns import Pattern, literal

LAYOUT = """\
samples:
  - photos: "shots/{split}/{id}_rgb.png"
    masks: ["truth/{split}/{id}_ids.png"]
    labels: "truth/{split}/{id}.json"
indexes:
  - {file: grades.csv, columns: {code: "shots/*/{cell}_rgb.png"}}
held_out: ["*/b/*"]
validation: "*/b/*"
carry: [legend.txt]
exclude: [runs, nothing_yet]
"""


@pytest.fixture
def dataset(source):
    for split, id in ("a", "x1"), ("a", "x2"), ("b", "x3"):
        build(source, f"shots/{split}/{id}_rgb.png", f"truth/{split}/{id}_ids.png")
        build(source, {f"truth/{split}/{id}.json": {"mask": f"{id}_ids.png"}})
    files = {"grades.csv": "code,n\nx1,0\nx3,1\n", "legend.txt": "sky", "fancypca.yaml": LAYOUT}
    return build(source, "runs/chart.png", files, {"train.py": ""})


def draws(out):
    return {row["source"]: tuple(row["alpha"]) for row in rows(out) if "alpha" in row}


@pytest.mark.parametrize(
    ("text", "path", "values"),
    [
        ("{a}/{id}.jpg", "x/y.z.JPG", {"a": "x", "id": "y.z"}),
        ("{a}/{id}.jpg", "x/w/y.jpg", None),
        ("{**}/{id}.{ext}", "y.webp", {"**": "", "id": "y", "ext": "webp"}),
        ("{**}/{id}.{ext}", "x/y.txt", None),
        ("{top**}/images/**/{id}.jpg", "a/b/images/c/y.jpg", {"top**": "a/b/", "id": "y"}),
        ("{kind}_{id}_{view}.png", "a_b_c_d.png", {"kind": "a", "id": "b_c", "view": "d"}),
        ("{id}/{id}_*.png", "a_b/a_b_c.png", {"id": "a_b"}),
        ("{id}/{id}_*.png", "a/b_c.png", None),
        ("[{{a}}{*}]/{id}.png", "[{a}*]/b.png", {"id": "b"}),
    ],
)
def test_patterns(text, path, values):
    pattern = Pattern(text)
    match = pattern.match(path)
    assert (match and {name: pattern.value(match, name) for name in pattern.groups}) == values


@pytest.mark.parametrize("seed", range(20))
def test_any_name_can_be_spelled_out(seed):
    name = "".join(random.Random(seed).choices("a.{}*[]?\\ \n猫", k=12)) + "z"
    assert Pattern(f"{literal(name)}/{{id}}.png").match(f"{name}/1.png")


def test_many_wildcards_do_not_backtrack():
    """With plain backtracking this would outlast the universe."""
    assert not Pattern("*a" * 40 + "{id}" + "*a" * 40 + "b.png").match("a" * 250 + ".png")


def test_a_layout_says_what_no_guess_could(dataset, out):
    stderr = run_augment(dataset, out).stderr
    assert f"Layout: {dataset / 'fancypca.yaml'}." in stderr
    assert names(out) == {
        *(f"{kind}/a/x{n}_pca1{end}" for n in (1, 2) for kind, end in ENDINGS),
        *(f"{kind}/b/x3{end}" for kind, end in ENDINGS),
        "grades.csv",
        "legend.txt",
    }
    assert tree(out)["truth/a/x1_pca1_ids.png"] == tree(dataset)["truth/a/x1_ids.png"]
    assert json.loads((out / "truth/a/x1_pca1.json").read_text()) == {"mask": "x1_pca1_ids.png"}
    assert (out / "grades.csv").read_text() == "code,n\nx1_pca1,0\nx3,1\n"
    assert fit(dataset).fitted.images == 2


ENDINGS = [("shots", "_rgb.png"), ("truth", "_ids.png"), ("truth", ".json")]


def test_the_guesser_is_not_even_loaded(dataset, out):
    script = "import sys; sys.modules['fancypca_cli.dataset.guess'] = None\n"
    script += "import fancypca_cli.cli.main as m; m.main()"
    subprocess.run([sys.executable, "-c", script, *augmenting(dataset, out)], check=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("masks:", "mask:", "line 3: unknown key mask; try masks"),
        ("_ids.png", "_idz.png", "line 3: .* matches no file"),
        ("truth/{split}/{id}.json", "truth/{split}/x{id}.json", "line 4: .* has a photo"),
        ("truth/{split}/{id}_ids", "shots/{split}/{id}_rgb", "line 3: .* second role"),
        ("[legend.txt]", "[legend.txt, x1_rgb.png]", "line 9: .* second role"),
        ("[legend.txt]", "[legend.txt, gone.txt]", "line 9: gone.txt matches no file"),
        ("[legend.txt]", "[]", "no line covers legend.txt"),
        ("[runs, ", "[", "no line covers runs/chart.png"),
        ('["*/b/*"]', '["*/c/*"]', "line 7: .* matches no file"),
        ('validation: "*/b/*"', 'validation: "*/a/*"', "line 8: .* not under held_out"),
        ("{id}.json", "{name}.json", "line 4: .* needs {id}"),
        ("truth/{split}/{id}.json", "../{id}.json", "line 4: .* inside SOURCE"),
        ("truth/{split}/{id}.json", "/etc/{id}", "line 4: .* inside SOURCE"),
        ("[legend.txt]", "[../legend.txt]", "line 9: .* inside SOURCE"),
        ("{id}.json", "{id.json", "line 4: .* stray {"),
        ('"truth/{split}/{id}.json"', "{id}.json", "line 4.* in quotes"),
        ('["*/b/*"]', "truth/b", "line 7: .* matches no photo"),
        ("    masks:", "  - masks:", "line 3: a sample needs photos"),
        ("truth/{split}/{id}.json", "truth/{spilt}/{id}.json", "line 4: .* lacks {split}"),
        ("code:", "n:", "no row names a file.*line 6"),
        ("code:", "kode:", "no column kode.*line 6"),
        ("{cell}_rgb", "{id}_rgb", "line 6: .* needs one {cell}"),
        ("shots/*/{cell}", "shot/*/{cell}", "matches no file.*line 6"),
        ("carry:", "exclude:", "line 10: exclude is given twice"),
        ("carry:", "val_fraction: 20%\ncarry:", "line 9: val_fraction must be"),
        ("carry:", "undecided:\ncarry:", "line 9: settle what is undecided"),
    ],
)
def test_a_mistake_stops_every_command_and_names_its_line(dataset, out, old, new, message):
    build(dataset, {"fancypca.yaml": LAYOUT.replace(old, new)})
    for job in lambda: go(dataset, out), lambda: fit(dataset):
        with pytest.raises(FancyPCAError, match=message):
            job()
    run("preview", dataset, "-s", "imagenet", "-o", out / "p.png", code=2)
    assert not out.exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_however_an_editor_saved_it(encoding):
    saved = LAYOUT.replace("\n", " \r\n").replace("samples", "Samples").encode(encoding)
    assert parse_layout(saved, "x") == parse_layout(LAYOUT.encode(), "x")


def test_limits(dataset, out):
    aliases = f"carry: &all [{'a, ' * 1000}]\nsamples: [{'{photos: a, except: *all}, ' * 200}]"
    for text, message in ("#" * 2_000_001, "limit of 2 MB"), (aliases, "100,000 values"):
        with pytest.raises(FancyPCAError, match=message):
            go(build(dataset, {"fancypca.yaml": text}), out)


def test_a_draft_can_be_saved_over_its_own_empty_file(source, out):
    build(source, "a.jpg", {"a.txt": "0", "people.json": "{}", "fancypca.yaml": ""})
    assert go(source, out, carry="people.json").dataset.layout_file is None
    draft = run("layout", source, "--carry", "people.json").stdout
    assert "a.jpg -> a_pca1.jpg" in draft
    assert go(build(source, {"fancypca.yaml": draft}), out).copies == 0


def test_a_draft_in_doubt_is_printed_and_refused(source, out):
    build(source, "a1.jpg", "b2.jpg", {"imagelabels.mat": b"\0"})
    draft = run("layout", source, code=2).stdout
    assert yaml.safe_load(draft)["undecided"][0]["files"] == "imagelabels.mat"
    build(source, {"fancypca.yaml": draft})
    assert "undecided" in run_augment(source, out, code=2).stderr
    build(source, {"fancypca.yaml": draft.partition("undecided:")[0]})
    assert "no line covers imagelabels.mat" in run_augment(source, out, code=2).stderr


def test_a_draft_stays_short_for_many_classes(source):
    build(source, "a.jpg")
    photo = (source / "a.jpg").read_bytes()
    (source / "a.jpg").unlink()
    for n in range(300):
        files = {f"{split}/c{n}/p{n}.jpg": photo for split in ("train", "val")}
        build(source, files, {f"train/c{n}/p{n}.txt": "0", f"train/c{n}/urls.csv": "https://a"})
    assert len(run("layout", source).stdout.splitlines()) <= 12


@needs_posix
def test_names_stay_text_in_a_draft(source, out, tmp_path):
    odd = 'a"b: #{c}*\n\x1b[2J\udce9'
    build(source, f"{odd}/1.jpg", {f"{odd}/1.txt": "0", f"{odd} results.csv": "1"})
    draft = run("layout", source).stdout
    assert all(line.isprintable() for line in draft.splitlines())
    go(source, out, layout=build(tmp_path, {"l.yaml": draft}) / "l.yaml")
    assert names(out) == {f"{odd}/1_pca1.jpg", f"{odd}/1_pca1.txt"}


def test_photos_share_a_mask_with_or_without_a_draw(source, tmp_path):
    build(source, "A/1.png", "B/1.png", {"label/1.png": regions()})
    for photos, count in ('["A/{id}.png", "B/{id}.png"]', 1), ('"{time}/{id}.png"', 2):
        text = f'samples:\n  photos: {photos}\n  masks: "label/{{id}}.png"'
        go(build(source, {"fancypca.yaml": text}), out := tmp_path / str(count))
        assert names(out) == {f"{folder}/1_pca1.png" for folder in ("A", "B", "label")}
        assert (len(draws(out)), len(set(draws(out).values()))) == (2, count)


def test_of_a_files_several_ids_the_shortest_counts(source, out):
    text = """
    samples:
      - {photos: "{id}_eye.jpg", labels: "{id}.txt"}
      - {photos: "{id}.jpg", masks: "{id}_rim.png"}
    """
    files = {"7.txt": "", "7_eye_rim.png": regions(), "fancypca.yaml": text}
    go(build(source, "7_eye.jpg", files), out)
    assert names(out) == {"7_pca1_eye.jpg", "7_pca1.txt", "7_pca1_eye_rim.png"}


def test_ids_that_shorten_each_other_without_end_are_a_mistake(source, out):
    text = """
    samples:
      - {photos: "{id}.jpg", labels: "{id}.txt"}
      - {photos: "{id}a.jpg", labels: "a{id}.txt"}
    """
    with pytest.raises(FancyPCAError, match=r"leave aaa\.\w+ no \{id\}"):
        go(build(source, "aaa.jpg", {"aaa.txt": "", "fancypca.yaml": text}), out)


def test_options_are_edits_on_top(dataset, tmp_path):
    def shifted(name, **options):
        return shifted_sources(dataset, tmp_path / name, **options)

    assert shifted("a", exclude="x2*") == shifted("b", hold_out="x2*") == {"shots/a/x1_rgb.png"}
    assert len(shifted("c", photos="x1_ids.png")) == 3
    assert shifted("d", carry="x1_rgb.png") == {"shots/a/x2_rgb.png"}
    assert "shots/a/x1_rgb.png" in names(tmp_path / "d")
    assert len(shifted("e", plain=True)) == 7
    build(dataset, "normals/x1_rgb.png")
    shifted("f", masks="normals")
    assert tree(tmp_path / "f" / "normals").keys() == {"x1_pca1_rgb.png"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{photos: "{s}/{id}.jpg"}, {masks: "m/{id}.png"}]', "without its photo"),
        ('{photos: ["train/{id}.jpg", "test/{id}.jpg"], masks: "m/{id}.png"}', "one scene"),
        (
            '{photos: "{s}/{id}.jpg", masks: "m/{id}.png"}\n'
            'indexes: {file: x.csv, columns: {a: "{cell}"}}',
            "column 2 names pictures too",
        ),
    ],
)
def test_slips_that_would_give_a_wrong_result(source, out, text, message):
    layout = f"held_out: test\nexclude: x.csv\nsamples: {text}"
    files = {"m/1.png": regions(), "x.csv": "a,b\ntrain/1.jpg,m/1.png", "fancypca.yaml": layout}
    with pytest.raises(FancyPCAError, match=message):
        go(build(source, "train/1.jpg", "test/1.jpg", files), out)


def test_a_layout_keeps_its_val_fraction(photos, out, tmp_path):
    go(photos, tmp_path / "option", val_fraction=0.5)
    build(photos, {"fancypca.yaml": run("layout", photos, "--val-fraction", 0.5).stdout})
    go(photos, out)
    assert tree(out) == tree(tmp_path / "option")
    assert fit(photos).fitted.images == 2


def test_a_split_column_of_codes(source, out):
    text = """
    samples: {photos: "{id}.jpg"}
    indexes:
      file: parts.txt
      columns: {1: "{cell}"}
      split_column: 2
      splits: {0: train, 1: val, 2: test}
    """
    files = {"parts.txt": "a.jpg 0\nb.jpg 1\nc.jpg 2", "fancypca.yaml": text}
    assert shifted_sources(build(source, "a.jpg", "b.jpg", "c.jpg", files), out) == {"a.jpg"}
    with pytest.raises(FancyPCAError, match="not known: 3"):
        go(build(source, {"parts.txt": "a.jpg 3"}), out)


def test_fields_of_shards(source, out):
    shard = tar_of(samples(range(3), n_png=lambda n: samples([n + 9])[f"{n + 9:04}.png"]))
    text = 'samples: {shards: "*.tar", photos: png, masks: n.png}\nheld_out: b.tar'
    go(build(source, {"a.tar": shard, "b.tar": shard, "fancypca.yaml": text}), out)
    assert names(out) == {"a_pca1.tar", "b.tar"}
    before, after = members_of(source / "a.tar"), members_of(out / "a_pca1.tar")
    assert after["0001_pca1.n.png"] == before["0001.n.png"]
    assert after["0001_pca1.png"] != before["0001.png"]
