PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test check docs live benchmark fuzz

demo: $(VENV)/has-core
	$(BIN)/python examples/demo.py

test: $(VENV)/has-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4

check: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/has-dev
	$(BIN)/sphinx-build -q -W -b html docs build/docs
	$(BIN)/sphinx-build -q -W -b doctest docs build/doctest

live: $(VENV)/has-yaml
	$(BIN)/python -m google_interactions_matrix

benchmark: $(VENV)/has-benchmark
	$(BIN)/python benchmarks/compare.py
	$(BIN)/python benchmarks/turns.py
	$(BIN)/python benchmarks/features.py
	$(BIN)/python benchmarks/chats.py
	$(BIN)/python benchmarks/plugin_costs.py
	$(BIN)/python benchmarks/stores.py
	$(BIN)/python benchmarks/pages.py
	$(BIN)/python benchmarks/batch.py
	$(BIN)/python benchmarks/batch_workbook.py
	$(BIN)/python benchmarks/files.py
	$(BIN)/python benchmarks/web.py

fuzz: $(VENV)/has-fuzz
	for target in stream reply error loads; do \
		$(BIN)/python tests/fuzz.py $$target -max_total_time=60 || exit; \
	done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: setup.cfg setup.py | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	touch $@
