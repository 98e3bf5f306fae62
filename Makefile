# make            run the chain on the bundled digits, into artifacts/
# make test       lint, check types and run the tests
# make gpu-check  DATA=cifar10.npz: device tests, the benchmarks and the start of each paper's recipe

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
LNLTK := $(BIN)/lnltk
INSTALLED := $(VENV)/.installed

.DELETE_ON_ERROR:
.PHONY: all test gpu-check clean

all: compare

include stages/chain.mk

$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(INSTALLED)-dev: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

# The linter of the review page's scripts, and axe-core for its tests.
node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

# Three processes keep two cores busy while the browser's tests wait.
test: $(INSTALLED)-dev node_modules/.package-lock.json
	node_modules/.bin/biome check --error-on-warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 3

gpu-check: $(INSTALLED)-dev
	$(BIN)/python -m benchmarks.gpu_check $(call quoted,$(DATA)) --out $(OUT)/gpu-check.json

clean:
	rm -f $(CHAIN_FILES)
