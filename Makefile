PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/pip install

.PHONY: demo test stress gpu lint

demo: $(VENV)/.installed
	$(BIN)/dail demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

stress: $(VENV)/.installed-dev
	$(BIN)/pytest -m stress

gpu: $(VENV)/.installed-dev
	$(BIN)/pytest -m '' tests/gpu/test_cuda.py --junit-xml gpu-results/tests.xml; tests=$$?; \
	$(BIN)/python -m benchmarks cuda | tee gpu-results/benchmarks.md; exit $$tests

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable ".[dev]"
	touch $@ $(VENV)/.installed
