# Each target installs what it needs into .venv. They need Python 3.11 or later and a C++ compiler.

NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell python3 $(NEW_ENOUGH) 2>/dev/null && echo python3 || echo python3.11)
BIN := .venv/bin

.PHONY: demo test test-all bench lint format picture toolkit clean

demo: toolkit
	$(BIN)/regwise explain examples/flux.cu

# Hundreds of tests start regwise, and Python may have been told to keep no bytecode.
test test-all: lint toolkit
	$(BIN)/python -m compileall -q -j 0 src
	$(BIN)/pytest -n auto $(if $(filter test,$@),--quick)

# A quarter of an hour on a quiet machine, and 2 GB of downloads the first time. It fails if a target is missed.
bench: .venv/installed-dev toolkit
	$(BIN)/python -m compileall -q -j 0 src
	@echo "$$(nproc) cores, load $$(cut -d' ' -f1 /proc/loadavg)"; status=0; \
	for each in startup explain_speed scan scaling recording; do \
		$(BIN)/python -m benchmarks.$$each || status=1; \
	done; exit $$status

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# The README's picture. It needs Chromium.
picture: .venv/installed-dev toolkit
	$(BIN)/python -m docs.picture

# The toolkit from PyPI is large, and is installed only if regwise finds no other.
toolkit: .venv/installed
	@$(BIN)/python -c 'from regwise.toolchain.tools import find_tool; find_tool("nvcc")' 2>/dev/null \
		|| $(BIN)/python -m pip install --quiet --editable '.[cuda]'

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch .venv/installed $@

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

clean:
	rm -rf .venv dist .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache
