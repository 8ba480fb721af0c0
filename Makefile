PYTHON ?= python3
PORT ?= 8000
BENCH_PYTHON ?= 3.12
BENCHMARK ?= compare
BIN := .venv/bin
BUNDLE := chatkit_django/static/chatkit_django/chat/chat.js

.PHONY: run run-full test test-all test-django6 test-live chaos soak lint bundle bench migration schema lock

run: .venv/installed bundle
	@$(BIN)/python -m project.demo --port $(PORT)

run-full: .venv/installed bundle
	@$(BIN)/python -m project.demo --port $(PORT) --full

test: .venv/installed bundle
	$(BIN)/pytest -n 2 --dist loadfile

test-all: .venv/installed bundle
	$(BIN)/pytest -n 2 --dist loadfile -m "not live"

# The tests that run in one process, on the same pins but for Django's.
test-django6: .venv-django6/installed bundle
	.venv-django6/bin/python -c 'import django; assert django.VERSION[0] == 6; print("Django", django.__version__)'
	.venv-django6/bin/pytest -n 2 --dist loadfile tests/core tests/admin tests/test_*.py

test-live: .venv/installed
	$(BIN)/pytest -m live -s tests/live

RUNS ?= 10000
FAULTS ?= 200
SEED ?= 1
chaos: .venv/installed
	$(BIN)/python -m tests.chaos --runs $(RUNS) --faults $(FAULTS) --seed $(SEED)

MINUTES ?= 20
soak: .venv/installed
	$(BIN)/python -m tests.chaos.soak --minutes $(MINUTES) --seed $(SEED)

lint: .venv/installed frontend/node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd frontend && npm run -s check

# Without Node all but the chat page still works, and the browser tests skip.
ifeq ($(shell command -v npm),)
bundle:
	@echo "npm is not on PATH, so the chat page is not built. It needs Node.js 20.19 or later."
else
bundle: $(BUNDLE)
endif

# The peers need Python 3.12, so we run on it too.
bench: .venv/installed
	test -d .venv-bench || $(BIN)/uv venv -q --python $(BENCH_PYTHON) .venv-bench
	$(BIN)/uv pip install -q --python .venv-bench -r requirements/dev.txt
	.venv-bench/bin/python -m benchmarks.$(BENCHMARK) $(OPTIONS)

# Until the first release there is one migration, written afresh.
migration:
	rm -f chatkit_django/migrations/0*.py
	$(BIN)/python manage.py makemigrations chatkit_django --no-header --verbosity 0

schema:
	$(BIN)/python -m openapi

lock:
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate --all-extras \
		pyproject.toml requirements/dev.in -o requirements/dev.txt

.venv/installed: requirements/dev.txt pyproject.toml
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install -q uv; }
	$(BIN)/uv pip install -q --python $(BIN)/python -r requirements/dev.txt -e .
	touch $@

# pyenv's shims hide the versions that are not selected, so its folders are searched too.
.venv-django6/installed: .venv/installed
	@PATH="$$PATH$$(printf ':%s' "$$(pyenv root 2>/dev/null)"/versions/*/bin)" \
		$(BIN)/uv venv -qq --clear --no-python-downloads --python '>=3.12' .venv-django6 \
		|| { echo "Django 6 needs Python 3.12 or later. Put one on PATH, or run: $(BIN)/uv python install 3.12"; exit 1; }
	grep -v '^django==' requirements/dev.txt | $(BIN)/uv pip install -q --python .venv-django6 -r - 'django>=6,<7' -e .
	touch $@

frontend/node_modules/.package-lock.json: frontend/package-lock.json
	cd frontend && npm ci --include=dev --ignore-scripts --no-audit --no-fund

$(BUNDLE): frontend/node_modules/.package-lock.json frontend/build.js $(shell find frontend/src -type f)
	cd frontend && npm run -s build
