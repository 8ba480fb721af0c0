PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin

.PHONY: run run-full test test-all test-live lint bench migration lock

run: .venv/installed
	@$(BIN)/python -m project.demo --port $(PORT)

run-full: .venv/installed
	@$(BIN)/python -m project.demo --port $(PORT) --full

test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadfile

test-all: .venv/installed
	$(BIN)/pytest -n 2 --dist loadfile -m "not live"

test-live: .venv/installed
	$(BIN)/pytest -m live -s tests/live

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python -m benchmarks.compare

# Until the first release there is one migration, written afresh.
migration:
	rm -f chatkit_django/migrations/0*.py
	$(BIN)/python manage.py makemigrations chatkit_django --no-header --verbosity 0

lock:
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate --all-extras \
		pyproject.toml requirements/dev.in -o requirements/dev.txt

.venv/installed: requirements/dev.txt pyproject.toml
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install -q uv; }
	$(BIN)/uv pip install -q --python $(BIN)/python -r requirements/dev.txt -e .
	touch $@
