"""The programs that jobs need, and the place that they write to."""

import logging
import os
import shutil
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path

from packaging.requirements import Requirement

from tadect.config.generators import OutputsSettings
from tadect.config.labelers import LabelerSettings, ScorerSettings
from tadect.files.output_files import read_outputs
from tadect.schema.errors import InputError

log = logging.getLogger(__name__)


def check_packages() -> str:
    faults, needed = [], [Requirement(line) for line in requires("tadect") or []]
    for requirement in (found for found in needed if found.marker is None):
        try:
            installed = version(requirement.name)
        except PackageNotFoundError:
            installed = None
        if not (installed and requirement.specifier.contains(installed, prereleases=True)):
            faults.append(f"{requirement} is needed; found {installed}. Install tadect again.")
    if faults:
        raise InputError("\n".join(faults))
    return f"snakemake {version('snakemake')} and the other packages are installed"


def check_labeler(name: str, settings: LabelerSettings, in_training: bool) -> str:
    from tadect.labelers.choice import chosen_labelers

    labeler = chosen_labelers([name], settings)[name]
    labeler.states([])  # An original starts, and must label a known sentence right.
    if in_training:
        log.warning("It labels one or two reports a second, and training waits for it each step.")
    return labeler.identity


def check_scorer(name: str, settings: ScorerSettings) -> str:
    from tadect.analysis.report_scoring import run_scorer
    from tadect.metrics.scorers import Unavailable

    found = run_scorer(name, settings, ["No pleural effusion."], ["Small pleural effusion."])
    if isinstance(found, Unavailable):
        raise InputError(f"It is not available: {found.reason}. {found.cure}")
    return found.identity


def check_results(folder: Path) -> str:
    nearest = next(
        place for place in (folder.absolute(), *folder.absolute().parents) if place.exists()
    )
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Can't write to {nearest}. Run from another folder, or link `results/`.")
    return f"{folder} can be written to, with {shutil.disk_usage(nearest).free / 1e9:,.0f} GB free"


def check_outputs(settings: OutputsSettings) -> str:
    """That the files can be read. They are lined up with the test studies once those are known."""
    found = read_outputs(settings.file)
    if settings.references:
        read_outputs(settings.references)
    return f"{len(found.texts('generated'))} reports"
