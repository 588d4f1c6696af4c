"""Show each run's step, loss, speed and time left, why one failed, and which are out of date."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tadect.cli.options import add_configfile

if TYPE_CHECKING:
    from tadect.planning.generator_layout import GeneratorLayout
    from tadect.planning.jobs import RunName


def declare(parser: ArgumentParser) -> None:
    add_configfile(parser)


def run(options: Namespace) -> None:
    from tabulate import tabulate

    from tadect.config.files import load_config
    from tadect.planning.generator_layout import GeneratorLayout
    from tadect.planning.jobs import settings_of, trained_runs
    from tadect.training.status import run_status

    layout, rows, notes = GeneratorLayout(load_config(options.configfile)), [], []
    for name in trained_runs(layout):
        # How many steps a generator's epochs take is known once it has begun.
        steps = None if name.method in layout.listings else settings_of(layout, name).training.steps
        found = run_status(name.folder(layout), steps)
        progress = found.loss, found.step_seconds, found.hours_left
        rows.append([str(name), found.state, f"{found.step}/{found.steps or '?'}", *progress])
        notes += [f"{name}: {found.cause}\n  See {found.log}"] * bool(found.cause)
        notes += [f"{name}: {note}" for note in _notes(layout, name)]
    headers = ["run", "state", "step", "loss", "s/step", "hours left"]
    print(tabulate(rows, headers, floatfmt=".3f"), *notes, sep="\n")


def _notes(layout: "GeneratorLayout", name: "RunName") -> Iterator[str]:
    from tadect.evaluation.versions import is_older_labeler, older_code
    from tadect.planning.outlook import differing_settings
    from tadect.training.archive import runs_set_aside
    from tadect.training.saved import SavedRun

    folder = name.folder(layout)
    if (saved := SavedRun.read(folder)) and saved.finished:
        if keys := differing_settings(layout, name, saved):
            yield f"Trained with another {', '.join(keys)} than this config has."
        if commits := older_code(folder):
            yield f"Trained by older code ({', '.join(commits)})."
        if labelers := [*filter(is_older_labeler, saved.extractors)]:
            yield f"Trained against older labelers ({', '.join(labelers)})."
    if count := len(runs_set_aside(folder)):
        yield f"{count} set aside. `tadect set-aside` lists them."
