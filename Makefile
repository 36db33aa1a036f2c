# Every target sets up what it needs in .venv. Only Python 3.11 or newer has to be there.
PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS ?= learning hardship neural poisoning leaks traffic simulator simulator_rivals gossip \
	federated serving commands streams stream_engines live_stream reading epsilon ablation curves
export OPENBLAS_NUM_THREADS := 1

.PHONY: demo test lint bench

demo: .venv/has-product  ## 18 node processes, with one Iris flower each
	@exec $(BIN)/gossiplearn cluster

test: .venv/has-dev
	$(BIN)/pytest -q -n 2

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy deploy/compose.py
	$(BIN)/lint-imports

bench: .venv/has-bench  ## See docs/benchmarks.md
	@test -d "$(DATA)" || { echo "Name the data folder: make bench DATA=path" >&2; exit 2; }
	@for name in $(BENCHMARKS); do \
		printf '\n### %s\n\n' $$name; $(BIN)/python -m benchmarks.$$name "$(DATA)" || exit; \
	done

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "gossiplearn needs Python 3.11 or newer: try make PYTHON=python3.11" >&2; exit 2; }
	$(PYTHON) -m venv .venv

.venv/has-product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
