from importlib import import_module
from pathlib import Path

from tadect.cli.jobs import logged_to
from tadect.evaluation.results import Results

with logged_to(snakemake.log[0]):
    path, results = Path(snakemake.output[0]), Results.described_by(snakemake.params.results)
    module = import_module(f"tadect.paper.{path.stem}")
    module.write(results, path, **snakemake.params.get("arguments", {}))
