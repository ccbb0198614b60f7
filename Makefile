PYTHON ?= python3
BIN := .venv/bin
PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml --group dev
# DVC runs each stage with the `python` that it finds first.
export PATH := $(CURDIR)/$(BIN):$(PATH):$(CURDIR)/.venv-programs/bin
# Without bytecode, each of the many short stages takes twice as long to start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: sample test test-heavy test-thorough lint generated pins wheel

sample: .venv/installed .git  ## build the sample corpus
	$(BIN)/dvc repro

test: .venv/installed
	$(BIN)/pytest --numprocesses auto --dist loadfile

test-heavy: .venv/installed  ## slow tests, and those with large real components, which this installs
	bash scripts/install_heavy.sh
	CORPUSMILL_LLAMA=$(CURDIR)/.venv-programs $(BIN)/pytest -m 'heavy and not thorough' --numprocesses auto --dist loadfile

test-thorough:  ## the remaining heavy tests, after test-heavy
	$(BIN)/pytest -m thorough -rs --numprocesses auto --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python scripts/write_generated.py --check

generated: .venv/installed  ## after a change in corpusmill/config
	$(BIN)/python scripts/write_generated.py

pins:  ## after a change of dependencies in pyproject.toml
	$(PIN) --extra crawl --extra dask --extra kenlm --extra s3 --output-file requirements-extras.txt
	$(PIN) --constraint requirements-extras.txt --output-file requirements.txt

wheel: .venv/installed
	$(BIN)/hatchling build --target wheel

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("corpusmill needs Python 3.11 or newer: make PYTHON=...")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements.txt --editable .
	$(BIN)/python -m compileall -q corpusmill
	touch $@

# DVC needs a repository, which a downloaded archive lacks.
.git:
	git init --quiet
