"""Lay out the workflow and its configs in a folder of your own."""

import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tadect.schema.errors import InputError

PARTS = (
    "Snakefile",
    "rules/*.smk",
    "workflow/scripts/*.py",
    "config/*.yaml",
    "envs/*",
    "slurm/config.yaml",
)


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path)


def run(options: Namespace) -> None:
    from tadect.config.files import shipped_workflow

    source = shipped_workflow()
    copies = {
        path: options.folder / path.relative_to(source)
        for part in PARTS
        for path in source.glob(part)
    }
    if changed := [
        to for path, to in copies.items() if to.exists() and to.read_bytes() != path.read_bytes()
    ]:
        raise InputError(
            f"{options.folder} has {len(changed)} files that would be replaced, such as "
            f"{changed[0]}. Nothing was written. Move them away, or name a new folder."
        )
    for path, to in copies.items():
        if not to.exists():
            to.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, to)
    print(
        f"The workflow is in {options.folder}. To try it, run there:\n"
        "  snakemake table3 --cores 2 --configfile config/demo.yaml config/first-look.yaml"
    )
