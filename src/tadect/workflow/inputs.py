"""The inputs and params of the rules."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from tadect.config.entries import first_row
from tadect.config.section import Modality
from tadect.config.user_code import source_file
from tadect.config.workflow import WorkflowSettings
from tadect.datasets.catalog import describe
from tadect.labelers import LABELERS
from tadect.schema.concepts import ConceptSet
from tadect.schema.errors import InputError, all_of
from tadect.schema.model_names import is_hub_run, repository_of
from tadect.schema.paths import RECORD_FILE, WEIGHTS_FILE, context_tables
from tadect.schema.storage import read_json
from tadect.workflow.plan import Plan

# The params that make a rule run again when one of its labelers changes.


def originals(settings: WorkflowSettings, names: Iterable[str]) -> dict[str, Any]:
    """Return the settings of those labelers that the config swaps for the original tools."""
    swapped = settings.labelers.record()
    # A longer timeout changes no label, so it is no param and retrains nothing.
    return {
        name: {key: value for key, value in swapped[name].items() if key != "timeout_seconds"}
        for name in names
        if name in swapped
    }


def labeler_params(settings: WorkflowSettings, names: Sequence[str]) -> dict[str, Any]:
    """Return the params of a rule that labels reports with these labelers.

    There is no `built_in` if all are original tools, which would take hours to say the same again.
    """
    swapped = originals(settings, names)
    identities = [LABELERS[name].identity for name in names if name not in swapped]
    return ({"built_in": identities} if identities else {}) | {"originals": swapped}


def concept_set(settings: WorkflowSettings, modality: Modality) -> ConceptSet:
    """Return what the scoring labelers read. External ones know only CheXpert's observations."""
    all_built_in = not originals(settings, settings.scoring.labelers)
    return "ctrate" if modality == "ct" and all_built_in else "chexpert"


def require_originals(settings: WorkflowSettings) -> None:
    """Check that the original tools' files exist. `tadect check` also starts the tools."""
    if names := settings.labelers.record():
        from tadect.labelers.choice import chosen_labelers

        chosen = chosen_labelers(names, settings.labelers).values()
        all_of(partial(getattr, labeler, "identity") for labeler in chosen)


# The inputs and params of the rules that train a method or run its model.

UNPINNED = "main"
PREDICT_RULES = {
    "predict": ("probabilities", "reports", "grid_occlusion"),
    "predict_reports": ("reports",),
    "predict_probabilities": ("probabilities",),
    "predict_both": ("probabilities", "reports"),
}
"""The one rule has a name for each set of a method's `tables`, since a rule's outputs are fixed."""
MODEL_RULES = (*PREDICT_RULES, *(f"{name}_shifted" for name in PREDICT_RULES), "ask_zero_shot")


def model_inputs(
    plan: Plan, dataset: str, method: str, target: str | None = None
) -> dict[str, Any]:
    """Return what running a method needs, on the dataset `target` or else on its own."""
    data, own = target or dataset, plan.methods.get(dataset, method)
    return {
        "cohort": plan.paths.cohort(data),
        "images": plan.caches.index(data, method),
        "laterals": plan.caches.lateral_index(data, method, dataset),
        "context": plan.paths.data_files(data, *context_tables(own.inputs)),
        "decoder": _decoder_files(plan, dataset, method),
    }


def conversion_for_inputs(plan: Plan, dataset: str) -> str:
    """Return a param that converts a dataset again, where an earlier release chose other images.

    It passed over a manifest's `ViewPosition` and `AccessionNumber`, which matters once a method
    takes more than the frontals. For any other dataset the param repeats the root.
    """
    if plan.datasets.source(dataset).split_file:
        return "R2Gen's pairs"
    is_needed = describe(dataset).reader == "manifest" and plan.caches.inputs(dataset)
    return "whole studies" if is_needed else plan.datasets.root(dataset)


def training_inputs(plan: Plan, dataset: str, method: str, seed: int = 1) -> dict[str, Any]:
    own = plan.methods.trained(dataset, method)
    vision = own.vision_encoder
    return model_inputs(plan, dataset, method) | {
        "vision": model_receipt(plan, vision.settings.repository if vision else None),
        "parent": _parent_files(plan, dataset, method),
        "guide": plan.run_files({dataset: filter(None, [own.guide])}, WEIGHTS_FILE, seeds=[seed]),
        "trials": plan.run_files({dataset: plan.methods.trials(method)}, RECORD_FILE),
        "code": [str(source_file(path)) for path in own.settings.user_code],
        "semantics": [plan.paths.semantics(dataset, own.section)] if own.uses_semantics else [],
        "domains": [plan.caches.index(name, method) for name in own.domains],
        "domain_cohorts": [path for name in own.domains for path in plan.paths.cohort(name)],
    }


def training_params(plan: Plan) -> dict[str, Any]:
    def labelers(wildcards: Any) -> Any:
        method = plan.methods.get(wildcards.dataset, wildcards.method)
        # Snakemake compares params as a set, so a repeat leaves the other methods' runs alone.
        used = originals(plan.settings, method.settings.extractors)
        return used if method.has_evidence else method.modality

    return {
        "decoder": lambda w: decoder_source(plan, w.dataset, w.method),
        "settings": lambda w: plan.methods.get(w.dataset, w.method).settings.record(),
        "originals": labelers,
        "modality": lambda w: plan.datasets.modality(w.dataset),
        "synthetic": lambda w: plan.datasets.is_synthetic(w.dataset),
    }


