PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
SOURCES := agents cli envs evals graphs llm skillbank traces training

.PHONY: run test test-downloads lint

run: .venv/run-ready
	$(BIN)/cosplay evolve tetris

test: .venv/test-ready
	$(BIN)/pytest

test-downloads: .venv/test-ready
	$(BIN)/pytest -m download

# The checkout is the `cosplay` package, so mypy sees it through a link of that name.
lint: .venv/test-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/typing && ln -sfn "$(CURDIR)" .venv/typing/cosplay
	MYPYPATH=.venv/typing $(BIN)/mypy $(SOURCES:%=-p cosplay.%)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("cosplay needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/run-ready: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing cosplay into .venv, which takes a few minutes."
	$(PIP) --editable '.[train]'
	touch $@

.venv/test-ready: .venv/run-ready
	$(PIP) --editable '.[train,mario,diplomacy,dev]'
	touch $@
