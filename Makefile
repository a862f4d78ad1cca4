PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SITE := import site; print(site.getsitepackages()[0])
# Or each process that a test starts would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-lowest test-albumentationsx test-keras lint bench study consumers
.DELETE_ON_ERROR:

demo: $(VENV)/has-demo
	$(BIN)/python tests/demo_photos.py demo/photos
	$(BIN)/fancypca fit demo/photos -o demo/stats.json
	$(BIN)/fancypca augment demo/photos -s demo/stats.json -o demo/out -n 5 --overwrite
	$(BIN)/fancypca check demo/out
	$(BIN)/fancypca preview demo/photos -s demo/stats.json -o demo/preview.png

test: $(VENV)/has-test
	$(BIN)/pytest -n auto -m "not slow" $(ARGS)

test-all: $(VENV)/has-test
	$(BIN)/pytest -n auto $(ARGS)

# The quick tests and those of formats, with the oldest dependencies that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv $(VENV)-lowest
	$(PYTHON) .ci/lowest.py > $(VENV)-lowest/pins.txt
	PIP_CONSTRAINT=$(VENV)-lowest/pins.txt $(MAKE) test VENV=$(VENV)-lowest
	$(VENV)-lowest/bin/pytest -n auto tests/images/test_corpus.py -k true_copy

# AlbumentationsX has the import name of Albumentations. It borrows torch, which is several GB.
test-albumentationsx: $(VENV)/has-test $(VENV)/has-consumers
	$(PYTHON) -m venv $(VENV)-albumentationsx
	$(VENV)-albumentationsx/bin/python -m pip install --quiet --upgrade --group albumentationsx
	$(BIN)/python -c "$(SITE)" > "$$($(VENV)-albumentationsx/bin/python -c "$(SITE)")/borrowed.pth"
	$(VENV)-albumentationsx/bin/python -m pytest tests/transforms/test_albumentations.py

# TensorFlow has no build for Python 3.15, and fails to import under NumPy 2.6. Needs micromamba.
test-keras: $(VENV)-keras/installed
	$(VENV)-keras/bin/python -m pytest --disable-warnings tests/transforms/test_keras.py

$(VENV)-keras/installed: pyproject.toml
	micromamba create --quiet --yes -c conda-forge -p $(abspath $(@D)) python=3.14 pip
	$(@D)/bin/python -m pip install --quiet --ignore-requires-python --editable .
	$(@D)/bin/python -m pip install --quiet --group keras
	touch $@

lint: $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/windows
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/has-bench
	$(BIN)/python tests/bench/run.py $(IMAGES) $(ARGS)

study: $(VENV)/has-study
	$(BIN)/python tests/bench/study.py $(SETS) $(ARGS)

# Installs the loaders and frameworks that some tests use; without them those tests are skipped.
consumers: $(VENV)/has-consumers

# Dependency groups need pip 25.1.
$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable ".[dask,heic,parquet]"
	touch $@

$(VENV)/has-%: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
