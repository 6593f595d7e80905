PYTHON ?= python3
BIN := .venv/bin

# Otherwise each process of a test run would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint soak bench

## Serve the demo. ARGS="--port 9000" passes options on.
run: .venv/made-run
	$(BIN)/loanleaf serve --demo $(ARGS)

test: .venv/made-test
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

lint: .venv/made-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

## The long fault and load tests: about 40 minutes.
soak: .venv/made-test
	$(BIN)/pytest -m soak -s $(ARGS)

bench: .venv/made-bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Each target installs the extra of its own name; `run` needs none.
.venv/made-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.$(if $(filter run,$*),,[$*])'
	touch $@
