"""The checks that a config needs, by the names under which `tadect check` prints them."""

from functools import partial
from pathlib import Path

from tadect.config.run import ImageSettings
from tadect.datasets.catalog import describe
from tadect.planning.plan import Plan
from tadect.preflight import first_step, models, tools
from tadect.preflight.cached_images import Cache, CachedImagesCheck
from tadect.preflight.data import DatasetCheck
from tadect.preflight.extractors import check_extractors, near_repeats
from tadect.preflight.running import Check
from tadect.preflight.targets import TargetsCheck


def checks_of(plan: Plan, seconds: float) -> dict[str, Check]:
    checks = _data_checks(plan, seconds) | _model_checks(plan)
    for method in plan.methods:
        if method.user_files:
            checks[f"outputs {method.name}"] = partial(tools.check_outputs, method.settings)
    labelers, scorers = plan.settings.labelers, plan.settings.scorers
    extractors = {
        name for trained in plan.methods.all_trained() for name in trained.settings.extractors
    }
    for name in labelers.record():
        checks[f"labeler {name}"] = partial(tools.check_labeler, name, labelers, name in extractors)
    if repeats := near_repeats(plan):
        checks["extractors"] = partial(check_extractors, repeats)
    for name in scorers.names():
        checks[f"scorer {name}"] = partial(tools.check_scorer, name, scorers)
    checks["packages"] = tools.check_packages
    checks["results folder"] = partial(tools.check_results, Path(plan.paths.root))
    return checks


def _data_checks(plan: Plan, seconds: float) -> dict[str, Check]:
    datasets = plan.datasets
    image_roots = {
        name: datasets.source(describe(name).images_of or name).root for name in datasets.converted
    }
    checks: dict[str, Check] = {}
    for name in datasets.converted:
        splits = datasets.split_settings(name)
        checks[name] = DatasetCheck(
            name,
            datasets.source(name),
            image_root=image_roots[name],
            splits={key: value for key, value in splits.items() if key != "deoverlap_by"},
            needs_reports=any(
                method.needs_reports for method in plan.methods if method.dataset == name
            ),
            images=plan.methods.shared(name).images,
            cache=Path(plan.caches.index(name)).parent,
            max_excluded_share=plan.settings.cache.max_excluded_share,
            targets=TargetsCheck.of(plan, name),
        )
    for name in datasets.usable:
        if (root := image_roots[name]) and Path(plan.paths.caches(name)).is_dir():
            # Half of the time, so that it still reports what it has found before it is stopped.
            checks[f"{name} cache"] = CachedImagesCheck(root, _caches(plan, name), seconds / 2)
    return checks


def _model_checks(plan: Plan) -> dict[str, Check]:
    encoders = [method.vision_encoder for method in plan.methods if method.vision_encoder]
    keys: dict[str | None, str] = {}
    for model in filter(None, (method.language_model for method in plan.methods)):
        keys.setdefault(model.settings.weights, model.key)
    keys.setdefault(plan.settings.semantics.judge, "semantics.judge")
    decoders = {name: key for name, key in keys.items() if name}
    checks: dict[str, Check] = {}
    if encoders or decoders:
        revisions = plan.settings.revisions
        checks["model weights"] = partial(models.check_weights, encoders, decoders, revisions)
        checks["vision encoders"] = partial(models.check_vision_encoders, encoders)
    if any(method.parent for method in plan.methods):
        checks["fine-tuning"] = partial(first_step.check_parents, plan.config)
    if any(method.step_shape for method in plan.methods.all_trained()):
        checks["first step"] = partial(first_step.check_first_step, plan.config)
    return checks


def _caches(plan: Plan, dataset: str) -> list[Cache]:
    return [
        Cache(
            Path(plan.caches.examples(dataset, name)),
            ImageSettings(**plan.caches.image_settings(dataset, name)),
            [Path(path) for path in plan.caches.receipts(dataset, name)],
        )
        for name in plan.caches.needed(dataset)
    ]
