PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint proto lock

demo: $(VENV)/.demo
	$(BIN)/python -m examples.demo

test: $(VENV)/.dev
	$(BIN)/pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

proto: $(VENV)/.dev
	$(BIN)/python proto/generate.py service/msdgr_service/grpc

lock:
	uv pip compile pyproject.toml --extra dev --python-version 3.11 --no-header --no-annotate -qo requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# .venv/.demo and .venv/.dev each stand for that extra being installed.
$(VENV)/.%: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -c requirements.lock -e ".[$*]"
	touch $@
