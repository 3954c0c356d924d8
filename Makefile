PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --editable
# pip would compile on one core, and the packages' own tests too. Like pip, pass over what fails.
COMPILE := $(BIN)/python -m compileall -qq -j0 -x '/tests?/' .venv/lib || true

.PHONY: example test
example: .venv/.product
	@$(BIN)/python -m compileall -q src
	$(BIN)/medoidal cluster examples/penguins.csv -k 3 --label species --ignore year

test: .venv/.tests
	@$(BIN)/python -m compileall -q src
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/pytest --quiet --numprocesses auto --dist loadgroup

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	@$(COMPILE)
	touch $@

.venv/.tests: pyproject.toml | $(BIN)/python
	$(INSTALL) ".[test]"
	@$(COMPILE)
	touch $@ .venv/.product
