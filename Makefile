PYTHON ?= python3
BIN := .venv/bin

.PHONY: book test install lint reference bench calibration

book: install
	$(BIN)/tastebook build

test: install
	$(BIN)/python -m pytest -n 2 --dist loadgroup

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy analysis/tastebook/__init__.py  # which its stub hides from the run above
	$(BIN)/lint-imports

reference: install
	$(BIN)/python docs/reference.py

bench: install
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[bench]"
	$(BIN)/python benchmarks/speed.py

calibration: install
	$(BIN)/python benchmarks/calibration.py
