PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
export REAL

.PHONY: demo rehearsal test lint install

DEMO = results/demo$(if $(REAL),-real)
# Through a file, because `--config` would parse a folder's name as YAML.
WRITE_STUDY = import os, yaml; print(yaml.dump({"name": "demo-real", "frames": os.environ["REAL"]}))

demo: $(INSTALLED)
	@$(if $(REAL),$(BIN)/python -c '$(WRITE_STUDY)' > $(DEMO).yaml)
	@$(BIN)/snakemake --profile profiles/local --configfile config/demo.yaml $(if $(REAL),$(DEMO).yaml)

rehearsal: $(INSTALLED)
	test -d results/random-models || $(BIN)/surgsynth random-models results/random-models
	$(BIN)/snakemake trial --profile profiles/local --configfile config/rehearsal.yaml

# One of the three workers mostly waits for Slurm.
test: lint
	$(BIN)/pytest -n 3 --dist loadgroup --no-loadscope-reorder

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(INSTALLED)

$(INSTALLED): pyproject.toml envs/requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement envs/requirements.txt --editable .
	touch $@
