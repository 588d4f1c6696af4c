"""The param that makes a table or a figure stale while a run that it shows is gone."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from tadect.schema.paths import ResultsPaths


def missing_results(paths: ResultsPaths, inputs: Iterable[str]) -> list[str]:
    """Return the inputs in the results folder that are gone, and must be made again.

    Weights and cached images are left out, since they may be deleted to save disk.
    """
    own = (path for path in map(str, inputs) if path.startswith(f"{paths.root}/"))
    needed = (path for path in own if not path.startswith(paths.caches("")))
    return [path for path in needed if not (path.endswith(".safetensors") or Path(path).exists())]


def missing_results_param(paths: ResultsPaths, rule: Any) -> Callable[[Any], list[str]]:
    """Return a params function for a Snakemake rule, which lists its missing inputs.

    Snakemake asks for a missing input only when a job has another reason to run. It evaluates the
    param again once the job is ready, so the list is empty by the time that it is recorded.
    """

    # It can't take the argument `input`, since Snakemake never compares a param that does.
    def param(wildcards: Any) -> list[str]:
        # Or Snakemake would record the list that it memoised while it built the DAG.
        rule.workflow.persistence._params.cache_clear()
        return missing_results(paths, rule.expand_input(dict(wildcards))[0])

    return param
