import copy
import pickle

import numpy as np
import pytest
from helpers import as_image, paper_shift, photo, shifted

from fancypca_cli import Stats

pytestmark = pytest.mark.slow

torch = pytest.importorskip("torch")
tv_tensors = pytest.importorskip("torchvision.tv_tensors")
v2 = pytest.importorskip("torchvision.transforms.v2")
FancyPCA = pytest.importorskip("fancypca_cli.torch").FancyPCA

SCALE = 0.8
TRANSFORM = FancyPCA("imagenet", SCALE)


def seeded(seed, count=1):
    """Seed torch, and return the shifts that its generator gives next."""
    torch.manual_seed(seed)
    alphas = torch.normal(0.0, SCALE, (count, 3))
    torch.manual_seed(seed)
    return [paper_shift(alpha) for alpha in alphas.tolist()]


def tensor_of(pixels):
    return torch.from_numpy(pixels.copy()).movedim(-1, -3)


def pixels_of(tensor):
    return tensor.movedim(-3, -1).numpy()


def grey(*shape):
    return torch.full((*shape, 3, 2, 2), 0.5)


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("channels", [3, 4])
def test_a_uint8_batch_follows_the_formula(channels, interleaved):
    photos = np.stack([photo(seed, channels=channels) for seed in range(20)])
    photos[:, 0, :2] = [[0], [255]]
    batch = tensor_of(photos) if interleaved else tensor_of(photos).contiguous()
    expected = [shifted(*pair) for pair in zip(photos, seeded(1, 20), strict=True)]
    result = TRANSFORM(batch)
    assert (type(result), result.stride()) == (torch.Tensor, batch.stride())
    assert np.array_equal(pixels_of(result), expected)
    assert np.array_equal(pixels_of(batch), photos)


@pytest.mark.parametrize(
    ("dtype", "error"),
    [("float64", 1e-12), ("float32", 1e-6), ("float16", 1e-3), ("bfloat16", 1e-2)],
)
def test_floats_follow_the_formula(dtype, error):
    image = tensor_of(photo() / 255).to(getattr(torch, dtype))
    [shift] = seeded(2)
    result = TRANSFORM(image)
    assert result.dtype == image.dtype
    expected = np.clip(photo() / 255 + shift / 255, 0, 1)
    assert np.abs(pixels_of(result.double()) - expected).max() < error


def test_a_pil_image_and_its_tensor_get_the_same_result():
    [shift] = seeded(3)
    result, tensor = TRANSFORM(as_image(photo()), tv_tensors.Image(tensor_of(photo())))
    assert np.array_equal(result, shifted(photo(), shift))
    assert isinstance(tensor, tv_tensors.Image)
    assert np.array_equal(pixels_of(tensor), result)


def test_grey_stays_grey_and_moves_by_the_brightness_of_the_shift():
    pixels = photo(channels=1)
    step = round(np.dot(seeded(4)[0], [0.299, 0.587, 0.114]))
    assert step
    image, tensor = TRANSFORM(as_image(pixels), tv_tensors.Image(tensor_of(pixels)))
    assert np.array_equal(pixels_of(tensor), np.clip(pixels.astype(int) + step, 0, 255))
    assert np.array_equal(image, tensor[0])


def test_a_video_gets_one_draw():
    assert len(TRANSFORM(tv_tensors.Video(grey(5)))[:, 0].unique()) == 1
    videos = TRANSFORM(tv_tensors.Video(grey(4, 5)))
    assert isinstance(videos, tv_tensors.Video)
    assert [len(video[:, 0].unique()) for video in videos] == [1] * 4
    assert len(videos[:, :, 0].unique()) == 4


def test_a_detection_sample_keeps_all_but_its_colours():
    def sample():
        size = (32, 48)
        target = {
            "boxes": tv_tensors.BoundingBoxes([[1, 2, 9, 9]], format="XYXY", canvas_size=size),
            "masks": tv_tensors.Mask(torch.ones(3, *size, dtype=torch.uint8)),
            "keypoints": tv_tensors.KeyPoints([[[3, 4]]], canvas_size=size),
            "labels": torch.tensor([7]),
            "image_id": 5,
        }
        return as_image(photo()), target

    steps = [v2.ToImage(), v2.RandomHorizontalFlip(1)]
    plain_image, plain_target = v2.Compose(steps)(*sample())
    [shift] = seeded(5)
    image, target = v2.Compose([TRANSFORM, *steps])(*sample())
    assert np.array_equal(pixels_of(image), shifted(pixels_of(plain_image), shift))
    for name, value in plain_target.items():
        assert type(target[name]) is type(value)
        assert np.array_equal(target[name], value)


