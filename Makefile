PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
# requirements.txt pins every version; each target installs only the part that it needs.
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint requirements.txt --editable

.PHONY: demo test lint benchmark

demo: .venv/has-assay
	@exec $(BIN)/assay up --demo --port $(PORT)

test: .venv/has-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/django-admin makemigrations --check --dry-run --settings tests.settings

benchmark: .venv/has-assay
	$(BIN)/python -m benchmarks.compare

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Assay needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	@echo "Creating a Python environment in .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/has-assay: pyproject.toml requirements.txt | $(BIN)/uv
	@echo "Installing Assay and its libraries"
	@$(INSTALL) .
	@touch $@

.venv/has-%: pyproject.toml requirements.txt | $(BIN)/uv
	@echo "Installing Assay and its $* tools"
	@$(INSTALL) '.[$*]'
	@touch $@
