import os

import pytest
from helpers import build
from PIL import ImageFont

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or its import asks the network for news
os.environ["ALBUMENTATIONS_NO_TELEMETRY"] = "1"  # AlbumentationsX reports each pipeline


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def photos(source):
    return build(source, "cat/a.jpg", "cat/b.png", "dog/c.jpg", "dog/d.webp")


@pytest.fixture
def offline_environment(tmp_path):
    """Ultralytics would keep settings in the home folder, install packages and fetch a font."""
    font = ImageFont.load_default(10).font_bytes
    settings = build(tmp_path / "settings", {"Ultralytics/Arial.ttf": font})
    return os.environ | {
        "YOLO_CONFIG_DIR": str(settings),
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
    }
