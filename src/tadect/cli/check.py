"""Try the config's data, models and tools, and list every problem, before any job is queued."""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tadect.cli.options import add_configfile

if TYPE_CHECKING:
    from tadect.planning.generator_layout import GeneratorLayout
    from tadect.preflight.cached_images import Cache
    from tadect.preflight.running import Check

SECONDS = 55


def declare(parser: ArgumentParser) -> None:
    add_configfile(parser)
    parser.add_argument(
        "--seconds", type=float, default=SECONDS, help=f"the time limit (default: {SECONDS})"
    )


def run(options: Namespace) -> None:
    from tadect.config.files import load_config
    from tadect.planning.generator_layout import GeneratorLayout
    from tadect.preflight.running import run_checks

    layout = GeneratorLayout(load_config(options.configfile))
    outcomes = run_checks(checks_of(layout, options.seconds), options.seconds)
    for name, outcome in outcomes.items():
        print(f"{'FAILED' if outcome.problems else 'ok':<7}{name}: {outcome.summary}".rstrip(": "))
        for kind, lines in (("problem", outcome.problems), ("warning", outcome.warnings)):
            for line in lines:
                print(f"{'':<9}{kind}: {line}")
    for omission in layout.omissions():
        print(f"{'note':<7}{omission}")
    if failed := [name for name, outcome in outcomes.items() if outcome.problems]:
        sys.exit(f"tadect: {len(failed)} of {len(outcomes)} checks failed: {', '.join(failed)}.")
    print("All checks passed.")


def checks_of(layout: "GeneratorLayout", seconds: float = SECONDS) -> dict[str, "Check"]:
    from tadect.config.generators import OutputsSettings
    from tadect.datasets.catalog import describe
    from tadect.preflight import models, tools
    from tadect.preflight.cached_images import CachedImagesCheck
    from tadect.preflight.data import DatasetCheck

    runs = {
        name: [layout.run(name, m) for m in methods] for name, methods in layout.methods.items()
    }
    checks: dict[str, Check] = {}
    for name in layout.converted:
        splits = layout.split_settings(name)
        checks[name] = DatasetCheck(
            name,
            layout.source(name),
            image_root=layout.source(describe(name).images_of or name).root,
            splits={key: value for key, value in splits.items() if key != "deoverlap_by"},
            needs_reports=any(run.objective.text_weight for run in runs.get(name, []))
            or name in layout.generators,
            images=layout.run(name, None).images,
            cache=Path(layout.cache_index(name)[0]).parent,
            max_excluded_share=layout.settings.cache.max_excluded_share,
        )
    for name in layout.datasets:
        root = layout.source(describe(name).images_of or name).root
        if root and Path(layout.results, "cache", name).is_dir():
            # Half of the time, so that it still reports what it has found before it is stopped.
            checks[f"{name} cache"] = CachedImagesCheck(root, _caches(layout, name), seconds / 2)
    every, (towers, decoders) = [run for listed in runs.values() for run in listed], layout.models()
    if towers or decoders:
        checks["model weights"] = partial(
            models.check_weights, towers, decoders, layout.settings.revisions
        )
        checks["vision towers"] = partial(models.check_towers, towers)
    for dataset, method in layout.every(OutputsSettings):
        checks[f"outputs {method}"] = partial(tools.check_outputs, layout.outputs(dataset, method))
    labelers, scorers = layout.settings.labelers, layout.settings.scorers
    for name in labelers.record():
        in_training = any(name in run.objective.extractors_in_use for run in every)
        checks[f"labeler {name}"] = partial(tools.check_labeler, name, labelers, in_training)
    for name in scorers.record():
        checks[f"scorer {name}"] = partial(tools.check_scorer, name, scorers)
    checks["packages"] = tools.check_packages
    checks["results folder"] = partial(tools.check_results, Path(layout.results))
    return checks


def _caches(layout: "GeneratorLayout", dataset: str) -> list["Cache"]:
    from tadect.config.run import ImageSettings
    from tadect.preflight.cached_images import Cache

    return [
        Cache(
            Path(layout.cached_examples(dataset, name)),
            ImageSettings(**layout.cache_settings(dataset, name)),
            [Path(path) for path in layout.receipts(dataset, name)],
        )
        for name in layout.caches(dataset)
    ]
