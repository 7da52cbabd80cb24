PYTHON ?= python3
BIN := .venv/bin
BUNDLE := widgets/npulens/static/widget.js

.PHONY: questions lab test bench notebooks dist lint setup browser

lab: setup
	$(BIN)/jupyter lab notebooks $(if $(filter 0,$(shell id -u)),--allow-root) $(LAB_FLAGS)

test: lint browser .venv/.torch
	npm test
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

bench: browser
	@status=0; for file in tests/bench/bench_*.py; do \
	  $(BIN)/python -m tests.bench.$$(basename $$file .py) || status=1; done; exit $$status

notebooks: setup .venv/.torch
	$(BIN)/python -m tests.notebooks

questions: setup
	$(BIN)/python -m tests.question_types

dist: setup
	$(BIN)/python -m build --no-isolation

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	npm run lint
	npm run typecheck

setup: $(BUNDLE) .venv/.installed

browser: setup
	@command -v chromium || command -v chromium-browser || \
	if [ "$$(id -u)" = 0 ]; then apt-get update && apt-get install -y chromium fonts-liberation; \
	else $(BIN)/playwright install chromium; fi

node_modules/.package-lock.json: package.json package-lock.json
	npm ci

$(BUNDLE): node_modules/.package-lock.json $(shell find js -type f)
	npm run build

.venv/.installed: pyproject.toml | $(BUNDLE)
	$(PYTHON) -m venv .venv
	@# Or Node takes the yarn that JupyterLab runs for an ES module of ours, and prints its source.
	echo "{}" > .venv/package.json
	$(BIN)/pip install --quiet --editable ".[dask,dev,graphs]"
	touch $@

# Apart from the rest, so that `make lab` does not wait for it.
.venv/.torch: .venv/.installed
	$(BIN)/pip install --quiet --editable ".[torch]"
	touch $@
