"""The rewriters as pure functions: from text and names to text, with no disk."""

import json
from functools import partial
from xml.etree import ElementTree

import pytest

from fancypca_cli.dataset.layout.model import IndexRule
from fancypca_cli.dataset.rewrite.coco import Coco, outline_of
from fancypca_cli.dataset.rewrite.finder import Finder, Outputs, candidates_in
from fancypca_cli.dataset.rewrite.labels import label_template
from fancypca_cli.dataset.rewrite.tables import Table
from fancypca_cli.dataset.tree.listing import listing_of
from fancypca_cli.errors import BadFile

LISTING = listing_of(["img/cat/007.jpg", "img/dog/007.jpg", "img/dog/Rex.jpg", "top.jpg"])
COPIES = Outputs("", lambda path: {n: path.replace(".", f"_pca{n}.") for n in (1, 2)})


def finder(*patterns):
    return Finder(patterns, "", LISTING, partial(candidates_in, LISTING))


@pytest.mark.parametrize(
    ("pattern", "cell", "copy"),
    [
        ("img/{cell}", "cat/007.jpg", "cat/007_pca1.jpg"),
        ("img/{cell}", "CAT\\007.JPG", "./img/cat/007_pca1.jpg"),
        ("img/{cell}", "/home/x/img/cat/007.jpg", "./img/cat/007_pca1.jpg"),
        ("img/{cell}", "Rex.jpg", None),
        ("img/**/{cell}", "rex.jpg", "Rex_pca1.jpg"),
        ("img/cat/{cell}.jpg", "7.0", "007_pca1"),
        ("img/cat/{cell}", "007.png", None),
        ("{cell}", "img/top.jpg", None),
    ],
)
def test_a_cell_finds_its_file_and_names_the_copy(pattern, cell, copy):
    found = finder(pattern).find(cell)
    assert (found and found.names(COPIES)[1]) == copy


def test_a_cell_that_could_be_two_files_is_refused():
    with pytest.raises(BadFile, match="img/cat or in img/dog"):
        finder("img/*/{cell}").find("007.jpg")


@pytest.mark.parametrize("delimiter", ",;\t")
def test_another_column_can_say_the_folder(delimiter):
    text = "Export\r\nNr,Kind\r\n7,dog\r\n8,dog\r\n".replace(",", delimiter)
    table = Table("x.csv", IndexRule([]), {"nr": finder("img/{kind}/{cell}.jpg")}, text)
    assert (list(table.splits), table.absent) == (["img/dog/007.jpg"], 1)
    expected = "Export\r\nNr,Kind\r\n007_pca1,dog\r\n007_pca2,dog\r\n".replace(",", delimiter)
    assert b"".join(table.rewrite(text.encode(), COPIES)).decode() == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_coco_whose_ids_are_text_in_one_place(encoding):
    document = {"images": [{"id": 0, "file_name": "top.jpg"}]}
    data = json.dumps(document | {"annotations": [{"id": 5, "image_id": "0"}]}).encode(encoding)
    coco = Coco("x.json", IndexRule([]), {"file_name": finder("{cell}")}, outline_of(data))
    after = json.loads(b"".join(coco.rewrite(data, COPIES)))
    assert [note["image_id"] for note in after["annotations"]] == [10, 20]
    assert [image["id"] for image in after["images"]] == [10, 20]


def test_a_json_label_keeps_every_other_byte():
    text = '{\n  "image": "a.jpg",\n  "mask": "m/a_mask.png", "a.jpg": 1.10, "by": "Zoë"\n}'
    names = {"a.jpg": "a_pca1.jpg", "a_mask.png": "a_pca1_mask.png"}
    expected = text.replace('"a.jpg",', '"a_pca1.jpg",').replace("a_mask", "a_pca1_mask")
    assert label_template("a.json", text.encode())(names) == expected.encode()


def test_xml_in_gbk():
    form = '<?xml version="1.0" encoding="gbk"?><a><filename>{}.jpg</filename><name>猫</name></a>'
    template = label_template("a.xml", form.format("a").encode("gbk"))
    assert template({"a.jpg": "a_pca1.jpg"}) == form.format("a_pca1").encode("gbk")
    copy = template({"狗.jpg": "狗_pca1.jpg"}).decode("gbk")
    assert ElementTree.fromstring(copy)[0].text == "狗_pca1.jpg"
