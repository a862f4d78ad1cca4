"""`fit` over images that a program yields, against `fit` over the same files."""

import weakref

import numpy as np
import pytest
from helpers import as_image, build, encoded, photo, save
from PIL import Image

from fancypca_cli import FancyPCAError, FilesFailed, fit

PHOTOS = [photo(seed, size=(300, 40 + 100 * (seed % 4))) for seed in range(6)]


@pytest.fixture
def files(source):
    return [save(source / f"{number}.png", pixels) for number, pixels in enumerate(PHOTOS)]


@pytest.mark.parametrize("size", [256, 0])
@pytest.mark.parametrize(
    "form",
    [
        str,
        lambda path: path,
        lambda path: path.read_bytes(),
        lambda path: memoryview(path.read_bytes()),
        lambda path: {"bytes": path.read_bytes(), "path": None},
        Image.open,
        lambda path: np.asarray(Image.open(path)),
        lambda path: np.asarray(Image.open(path))[None],
    ],
)
def test_every_form_gives_the_sums_of_the_folder(source, files, form, size):
    assert fit(map(form, files), size=size).to_json() == fit(source, size=size).to_json()


@pytest.mark.parametrize("scale", [np.uint16(257), np.float32(1 / 255), 1 / 255])
def test_deep_arrays_give_the_covariance_of_numpy(scale):
    pixels = np.concatenate([each.reshape(-1, 3) for each in PHOTOS]) / 255
    stats = fit((each * scale for each in PHOTOS), size=0)
    assert np.allclose(stats.covariance, np.cov(pixels.T), atol=1e-12, rtol=0)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "1"])
def test_other_modes_count_as_their_files_do(source, mode):
    pixels = photo(channels=4)
    pixels[:10, :, 3] = 0
    image = as_image(pixels).convert(mode)
    assert fit([image]).fitted == fit(save(source / "a.png", image)).fitted


def test_one_picture_is_not_its_rows_and_a_batch_is_its_pictures():
    for one in photo(), as_image(photo()), encoded(photo(), "PNG"):
        assert fit(one).fitted == fit([photo()]).fitted
    greys = np.stack([photo(seed)[..., 0] for seed in range(5)])
    assert fit(greys).fitted == fit(list(greys)).fitted
    assert fit(greys).fitted.images == 5


def test_a_buffer_may_be_reused_and_no_image_is_held():
    def reused():
        yield encoded(photo(), "PNG")
        buffer = np.empty_like(photo())
        for seed in range(50):
            buffer[:] = photo(seed)
            yield buffer

    def watched():
        yield photo()
        earlier = []
        for seed in range(50):
            assert sum(reference() is not None for reference in earlier) <= 3
            earlier.append(weakref.ref(pixels := photo(seed)))
            yield pixels

    assert fit(reused()).fitted == fit(watched()).fitted


def test_workers_and_samples_agree_with_one_process():
    files = [encoded(photo(seed), "PNG") for seed in range(80)]
    assert fit(iter(files), workers=2).fitted == fit(files, workers=1).fitted
    samples = [fit(iter(files), sample=1, seed=seed, size=0).fitted for seed in range(8)]
    singles = [fit([file], size=0).fitted for file in files]
    assert all(sample in singles for sample in samples)
    assert len(set(samples)) > 5
    assert fit(iter(files), sample=40, workers=2).fitted == fit(files, sample=40, workers=1).fitted
    assert fit(files, sample=40).fitted.images == 40


def test_bad_images_fail_by_name_and_the_rest_count(source, monkeypatch):
    build(source, "a.png", {"cut.png": encoded(photo(), "PNG")[:900]})
    monkeypatch.chdir(source)
    images = ["a.png", "absent.png", b"junk", Image.open("cut.png"), photo(size=(2000, 600))]
    with pytest.raises(FilesFailed) as raised:
        fit(images, max_megapixels=1)
    assert [path for path, _ in raised.value.failures] == [
        "absent.png",
        "image 2",
        "image 3",
        "image 4",
    ]
    assert raised.value.result.fitted.moments == fit("a.png").fitted.moments


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        ([], {}, "there are none"),
        ([b"junk"], {"skip_bad": True}, "image 0: not a JPEG"),
        ([(photo(), 3)], {}, "not a tuple"),
        ([np.zeros((3, 32, 32), np.uint8)], {}, "channels-first"),
        (np.zeros((3, 32, 32), np.uint8), {}, "channels-first"),
        (np.zeros((9, 3072), np.uint8), {}, "ambiguous"),
        ([None], {}, "image 0: the file is empty"),
        ([photo() * 1.0], {}, "divide by 255"),
        ([photo().astype(int)], {}, "int64"),
        ([photo()], {"exclude": "a"}, "exclude needs a folder"),
    ],
)
def test_clear_errors(images, options, message):
    with pytest.raises((FancyPCAError, TypeError, ValueError), match=message):
        fit(images, **options)


@pytest.mark.slow
def test_a_hugging_face_column(source, files):
    datasets = pytest.importorskip("datasets")
    table = datasets.Dataset.from_dict({"image": list(map(str, files))})
    for decode in True, False:
        column = table.cast_column("image", datasets.Image(decode=decode))["image"]
        assert fit(column).fitted == fit(source).fitted
