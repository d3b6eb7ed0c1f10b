PYTHON ?= python3
BIN := .venv/bin

# The pinned versions, or where one has no wheel for this platform, whatever pyproject.toml allows.
PIP := $(BIN)/python -m pip install --quiet
install = $(PIP) --only-binary :all: -c constraints.txt -e "$(1)" \
	|| { echo "A pinned version has no wheel here, so others are used."; $(PIP) --prefer-binary -e "$(1)"; }

CORE := analyses/test_agreement analyses/test_kshot analyses/test_pairwise analyses/test_selection \
	analyses/test_subgroups cli/test_cli engine/test_cache io/test_keys io/test_known_inputs io/test_tables \
	stats/test_kernels stats/test_metrics study/test_evaluate study/test_split

# Two workers already fill two cores, and the idle threads of BLAS spin while they wait.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: book test test-all test-lowest install lint reference bench calibration

book: .venv/.book
	$(BIN)/tastebook build

test: install
	$(ONE_THREAD) $(BIN)/python -m pytest -n 2 --dist loadgroup -m "not slow"

test-all: install
	$(ONE_THREAD) $(BIN)/python -m pytest -n 2 --dist loadgroup

test-lowest:
	$(PYTHON) -m venv _build/lowest
	_build/lowest/bin/python -m pip install --quiet -c constraints-lowest.txt -e . evalica hypothesis krippendorff pytest pytest-xdist
	$(ONE_THREAD) _build/lowest/bin/python -m pytest -n 2 --dist loadgroup $(CORE:%=tests/%.py)

install: .venv/.installed

.venv/.book: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(call install,.)
	touch $@

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(call install,.[dev])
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
