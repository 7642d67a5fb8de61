PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# `make test EXTRAS=dev,torch` also compares the local models with torch.
EXTRAS ?= dev
comma := ,
DEV := $(VENV)/installed-$(subst $(comma),-,$(EXTRAS))
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# Without npm, the tests of sign-in skip.
NODE := $(if $(shell command -v npm),node_modules/.package-lock.json)

.PHONY: demo test lint docs faults stack bench

demo: $(VENV)/installed
	EAGLE_RAG_HOME=$(VENV)/demo $(BIN)/eagle-rag ask "How often must the harbour crane be inspected?" examples/documents

test: $(DEV) $(NODE)
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: $(DEV) node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

docs: $(VENV)/installed
	$(BIN)/python docs/generate.py

bench: $(DEV)
	$(BIN)/python -m benchmarks.interfaces $(ARGS)

faults: $(DEV)
	$(BIN)/python -m tests.faults $(ARGS)

stack: $(DEV)
	$(BIN)/python -m tests.stack

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

$(DEV): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e ".[$(EXTRAS)]"
	touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci --silent
