PYTHON ?= python3
BIN := .venv/bin

BENCH ?= fir mfcc design tracking canceller enhancement alarms eigenvalues compression recognition training listening costs waiting

.PHONY: demo test lint bench install

demo: install
	$(BIN)/stapes verify examples/hearing-aid

test: install
	$(BIN)/pytest -n auto --dist worksteal

# mypy cannot follow the package-dir mapping, so it reads the package through links.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typing && mkdir -p build/typing/stapes
	cd build/typing/stapes && ln -s ../../../app/* $(addprefix ../../../,generator sim targets templates) .
	cd build/typing && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../mypy -p stapes

bench: install
	$(BIN)/pip install --quiet --editable ".[bench]"
	for name in $(BENCH); do echo "## $$name"; $(BIN)/python benchmarks/$$name.py || status=1; done; exit $${status:-0}

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_FLAGS) --editable ".[dev]"
	touch $@
