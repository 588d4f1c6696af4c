"""Checks the programs that the jobs need, and the results folder."""

import logging
import os
import shutil
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path

from packaging.requirements import Requirement

from tadect.config.generators import OutputsSettings
from tadect.config.labelers import LabelerSettings, ScorerSettings
from tadect.schema.errors import InputError

log = logging.getLogger(__name__)


def check_packages() -> str:
    errors, needed = [], [Requirement(line) for line in requires("tadect") or []]
    for requirement in (item for item in needed if item.marker is None):
        try:
            installed = version(requirement.name)
        except PackageNotFoundError:
            installed = None
        if not (installed and requirement.specifier.contains(installed, prereleases=True)):
            errors.append(f"{requirement} is needed; found {installed}. Install tadect again.")
    if errors:
        raise InputError("\n".join(errors))
    return f"snakemake {version('snakemake')} and the other packages are installed"


def check_labeler(name: str, settings: LabelerSettings, in_training: bool) -> str:
    from tadect.labelers.choice import chosen_labelers

    labeler = chosen_labelers([name], settings)[name]
    labeler.states([])  # This starts an original labeler, which then tests itself.
    if in_training and name != "chexbert":
        log.warning("It labels one or two reports a second, and training waits for it each step.")
    return labeler.identity


def check_scorer(name: str, settings: ScorerSettings) -> str:
    from tadect.analysis.report_scoring import run_scorer
    from tadect.metrics.scorers import Unavailable

    output = run_scorer(name, settings, ["No pleural effusion."], ["Small pleural effusion."])
    if isinstance(output, Unavailable):
        raise InputError(f"{name} is not available: {output.reason}. {output.cure}")
    return output.identity


def check_results(folder: Path) -> str:
    nearest = next(
        path for path in (folder.absolute(), *folder.absolute().parents) if path.exists()
    )
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Can't write to {nearest}. Run from another folder, or link `results/`.")
    return f"{folder} can be written to, with {shutil.disk_usage(nearest).free / 1e9:,.0f} GB free"


def check_outputs(settings: OutputsSettings) -> str:
    """Check that the files can be read. They are aligned with the test studies later."""
    from tadect.datasets.alignment import read_imported

    outputs, references = read_imported(settings)
    outputs.ids()
    if references is not None:
        references.texts("reference")
    return f"{len(outputs.texts('generated'))} reports, in `{outputs.column('generated')}`"
