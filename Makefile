PYTHON ?= python3
BIN := .venv/bin
# Without compiled bytecode, imports take up to four times longer where Python may not write it.
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt

.PHONY: demo ui test lint engines pins

demo: .venv/.base
	@$(BIN)/contract-court demo

ui: .venv/.base
	@$(BIN)/contract-court ui

test: .venv/.dev
	@$(BIN)/python -m compileall -q contract_court
	$(BIN)/pytest --numprocesses 2 --dist worksteal

# The types of the extras are checked too.
lint: engines
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# The extras, and the dbt adapters that their tests need.
engines: .venv/.dev
	$(INSTALL) --editable ".[spark,delta,postgres,notify,snowflake,bigquery,databricks,mlflow]" --group engines

# Brings constraints.txt in line with pyproject.toml. Pins that still fit stay as they are.
pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --group engines --universal \
		--python-version 3.11 --no-annotate --custom-compile-command "make pins" --output-file constraints.txt

$(BIN)/uv:
	@echo "Creating .venv" >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing the pinned versions into .venv" >&2
	@$(INSTALL) --editable .
	@$(BIN)/python -m compileall -q contract_court
	@touch $@

.venv/.dev: .venv/.base
	@$(INSTALL) --group dev
	@touch $@
