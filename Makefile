PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install

demo: install
	$(BIN)/stapes verify examples/hearing-aid

test: install
	$(BIN)/pytest -n auto

# mypy cannot follow the package-dir mapping, so it reads the package through links.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typing && mkdir -p build/typing/stapes
	cd build/typing/stapes && ln -s ../../../app/* $(addprefix ../../../,generator sim targets templates) .
	cd build/typing && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../mypy -p stapes

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_FLAGS) --editable ".[dev]"
	touch $@
