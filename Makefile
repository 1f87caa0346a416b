PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench compiled

demo: $(VENV)/.installed compiled
	examples/demo/run $(BIN)/walker

test: $(VENV)/.installed-dev compiled
	$(BIN)/pytest -n auto $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-dev compiled
	$(BIN)/python -m benchmarks $(ARGS)

# An editable install has no bytecode, and where Python may not write any, each start would compile all it imports.
compiled: | $(BIN)/python
	@$(BIN)/python -m compileall -q walker providers

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[all,dev]'
	touch $@ $(VENV)/.installed
