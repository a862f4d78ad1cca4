import pytest
from helpers import build


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def photos(source):
    return build(source, "cat/a.jpg", "cat/b.png", "dog/c.jpg", "dog/d.webp")
