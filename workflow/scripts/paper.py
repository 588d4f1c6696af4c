from importlib import import_module
from pathlib import Path

from tadect.cli.jobs import logged_to
from tadect.evaluation.results import Results

with logged_to(snakemake.log[0]):
    results = Results.described_by(snakemake.params.results)
    for path in map(Path, snakemake.output):
        if path.suffix in (".csv", ".pdf"):
            import_module(f"tadect.paper.{path.stem}").write(results, path)