@pytest.mark.parametrize("channels", [1, 3])
def test_boxes_in_an_array_may_come_before_the_image(channels):
    image, boxes = as_image(photo(channels=channels)), np.array([[1, 2, 9, 9]])
    seeded(4)
    alone = TRANSFORM(image)
    seeded(4)
    result = TRANSFORM({"boxes": boxes, "image": image})
    assert result["boxes"] is boxes
    assert result["image"] == alone != image


def test_floats_that_a_bicubic_resize_took_past_black_and_white():
    torch.manual_seed(0)
    resize = v2.Resize(1000, v2.InterpolationMode.BICUBIC, antialias=False)
    image = resize(torch.rand(3, 300, 300).round())
    assert image.min() < -0.4 and image.max() > 1.4
    [shift] = seeded(2)
    expected = np.clip(pixels_of(image) + shift / 255, 0, 1)
    assert np.abs(pixels_of(TRANSFORM(image)) - expected).max() < 1e-6


def test_a_label_is_no_key():
    results = [v2.Compose([TRANSFORM])(grey(), 3) for _ in range(2)]
    assert [label for _, label in results] == [3, 3]
    assert not torch.equal(results[0][0], results[1][0])


def test_p_is_the_share_of_a_batch_that_is_shifted():
    torch.manual_seed(0)
    for p in 0, 0.3, 1:
        moved = (FancyPCA("imagenet", p=p)(grey(2000)) != 0.5).flatten(1).any(1)
        assert abs(moved.float().mean() - p) <= 0.03 * (0 < p < 1)


class Greys(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return TRANSFORM(grey())[0, 0, 0]


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_loader_workers_and_epochs_differ_and_the_seed_repeats_them():
    def two_epochs():
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(Greys(), num_workers=2)
        return [value.item() for _ in range(2) for value in loader]

    first = two_epochs()
    assert len(set(first)) == 16
    assert two_epochs() == first


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_no_pixel_goes_to_the_host(dtype):
    """A tensor on `meta` has no data, so any read of it raises."""
    batch = torch.empty(4, 3, 8, 8, dtype=getattr(torch, dtype), device="meta")
    for images in batch, batch.contiguous(memory_format=torch.channels_last):
        result = FancyPCA("imagenet", p=0.5)(images)
        assert (result.device, result.shape, result.dtype) == (
            batch.device,
            batch.shape,
            batch.dtype,
        )


def test_it_is_a_module_that_copies_pickles_and_passes_gradients():
    model = pickle.loads(pickle.dumps(copy.deepcopy(torch.nn.Sequential(TRANSFORM))))
    image = grey().requires_grad_()
    seeded(6)
    model(image).sum().backward()
    assert torch.equal(image.grad, torch.ones_like(image))
    assert not model.state_dict()


def test_a_compiled_model_draws_anew_without_compiling_again():
    graphs = []
    model = torch.nn.Sequential(TRANSFORM, torch.nn.Flatten())
    compiled = torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph)
    assert len({compiled(grey())[0, 0].item() for _ in range(5)}) == 5
    assert len(graphs) <= 1


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([torch.zeros(32, 32, 3)], r"\(32, 32, 3\)"),
        ([grey() * 255], "divide by 255"),
        ([grey() - 2], "normalisation"),
        ([grey().long()], "int64"),
        ([grey() - 1], "normalisation"),
        ([photo(), torch.tensor(3)], "ToImage"),
        ([{"label": 1, "image": photo()}], "ToImage"),
        ([photo(), as_image(photo())], "ToImage"),
        ([photo(), as_image(photo(channels=1))], "ToImage"),
        ([tv_tensors.Image(grey()), tv_tensors.Image(grey()[:1])], "tv_tensors.Mask"),
        ([as_image(photo()), as_image(photo()).convert("P")], "tv_tensors.Mask"),
    ],
)
def test_clear_errors(inputs, message):
    with pytest.raises((ValueError, TypeError), match=message):
        TRANSFORM(*inputs)


@pytest.mark.parametrize(
    ("dtype", "given", "white"),
    [("uint16", None, 4095), ("uint16", 3000, 3000), ("float32", 255, 255)],
)
def test_white_is_the_statistics_level_or_the_one_given(dtype, given, white):
    stats = Stats(**Stats.imagenet().axes(), white=4095, white_is_inferred=True)
    transform = FancyPCA(stats, SCALE, white=given)
    pixels = photo().astype(dtype) * (16 if dtype == "uint16" else 1)
    for seed in range(5):
        [shift] = seeded(seed)
        expected = np.where(pixels > white, pixels, (pixels + shift * white / 255).clip(0, white))
        result = transform(tensor_of(pixels)).movedim(0, -1).numpy()
        assert result.dtype == dtype and np.abs(result - expected).max() <= 0.5
    if not given:
        with pytest.raises(ValueError, match="white="):
            transform(tensor_of(pixels * 4))
