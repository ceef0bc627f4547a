PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt
PYTEST := $(BIN)/python -m pytest
# Left to order the files, xdist would end on those with few tests, which are the longest.
QUICK := -m "not slow" -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-oldest test-slow test-extras test-warehouses skinny-env lint bench docs constraints

demo: .venv/.product
	@$(BIN)/mlgate demo

# Many tests start a process, and where Python may not write bytecode, each would compile the package again.
test: .venv/.test
	@$(BIN)/python -m compileall -q provider plugins
	$(PYTEST) $(QUICK)

# The same tests, on the lowest version of each package that pyproject.toml allows.
test-oldest: .venv-oldest/.test
	@.venv-oldest/bin/python -m compileall -q provider plugins
	.venv-oldest/bin/python -m pytest $(QUICK)

# Needs PostgreSQL, MariaDB, Chromium, Java and Docker Compose.
test-slow: .venv/.slow skinny-env
	$(PYTEST) -m "slow and not extras and not warehouses"

# Downloads PyTorch and three pretrained models.
test-extras: .venv/.extras
	$(PYTEST) -m extras

# Needs conda-forge's trino-server on PATH.
test-warehouses: .venv/.test .venv/.warehouses
	$(PYTEST) -m warehouses

lint: .venv/.slow .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/.test .venv/.bench
	$(BIN)/python -m benchmarks.everything

docs: .venv/.product
	$(BIN)/python -m docs.generate
	$(BIN)/python -m docs.examples --renew

# Pins what is installed. Run it once all the tests pass on newer versions.
constraints: .venv/.slow .venv/.extras .venv/.lint .venv/.bench .venv/.warehouses
	$(BIN)/uv pip freeze --quiet --python $(BIN)/python --exclude-editable | sed -E '/^(pip|setuptools|uv)==/d; s/\+cpu$$//' > constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing into .venv"
	@$(INSTALL) --editable .
	@touch $@

.venv/.test: .venv/.product
	$(INSTALL) --editable ".[delta,explain,iceberg,sql]" --group test
	@touch $@

.venv-oldest/.test: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-oldest
	grep -oE '[a-z0-9.-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > .venv-oldest/lowest.txt
	$(BIN)/uv pip install --quiet --python .venv-oldest --compile-bytecode --constraint .venv-oldest/lowest.txt --editable ".[delta,explain,iceberg,sql]" --group test --group oldest
	@touch $@

# An Airflow image as a platform team has it, and then the skinny wheel of today's code. Neither has our constraints.
skinny-env: .venv-skinny/image.txt
	$(BIN)/uv pip install --quiet --python .venv-skinny --reinstall-package airflow-provider-mlgate-skinny ./skinny

.venv-skinny/image.txt: skinny/pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-skinny
	$(BIN)/uv pip install --quiet --python .venv-skinny $$(grep '^apache-airflow==' constraints.txt) apache-airflow-providers-fab asyncpg psycopg2-binary
	$(BIN)/uv pip freeze --quiet --python .venv-skinny > $@

.venv/.slow: .venv/.test
	$(INSTALL) --editable ".[spark]"
	@touch $@

# PyTorch goes through pip, whose settings can choose a build without CUDA.
.venv/.extras: .venv/.test
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(INSTALL) --editable ".[vision,onnx,attacks,energy]" --group pretrained
	@touch $@

.venv/.lint .venv/.bench .venv/.warehouses: .venv/.%: .venv/.product
	$(INSTALL) --group $*
	@touch $@
