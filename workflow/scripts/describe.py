from importlib import import_module
from pathlib import Path

from tadect.cli.jobs import logged_to

with logged_to(snakemake.log[0]):
    path = Path(snakemake.output[0])
    import_module(f"tadect.paper.{path.stem}").write(path, **snakemake.params.arguments)
