"""Show each run's step, loss, speed and time left, and why one failed."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("--configfile", nargs="+", type=Path, default=[], metavar="FILE")


def run(options: Namespace) -> None:
    from tabulate import tabulate

    from tadect.config.files import load_config
    from tadect.config.generators import GeneratorSettings
    from tadect.planning.generator_layout import GeneratorLayout
    from tadect.training.status import run_status

    layout, rows, failures = GeneratorLayout(load_config(options.configfile)), [], []
    planned: dict[tuple[str, str], int | None] = {
        (dataset, method): layout.run(dataset, method).training.steps
        for dataset, methods in layout.methods.items()
        for method in methods
    }
    # How many steps their epochs take is known once they have begun.
    planned |= dict.fromkeys(layout.every(GeneratorSettings))
    for (dataset, method), steps in planned.items():
        for name in (f"{dataset}/{method}/seed{seed}" for seed in layout.seeds_of(method)):
            found = run_status(Path(layout.results, "runs", name), steps)
            progress = found.loss, found.step_seconds, found.hours_left
            rows.append([name, found.state, f"{found.step}/{found.steps or '?'}", *progress])
            failures += [f"{name}: {found.cause}\n  See {found.log}"] * bool(found.cause)
    headers = ["run", "state", "step", "loss", "s/step", "hours left"]
    print(tabulate(rows, headers, floatfmt=".3f"), *failures, sep="\n")
