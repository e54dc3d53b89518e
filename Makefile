PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Packages are installed without bytecode, so let Python keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint proto lock servers

demo: $(VENV)/.demo
	$(BIN)/python -m examples.demo

test: $(VENV)/.dev servers
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

proto: $(VENV)/.dev
	$(BIN)/python proto/generate.py service/msdgr_service/grpc

# Redis 8, and PostgreSQL unless it is installed. Without micromamba, the tests that need them skip.
servers:
	@if [ ! -e .tools ] && command -v micromamba >/dev/null; then \
	    micromamba create -qy -p "$$PWD/.tools" -c conda-forge "redis-server>=8,<9" \
	        $$(ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || echo postgresql); \
	fi

lock:
	uv pip compile pyproject.toml --extra dev --python-version 3.11 --no-header --no-annotate -qo requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# .venv/.demo and .venv/.dev each stand for that extra being installed.
$(VENV)/.%: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -c requirements.lock -e ".[$*]"
	touch $@
