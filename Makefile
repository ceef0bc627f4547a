PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt
PYTEST := $(BIN)/python -m pytest

.PHONY: demo test test-slow lint bench docs

demo: .venv/.product  ## Tell the whole story on real Airflow and MLflow.
	@$(BIN)/mlgate demo

test: .venv/.test  ## The quick tests.
	$(PYTEST) -m "not slow" -n 2 --dist loadfile

test-slow: .venv/.test  ## The tests that need PostgreSQL.
	$(PYTEST) -m slow

lint: .venv/.test .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing into .venv"
	@$(INSTALL) --editable .
	@touch $@

.venv/.%: .venv/.product
	$(INSTALL) --group $*
	@touch $@
