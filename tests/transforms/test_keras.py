"""`make test-keras` runs these."""

import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import EIGENVALUES, save
from recipes import recipe

from fancypca_cli import FancyPCA, Stats

pytestmark = pytest.mark.slow

tf = pytest.importorskip("tensorflow")
jax = pytest.importorskip("jax")
keras = pytest.importorskip("keras")

TRANSFORM = FancyPCA("imagenet")

TRAINING = """
model = keras.Sequential([keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(1)])
model.compile(loss="mse")
assert model.fit(dataset, epochs=2).history["loss"][1] > 0
"""


@pytest.fixture
def flowers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Stats.imagenet().save("stats.json")
    for number in range(100):
        save(tmp_path / f"flowers/{number % 2}/{number}.png", np.full((8, 8, 3), 128, np.uint8))


def test_each_image_gets_a_new_shift_of_the_papers_strength_in_each_epoch(flowers):
    exec(recipe("Keras and tf.data"), names := {})
    dataset = names["dataset"]
    assert dataset.element_spec[0].shape.as_list() == [None, 64, 64, 3]
    images = np.concatenate([batch for _ in range(5) for batch, _ in dataset])
    shifts = images[:, 0, 0] - 128
    assert np.ptp(images, axis=(1, 2)).max() == 0
    assert len(np.unique(shifts, axis=0)) == 500
    expected = 255 * 0.1 * np.sqrt(np.mean(EIGENVALUES**2))
    assert np.sqrt(np.mean(shifts**2)) == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_keras_trains_on_it(flowers, backend):
    command = [sys.executable, "-c", recipe("Keras and tf.data") + TRAINING]
    subprocess.run(command, env=os.environ | {"KERAS_BACKEND": backend}, check=True)


def test_a_py_dataset_draws_anew_for_each_image():
    class Greys(keras.utils.PyDataset):
        num_batches = 2

        def __getitem__(self, index):
            return TRANSFORM(np.full((4, 2, 2, 3), 0.5, np.float32))

    model = keras.Sequential([keras.layers.GlobalAveragePooling2D()])
    colours = np.concatenate([model.predict(Greys()) for _ in range(2)])
    assert len(np.unique(colours, axis=0)) == 16


def test_a_draw_that_tracing_would_freeze_is_refused():
    dataset = tf.data.Dataset.from_tensors(tf.zeros((2, 2, 3)))
    with pytest.raises(TypeError, match=r"(?s)same shift.*Keras and tf\.data"):
        dataset.map(lambda image: image + TRANSFORM.draw())
    [image] = dataset.map(lambda image: image + TRANSFORM.draw(key=1))
    assert np.allclose(image[0, 0], TRANSFORM.draw(key=1))


@pytest.mark.parametrize(
    "call",
    [
        lambda: TRANSFORM(tf.zeros((2, 2, 3))),
        lambda: tf.data.Dataset.from_tensors(tf.zeros((2, 2, 3))).map(TRANSFORM),
        lambda: TRANSFORM(jax.numpy.zeros((2, 2, 3))),
        lambda: jax.jit(TRANSFORM)(np.zeros((2, 2, 3))),
        lambda: TRANSFORM(keras.Input((2, 2, 3))),
    ],
    ids=["tensorflow", "tf.data", "jax", "jit", "keras"],
)
def test_tensors_are_pointed_to_the_recipe(call):
    with pytest.raises(TypeError, match=r"Keras and tf\.data") as raised:
        call()
    assert "torch" not in str(raised.value)
