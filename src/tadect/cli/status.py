"""Show each run's step, loss, speed and time left, and why one failed."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("--configfile", nargs="+", type=Path, default=[], metavar="FILE")


def run(options: Namespace) -> None:
    from tabulate import tabulate

    from tadect.cli.layout import Layout
    from tadect.config.files import load_config
    from tadect.training.status import run_status

    layout, rows, failures = Layout(load_config(options.configfile)), [], []
    for dataset, methods in layout.methods.items():
        for method, seed in ((m, seed) for m in methods for seed in layout.settings.seeds):
            name, steps = (
                f"{dataset}/{method}/seed{seed}",
                layout.run(dataset, method).training.steps,
            )
            found = run_status(Path(layout.results, "runs", name), steps)
            progress = f"{found.step}/{steps}", found.loss, found.step_seconds, found.hours_left
            rows.append([name, found.state, *progress])
            failures += [f"{name}: {found.cause}\n  See {found.log}"] * bool(found.cause)
    headers = ["run", "state", "step", "loss", "s/step", "hours left"]
    print(tabulate(rows, headers, floatfmt=".3f"), *failures, sep="\n")
