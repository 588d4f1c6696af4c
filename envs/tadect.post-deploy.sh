#!/usr/bin/env bash
# Snakemake runs this from the working directory, once it has made the environment beside it.
set -euo pipefail
python -m pip install --constraint requirements.lock --editable .
