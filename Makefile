PYTHON ?= python3
CORES ?= 2
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
OPTIONS := --cores $(CORES) --rerun-incomplete --quiet rules
INSTALLED := .venv/installed

.PHONY: install real published demo demo-all docs test test-slurm lint lock

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "tadect needs Python 3.11 or newer. Name one: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint requirements.lock --editable '.[dev]'
	touch $@

# `make real` and `make demo` train a few of their config's runs, which its `all` later reuses.
FIRST_REAL := { seeds: [1], runs: { iu: [guided] }, generator_defaults: { enabled: false }, \
	resources: { train: { threads: 8 }, predict: { threads: 8 } } }
FIRST_DEMO := { seeds: [1, 2, 3], generator_defaults: { enabled: false }, \
	runs: { chexpert: [], mimic: [tadect, direct, guided], ctrate: [] } }

# The root goes through the environment, so that no shell reads a character of the path.
real published: export OPENI_ROOT := $(or $(value OPENI),data/openi)
real: $(INSTALLED)
	$(if $(value OPENI),,$(BIN)/tadect download iu "$$OPENI_ROOT")
	@mkdir -p results/open
	@$(BIN)/python -c 'import json, os; print(json.dumps({"datasets": {"iu": {"root": os.environ["OPENI_ROOT"]}}}))' > results/open/root.yaml
	@echo '$(FIRST_REAL)' > results/open/first.yaml
	$(BIN)/snakemake table3 report_checks examples overview $(OPTIONS) \
		--configfile config/open.yaml results/open/first.yaml results/open/root.yaml
	@echo
	@cat results/open/private/overview.txt
	@echo
	@echo "The full tables are in results/open/tables/."
	@echo "The run is in results/open/runs/iu/guided/seed1. For more: docs/index.md"

# DEVICE=cuda trains at the published sizes, and DEVICE=cpu at smaller ones.
published: DEVICE ?= $(shell $(BIN)/python -c 'from tadect.models.device import Device; print(Device.current().name)')
published: export SPLIT_FILE := $(or $(value SPLIT),$(or $(value OPENI),data/openi)/annotation.json)
published: $(INSTALLED)
	@test -f "$$SPLIT_FILE" || { echo "$$SPLIT_FILE is missing. It is R2Gen's split: see docs/datasets.md, or name it with SPLIT=FILE." >&2; exit 1; }
	$(if $(value OPENI),,$(BIN)/tadect download iu "$$OPENI_ROOT")
	@mkdir -p results/published
	@$(BIN)/python -c 'import json, os; print(json.dumps({"datasets": {"iu": {"root": os.environ["OPENI_ROOT"], "split_file": os.environ["SPLIT_FILE"]}}}))' > results/published/root.yaml
	$(BIN)/snakemake nadm_table7 report_checks $(OPTIONS) --configfile config/published.yaml \
		$(if $(filter cuda,$(DEVICE)),,config/published-cpu.yaml) results/published/root.yaml
	@echo
	@cat results/published/tables/nadm_table7.txt
	@echo
	@echo "The full table is results/published/tables/nadm_table7.csv."

demo: $(INSTALLED)
	@mkdir -p results/demo
	@echo '$(FIRST_DEMO)' > results/demo/first.yaml
	$(BIN)/snakemake table3 report_checks figure2 occlusion overview $(OPTIONS) \
		--configfile config/demo.yaml results/demo/first.yaml
	@echo
	@cat results/demo/private/overview.txt
	@echo
	@echo "The full tables are in results/demo/tables/."
	@echo "Figure 2 is in results/demo/figures/figure2.png. For the whole paper: make demo-all"

demo-all: $(INSTALLED)
	$(BIN)/snakemake all --configfile config/demo.yaml $(OPTIONS)
	@echo
	@echo "The tables are in results/demo/tables/, and the figures in results/demo/figures/."

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakemake --lint

# tests/workflow runs the smoke config for real, in a folder of its own.
test: lint docs
	$(BIN)/snakemake all --dry-run --cores 1 --quiet rules
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(CORES) --dist loadfile --no-loadscope-reorder

# The workflow on a real SLURM of its own. slurm/test-cluster names what it needs.
test-slurm: $(INSTALLED)
	slurm/test-cluster $(BIN)/pytest -m slurm -k 'not nodes'
	TEST_NODES=2 slurm/test-cluster $(BIN)/pytest -m slurm -k nodes

# Pins what .venv holds. The CUDA packages are left to torch, which pins them for each platform.
lock:
	$(BIN)/pip freeze --exclude-editable | grep -viE '^(nvidia-|cuda-|triton)' > requirements.lock
