# Every target builds the virtual environment and installs what it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test test-exhaustive lint format test-real test-install test-lowest bench clean

demo: $(VENV)/.cli
	@$(BIN)/elbowroom demo

test: $(VENV)/.test
	$(BIN)/python -m pytest -q -n auto -m 'not exhaustive'

test-exhaustive: $(VENV)/.test
	$(BIN)/python -m pytest -q -n auto -m exhaustive

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	if $(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then $(BIN)/lint-imports --no-logo; fi

format: $(VENV)/.lint
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

# A real model server, database, object store, tracing backend and notification daemon, all on loopback.
test-real: $(VENV)/.test $(VENV)/.real
	$(BIN)/python -m pytest -q tests/real

# Builds the wheel, and tries it and each extra in environments of their own.
test-install: $(VENV)/.test
	$(BIN)/python -m pytest -q tests/install

test-lowest: $(VENV)/.uv
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) $(VENV)-lowest
	$(BIN)/uv pip install --quiet --python $(VENV)-lowest --resolution lowest-direct --editable '.[all]' --group test
	$(VENV)-lowest/bin/python -m pytest -q -n auto

bench: $(VENV)/.test $(VENV)/.bench
	$(BIN)/python -m tests.benchmarks.speed

clean:
	rm -rf $(VENV) $(VENV)-lowest dist .mypy_cache .pytest_cache .ruff_cache .hypothesis .import_linter_cache

$(VENV)/.pip:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) 'pip>=25.1'
	@touch $@

$(VENV)/.uv: $(VENV)/.pip
	$(INSTALL) uv
	@touch $@

$(VENV)/.cli: pyproject.toml $(VENV)/.pip
	$(INSTALL) --editable '.[cli]'
	@touch $@

$(VENV)/.test: pyproject.toml $(VENV)/.pip
	$(INSTALL) --editable '.[all]' --group test
	@touch $@

$(VENV)/.lint $(VENV)/.real $(VENV)/.bench: $(VENV)/.%: pyproject.toml $(VENV)/.pip
	$(INSTALL) --group $*
	@touch $@