def prediction_params(plan: Plan, tables: Sequence[str], is_shifted: bool) -> dict[str, Any]:
    """Selection, and TA-DECT's decoding and batch size, can change without training again."""
    decoding_of = cache(plan.settings.decoding_of)

    def decoder(wildcards: Any) -> str | None:
        return decoder_source(plan, wildcards.dataset, wildcards.method)

    def selection(wildcards: Any) -> Any:
        decoding = decoding_of(wildcards.method)
        # Snakemake compares params as a set, so a repeat leaves the other methods' runs alone.
        return f"MBR {decoding.record()}" if decoding.candidates > 1 else decoder(wildcards)

    params: dict[str, Any] = {"decoder": decoder, "selection": selection}
    if "grid_occlusion" in tables:
        params["decoding"] = lambda w: decoding_of(w.method).record()
        if is_shifted:
            params["batch"] = lambda w: inference_batch(plan, w.target, w.method)
    return params


def decoder_source(plan: Plan, dataset: str, method: str) -> str | None:
    """Return the hub name or the folder of the method's language model, if it has one."""
    model = plan.methods.get(dataset, method).language_model
    if model is None:
        return None
    weights = model.settings.weights
    return str(Path(weights).expanduser()) if weights else plan.paths.decoder(dataset)


def model_receipt(plan: Plan, repository: str | None) -> list[str]:
    """Return the file that `fetch_model` leaves for a repository on the hub, if one is named."""
    if not repository:
        return []
    revision = plan.settings.revisions.get(repository) or UNPINNED
    return [plan.paths.model_receipt(repository, revision)]


def inference_batch(plan: Plan, target: str, method: str) -> int:
    """Return the target dataset's batch size, since CT needs a smaller one than radiographs."""
    return int(plan.methods.get(target, method).settings.training.micro_batch)


def pretraining_settings(plan: Plan, dataset: str) -> dict[str, Any]:
    shared, loop = plan.methods.shared(dataset), plan.settings.decoder_pretraining
    assert shared.decoder.shape and loop
    return {
        "section": shared.section,
        "shape": shared.decoder.shape.record(),
        "loop": loop.record(),
    }


def semantics_settings(plan: Plan) -> dict[str, Any]:
    given = plan.settings.semantics
    radgraph = plan.settings.scorers.record().get("radgraph") if given.radgraph else None
    return {"radgraph": radgraph, "judge": given.judge}


def user_files(plan: Plan, dataset: str, method: str) -> list[str]:
    paths = plan.methods.get(dataset, method).user_files
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path} does not exist. Mend `{plan.methods.entries.key(method)}`.")
    return [str(path) for path in paths]


def first_row_files(plan: Plan, dataset: str, second_row: str, seed: str) -> list[str]:
    first = {dataset: [first_row(second_row)]}
    return plan.run_files(first, "reports.parquet", RECORD_FILE, seeds=[int(seed)])


def retrieval_head_files(plan: Plan, dataset: str, seed: str) -> list[str]:
    head = {dataset: [plan.analyses.retrieval[dataset]]}
    return plan.run_files(head, "probabilities.parquet", RECORD_FILE, seeds=[int(seed)])


def _decoder_files(plan: Plan, dataset: str, method: str) -> list[str]:
    """Return what a rule must fetch or pretrain before the language model can be loaded."""
    model = plan.methods.get(dataset, method).language_model
    if model is None:
        return []
    if weights := model.settings.weights:
        return model_receipt(plan, repository_of(weights))
    parent = plan.methods.get(dataset, method).parent
    if parent and not (plan.settings.decoder_pretraining and _may_lack_decoder(parent)):
        return []
    return [plan.paths.decoder(dataset)]


def _may_lack_decoder(parent: str) -> bool:
    """An export may have none, and one on the hub is not here to look at yet."""
    record = Path(parent).expanduser() / RECORD_FILE
    return is_hub_run(parent) or (
        record.is_file() and not read_json(record, "run")["decoder_source"]
    )


def _parent_files(plan: Plan, dataset: str, method: str) -> list[str]:
    """Return the receipt of a parent on the hub, or the weights of one in a folder."""
    source = plan.methods.get(dataset, method).parent
    if not source or is_hub_run(source):
        return model_receipt(plan, source)
    folder = Path(source).expanduser().resolve()
    for name in plan.methods.trained_runs():
        if plan.paths.run_dir(name).resolve() == folder:
            if name[:2] == (dataset, method):
                raise InputError(
                    f"`training.init_from` names {source}, which this training would replace. "
                    "Give the fine-tuning another `name`, or its own entry under `methods`."
                )
            return [f"{plan.paths.run(*name)}/{WEIGHTS_FILE}"]
    # No rule matches an absolute path, so a run of another config is never trained again.
    return [str(folder / WEIGHTS_FILE)]
