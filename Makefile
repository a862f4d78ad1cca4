PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Or each process that a test starts would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-lowest lint bench study consumers
.DELETE_ON_ERROR:

demo: $(VENV)/has-demo
	$(BIN)/python tests/demo_photos.py demo/photos
	$(BIN)/fancypca fit demo/photos -o demo/stats.json
	$(BIN)/fancypca augment demo/photos -s demo/stats.json -o demo/out -n 5 --overwrite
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
