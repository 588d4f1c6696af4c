"""Label, score and predict from Python. See `docs/scoring.md` and `docs/predicting.md`."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tadect.config.entries import CONSTANT
from tadect.evaluation.comparison.output import full_record, log_cautions, save
from tadect.evaluation.comparison.study_scores import study_frame
from tadect.evaluation.comparison.systems import Request, compare
from tadect.files.pairs import Pairs
from tadect.labelers.choice import configured_scorers, named_labeler
from tadect.labelers.statements import warn_of_unreadable
from tadect.schema.concepts import released_names
from tadect.schema.errors import InputError
from tadect.schema.model_outputs import unwrap_all
from tadect.schema.report_text import MAX_REPORT_CHARACTERS

if TYPE_CHECKING:
    from tadect.methods.predictor import Predictor

__all__ = ["InputError", "label", "load", "predict", "score"]


def label(
    reports: Iterable[str],
    *,
    labeler: str = "chexpert",
    concepts: str = "chexpert",
    configfile: str | PathLike[str] | None = None,
) -> list[dict[str, float]]:
    """Return the concepts that each report mentions: 1.0 present, 0.0 absent, -1.0 uncertain."""
    chosen = named_labeler(labeler, _overlays(configfile), concepts)
    texts = unwrap_all(_check_texts(reports, "reports"), "reports")
    wanted = set(released_names(concepts).values())
    warn_of_unreadable(texts)
    return [
        {concept: float(state) for concept, state in states.items() if concept in wanted}
        for states in chosen.states(texts)
    ]


def score(
    generated: Iterable[str] | Mapping[str, Iterable[str]],
    references: Iterable[str],
    *,
    against: Iterable[str] | None = None,
    patients: Iterable[str] | None = None,
    labeler: str = "chexpert",
    meteor: bool = True,
    pretokenized: bool = False,
    protocol: str = "whole",
    draws: int = 2000,
    configfile: str | PathLike[str] | None = None,
    metrics: Iterable[str] = (),
    baseline: str | None = None,
    train_reports: Iterable[str] | None = None,
    study_scores: Mapping[str, Mapping[str, Iterable[float]]] | None = None,
    smaller_is_better: Iterable[str] = (),
    inputs: Iterable[str] | Mapping[str, Iterable[str]] = (),
    per_study: bool = False,
    out: str | PathLike[str] | None = None,
) -> dict[str, Any]:
    """Return what `tadect score` saves as JSON, and `studies`. The keys are always the same.

    `generated` is one system's reports, or maps names to them. A list is named "first", and
    `against` "second". `study_scores` maps an outside metric to each system's scores. `studies` is
    None without `per_study`, and so are `second` and `difference` without a second system.
    `inputs` names what all systems, or each, had besides the frontal image. The `protocol`s
    "r2gen" and "r2gen_mimic" need `train_reports`.
    """
    targets = _check_texts(references, "references")
    given = dict(generated) if isinstance(generated, Mapping) else {"first": generated}
    if isinstance(generated, Mapping) and (against is not None or not given):
        raise InputError("Name every system in `generated`, and leave out `against`.")
    systems = [_check_texts(reports, "generated") for reports in given.values()]
    names = _check_texts(given, "generated")
    if against is not None:
        names, systems = [*names, "second"], [*systems, _check_texts(against, "against")]
    targets, *systems = (
        unwrap_all(texts, name, pretokenized=pretokenized)
        for name, texts in zip(["references", *names], [targets, *systems], strict=True)
    )
    ids = [str(index) for index in range(len(targets))]
    patient_ids = ids if patients is None else [*map(str, patients)]
    if not targets or any(len(texts) != len(targets) for texts in (*systems, patient_ids)):
        lengths = ", ".join(str(len(texts)) for texts in (*systems, patient_ids))
        raise InputError(
            f"There are {len(targets)} references, for lists of {lengths}. Give one each."
        )
    if empty := [index for index, text in enumerate(targets) if not text.strip()]:
        raise InputError(
            f"{len(empty)} references are empty, such as references[{empty[0]}]. "
            "Remove those studies."
        )
    for texts in (targets, *systems):
        if (longest := max(map(len, texts))) > MAX_REPORT_CHARACTERS:
            raise InputError(
                f"A report has {longest:,} characters, over the limit of "
                f"{MAX_REPORT_CHARACTERS:,}. Check that it is one report, or shorten it."
            )
    if not isinstance(inputs, Mapping):
        inputs = dict.fromkeys(names, _check_texts(inputs, "inputs"))
    request = Request(
        named_labeler(labeler, _overlays(configfile)),
        meteor=meteor,
        keep_java=True,
        pretokenized=pretokenized,
        protocol=protocol,
        draws=draws,
        baseline=baseline,
        metrics=_check_texts(metrics, "metrics"),
        scorers=configured_scorers(_overlays(configfile)),
        train_reports=None
        if train_reports is None
        else _check_texts(train_reports, "train_reports"),
        study_scores={
            metric: _check_scores(metric, scores, names, len(ids))
            for metric, scores in (study_scores or {}).items()
        },
        smaller_is_better=_check_texts(smaller_is_better, "smaller_is_better"),
        inputs={name: _check_texts(had, "inputs") for name, had in inputs.items()},
    )
    comparison = compare(Pairs(ids, patient_ids, targets, systems), names, request)
    log_cautions(comparison)
    if out is not None:
        save(comparison, Path(out))
    studies = study_frame(comparison).to_dict("records") if per_study else None
    return full_record(comparison) | {"studies": studies}


def predict(
    image: str | PathLike[str], run: str | PathLike[str], *, any_image: bool = False, **context: Any
) -> list[dict[str, Any]]:
    """Return one result for a file, or one for each study, as `load(run).predict` does."""
    from tadect.files.studies import contexts_of, studies_of

    # The images are looked for first, since a model can take minutes to load.
    studies = studies_of(image)
    contexts = contexts_of(len(studies), **context)
    return load(run).records(studies, contexts, 1, any_image)


def load(run: str | PathLike[str]) -> "Predictor":
    """Load a run from its folder or its hub id, to `predict` with it any number of times."""
    from tadect.methods.predictor import Predictor

    return Predictor(run)


def _overlays(configfile: str | PathLike[str] | None) -> list[Path]:
    return [] if configfile is None else [Path(configfile)]


def _check_scores(
    metric: str, scores: Mapping[str, Iterable[float]], names: list[str], studies: int
) -> np.ndarray:
    """Return [system, study] scores. The constant report's come last, and may be missing."""
    given = {name: np.array([*values], float) for name, values in scores.items()}
    whole = all(row.shape == (studies,) and np.isfinite(row).all() for row in given.values())
    if not whole or {*given} - {CONSTANT} != {*names}:
        raise InputError(
            f"study_scores['{metric}'] must map each of {', '.join(names)} to {studies} numbers."
        )
    return np.stack([given.get(name, np.full(studies, np.nan)) for name in (*names, CONSTANT)])


def _check_texts(values: Iterable[str], name: str) -> list[str]:
    texts = list(values)
    if isinstance(values, str) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"`{name}` must be a list of strings. An empty report is ''.")
    return texts
