"""Ultralytics trains on in silence without a transform that it cannot build or does not use."""

import json
import subprocess
import sys

import numpy as np
import pytest
from helpers import save, shifted, skip_without, yolo_set
from recipes import recipe

from fancypca_cli import Stats

pytestmark = pytest.mark.slow

ORANGE = np.full((64, 64, 3), [180, 120, 70], np.uint8)

WATCHED = """
import json
import numpy as np
from fancypca_cli import FancyPCA as Plain
from fancypca_cli.albumentations import FancyPCA

seen = []

def watch(transform):
    apply = transform.apply

    def watched(self, image, shift, **params):
        result = apply(self, image, shift, **params)
        seen.append([np.array(image)[32, 32].tolist(), np.array(result)[32, 32].tolist(), shift])
        return result

    transform.apply = watched

watch(Plain)
watch(FancyPCA)
{}
json.dump(seen, open("seen.json", "w"))
"""


@pytest.fixture
def train(tmp_path, offline_environment):
    """Return a pixel before and after each call of a transform, and the shift."""
    skip_without("ultralytics")
    Stats.imagenet().save(tmp_path / "stats.json")

    def train(code):
        code = code.replace("epochs=1", "epochs=2, workers=0, plots=False, mosaic=0, project='.'")
        command = [sys.executable, "-c", WATCHED.format(code)]
        subprocess.run(command, cwd=tmp_path, env=offline_environment, check=True)
        return json.loads((tmp_path / "seen.json").read_text())

    return train


def test_a_detector_trains_with_it_on_bgr(train, tmp_path):
    yolo_set(tmp_path / "yolo", ORANGE)
    seen = train(recipe("Ultralytics"))
    assert len(seen) == len({tuple(shift) for *_, shift in seen}) == 8
    for before, after, shift in seen:
        assert before == [70, 120, 180]
        assert after[::-1] == shifted(ORANGE, shift)[0, 0].tolist()


def test_a_classifier_shifts_each_training_photo_once_an_epoch(train, tmp_path):
    for name in "a/1", "a/2", "b/1", "b/2":
        save(tmp_path / "classes" / "train" / f"{name}.png", ORANGE)
        save(tmp_path / "classes" / "val" / f"{name}.png", ORANGE // 2)
    code = recipe("Ultralytics").replace("yolo11n", "yolo11n-cls")
    seen = train(code.replace("yolo/data.yaml", "classes"))
    assert len(seen) == len({tuple(shift) for *_, shift in seen}) == 8
    for before, after, shift in seen:
        assert before == [180, 120, 70]
        assert after == shifted(ORANGE, shift)[0, 0].tolist()
