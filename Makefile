PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
export REAL

.PHONY: demo test lint install

# JSON quoting keeps a folder's name a plain string, whatever it holds.
REAL_STUDY = --config name=demo-real \
	frames="$$($(BIN)/python -c 'import json, os; print(json.dumps(os.environ["REAL"]))')"

demo: $(INSTALLED)
	@$(BIN)/snakemake --profile profiles/local --quiet rules host \
		--configfile config/demo.yaml $(if $(REAL),$(REAL_STUDY))

test: lint
	$(BIN)/pytest -n 2 --dist loadgroup

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(INSTALLED)

$(INSTALLED): pyproject.toml envs/requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement envs/requirements.txt --editable .
	touch $@
