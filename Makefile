PYTHON ?= python3
CORES ?= 2
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
OPTIONS := --cores $(CORES) --rerun-incomplete --quiet rules
INSTALLED := .venv/installed

.PHONY: install demo demo-all test test-slurm lint lock

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "tadect needs Python 3.11 or newer. Name one: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint requirements.lock --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/snakemake table3 figure2 occlusion --configfile config/demo.yaml config/first-look.yaml $(OPTIONS)
	@echo
	@cat results/demo/tables/table3.md
	@echo
	@echo "Figure 2 is in results/demo/figures/figure2.png. For the whole paper: make demo-all"

demo-all: $(INSTALLED)
	$(BIN)/snakemake all --configfile config/demo.yaml $(OPTIONS)
	@echo
	@echo "The tables are in results/demo/tables/, and the figures in results/demo/figures/."

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakemake --lint

# tests/workflow runs the smoke config for real, in a folder of its own.
test: lint
	$(BIN)/snakemake all --dry-run --cores 1 --quiet rules
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(CORES) --dist loadfile

# The workflow on a real SLURM of its own. It needs slurmctld, slurmd, slurm-client and munge.
test-slurm: $(INSTALLED)
	slurm/test-cluster $(BIN)/pytest -m slurm -k 'not nodes'
	TEST_NODES=2 slurm/test-cluster $(BIN)/pytest -m slurm -k nodes

# Pins what .venv holds. The CUDA packages are left to torch, which pins them for each platform.
lock:
	$(BIN)/pip freeze --exclude-editable | grep -viE '^(nvidia-|cuda-|triton)' > requirements.lock
