"""What the jobs of NADM and the baselines cost."""

from collections.abc import Mapping
from pathlib import Path

from tadect.config.generators import GeneratorSettings
from tadect.planning.generator_layout import GeneratorLayout
from tadect.schema.storage import read_json
from tadect.training.metrics_log import last_lines, step_seconds

# Guesses for an H100 at the published sizes: the seconds of a step, whatever its batch, which go
# into launching kernels; the seconds for each example besides; and a run's gigabytes.
PRICES = {
    "nadm": (0.05, 0.002, 0.2),
    "r2gen": (0.15, 0.002, 0.35),
    "r2gencmn": (0.05, 0.003, 0.25),
    "ct2rep": (0.25, 0.05, 0.25),
    "r2gengpt": (0.1, 0.02, 0.4),
    "kargen": (0.1, 0.02, 0.45),
}
WRITING_HOURS = {"write_reports": 0.3, "write_shifted": 0.3, "ask_zero_shot": 1.0}


def generator_cost(
    layout: GeneratorLayout,
    rule: str,
    names: Mapping[str, str],
    images: Mapping[str, int],
    steps_done: int = 0,
) -> tuple[float, str, float]:
    """GPU-hours, what they rest on, and gigabytes. `images` counts each dataset's."""
    if rule in WRITING_HOURS:
        return WRITING_HOURS[rule], "estimated", 0
    dataset, method = names["dataset"], names["method"]
    settings = layout.trained(dataset, method)
    training = settings.training
    steps = sum(training.steps_on(images[name]) for name in (*settings.domains, dataset))
    fixed, each, disk = PRICES.get(settings.architecture, PRICES["r2gengpt"])
    seconds, basis = fixed * training.parts + each * training.batch, "estimated"
    for path in sorted(
        Path(layout.results).parent.glob(f"*/runs/{dataset}/*/seed*/provenance.json")
    ):
        job = next(reversed(read_json(path, "provenance")["jobs"]), None)
        timed = step_seconds(last_lines(path.with_name("metrics.jsonl")))
        if timed and job and _alike(settings, job["settings"]):
            seconds, basis = timed, "measured"
    return max(steps - steps_done, 0) * seconds / 3600, basis, disk


def _alike(settings: GeneratorSettings, other: Mapping[str, object]) -> bool:
    """In all that sets a step's time."""
    if "architecture" not in other:
        return False
    both = settings, GeneratorSettings.model_validate(other)
    first, second = (
        (
            one.model_dump(exclude={"training", "beams"}),
            one.training.batch,
            one.training.micro_batch,
        )
        for one in both
    )
    return first == second
