PYTHON ?= $(shell command -v python3.11 || command -v python3.12 || echo python3)
BIN := .venv/bin
SETUP := settings.ini setup.py pyproject.toml

.PHONY: demo lab docs test export

# Writes demo.mp4.
demo: .venv/signing
	$(BIN)/signing-at-scale sign "Morgen regnet es im Süden." -o demo.mp4

# Opens the tour in JupyterLab.
lab: .venv/reading
	$(BIN)/jupyter lab --notebook-dir=. $(if $(filter 0,$(shell id -u)),--allow-root) nbs/index.ipynb

# Builds the site in _docs/ and checks its links. Needs Quarto on the PATH.
docs: .venv/developing
	$(BIN)/python docs/site/build.py

# Tests that need real data run where SIGNING_AT_SCALE_DATA names it, and skip elsewhere.
test: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	MPLBACKEND=agg OMP_NUM_THREADS=1 $(BIN)/nbdev-test nbs --skip-folder-re '^(paper|[_.].*)$$' --n-workers 2
	MPLBACKEND=agg OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

# Regenerates the package after a notebook has changed.
export: .venv/developing
	$(BIN)/ruff format nbs
	$(BIN)/nbdev-export

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/signing: $(SETUP) | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/reading: $(SETUP) | $(BIN)/python
	$(BIN)/python -m pip install -e '.[lab]'
	touch $@ .venv/signing

.venv/developing: $(SETUP) | $(BIN)/python
	$(BIN)/python -m pip install -e '.[dev]'
	touch $@ .venv/signing .venv/reading
