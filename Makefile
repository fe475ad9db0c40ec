PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-live test-install lint

demo: .venv/installed
	$(BIN)/tonttu demo

test: .venv/installed
	$(BIN)/pytest -q

# Against a real Home Assistant, Mosquitto and Chromium, all on loopback.
test-live: .venv/installed
	tests_live/prepare $(BIN)/python
	$(BIN)/python -m pytest -q tests_live

# The wheel, in a fresh environment outside the checkout, with its folder read-only.
test-install:
	tests_install/check $(PYTHON)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
