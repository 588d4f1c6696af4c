"""Price a config's finished runs from one run's step time, and compare with what they took."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

READS_CONFIG = True


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--run", type=Path, required=True, metavar="DIR", help="the run that sets the rate"
    )


def measure(options: Namespace) -> dict[str, Any]:
    from tadect.config.files import default_overlays, load_config
    from tadect.planning.costs import pricing_of
    from tadect.planning.plan import Plan
    from tadect.planning.step_times import timed_run
    from tadect.schema.errors import InputError
    from tadect.schema.paths import METRICS_FILE
    from tadect.training.metrics_log import last_lines

    plan = Plan(load_config(options.configfile or default_overlays()))
    if not (source := timed_run(plan, options.run.resolve())):
        raise InputError(
            f"{options.run} has no timed steps. Name the folder of a run that has trained on one "
            "of the config's datasets, such as results/demo/runs/mimic/tadect/seed1."
        )
    pricing, runs = pricing_of(plan)._replace(times=[source]), {}
    for name in plan.methods.trained_runs():
        folder, method = plan.paths.run_dir(name), plan.methods.trained(name.dataset, name.method)
        own = timed_run(plan, folder)
        if not own or own.settings != method.settings:
            continue
        last, cost = last_lines(folder / METRICS_FILE)[-1], method.training_cost(0, pricing)
        if last["step"] == last["steps"] and cost.basis.startswith(source.basis):
            planned, taken = 3600 * cost.gpu_hours, own.gpus * last["seconds"]
            runs[str(name)] = {
                "planned_seconds": round(planned, 1),
                "measured_seconds": round(taken, 1),
                "ratio": round(planned / taken, 2),
                "basis": cost.basis,
            }
    if not runs:
        raise InputError(
            f"{plan.paths.root} has no finished run that {options.run} can price. Give "
            "--configfile the files that the runs were trained with."
        )
    ratios = sorted(run["ratio"] for run in runs.values())
    return {"lowest_ratio": ratios[0], "highest_ratio": ratios[-1], "runs": runs}
