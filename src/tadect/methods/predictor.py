"""What `tadect.load` and `tadect predict` answer for a user's own images."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import isqrt
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from torch import nn

from tadect.config.migrations import stored_settings
from tadect.config.user_code import is_import_path, source_digest, source_file
from tadect.config.workflow import SelectionSettings
from tadect.datasets.sections import own_indication, report_sections
from tadect.datasets.views import StudyContext
from tadect.files.images.checks import UNSURE_POLARITY, is_no_prior
from tadect.files.studies import GivenContext, Refusal, Study, contexts_of, require_any, studies_of
from tadect.labelers import BUILT_IN
from tadect.labelers.interface import Labeler
from tadect.methods.prediction import slots_of
from tadect.methods.registry import kind_of
from tadect.methods.selection import with_selection
from tadect.models.base import ABSENT, Batch, Predictions
from tadect.models.checkpoint import read_description
from tadect.models.device import Device
from tadect.models.hub import decoder_of_run, download_snapshot
from tadect.schema.concepts import NO_FINDING
from tadect.schema.errors import InputError
from tadect.schema.mapping import PAPER_THRESHOLD, asserted_findings
from tadect.schema.model_names import is_hub_run
from tadect.schema.regions import REGIONS
from tadect.schema.storage import DamageError
from tadect.schema.stored_run import StoredRun
from tadect.schema.tuples import State
from tadect.training.batches import fitted, with_context
from tadect.training.image_check import image_check_of
from tadect.training.task import predict_batch

log = logging.getLogger(__name__)


# A model's prediction for one study.


@dataclass(frozen=True)
class Prediction:
    name: str
    """The image's path, or its place among those that were given in memory."""
    findings: list[dict[str, Any]]
    """The likeliest come first. A model without a head has those that its report asserts."""
    report: str | None
    """It is None for a model that was exported without its decoder."""
    notices: list[str]
    middle_slice: np.ndarray
    heatmaps: dict[str, np.ndarray]
    """The [rows, columns] maps from 0 to 1, keyed by what they show."""

    def record(self) -> dict[str, Any]:
        return {
            "image": self.name,
            "findings": self.findings,
            "report": self.report,
            "notices": self.notices,
        }


def findings_of_head(
    answers: Predictions, study: int, concepts: Sequence[str], threshold: float
) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    """Return every concept's finding, and the heat map of each that is present."""
    slots = slots_of(answers)[study].cpu().numpy()
    asserted = asserted_findings(slots[:, -1], concepts, threshold)
    findings, heatmaps = [], {}
    for index in np.argsort(-slots[:, -1], kind="stable"):
        placed = asserted[index] and concepts[index] != NO_FINDING
        regions = dict(zip(REGIONS, slots[index, :-1].tolist(), strict=False))
        findings.append(
            {
                "concept": concepts[index],
                "probability": float(slots[index, -1]),
                "present": bool(asserted[index]),
                "region": max(regions, key=regions.__getitem__, default=None) if placed else None,
                "regions": regions,
            }
        )
        if placed and answers.heatmaps is not ABSENT:
            heatmaps[concepts[index]] = answers.heatmaps[study, ..., index].float().cpu().numpy()
    return findings, heatmaps


def findings_of_report(
    answers: Predictions, study: int, labeler: Labeler
) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    """Return the findings that a report asserts, and the model's attention if it gives that."""
    assert answers.reports is not None
    findings: list[dict[str, Any]] = [
        {"concept": name, "probability": None, "present": True, "region": None, "regions": {}}
        for name, state in labeler.states([answers.reports[study]])[0].items()
        if state == State.POSITIVE
    ]
    if "attention" not in answers.columns:
        return findings, {}
    attention = np.array(answers.columns["attention"][study])
    return findings, {"attention": attention.reshape(isqrt(len(attention)), -1) / attention.max()}


# A finished run of any kind, loaded to predict from a user's own images.

RESEARCH = "For research, not for diagnosis."
PHANTOMS = "This model saw only drawn phantoms. On a real image its output means nothing."
OVERRIDE = "To predict anyway, pass --any-image, or `any_image=True` in Python."


class Input(NamedTuple):
    name: str
    pixels: np.ndarray
    notices: list[str]
    context: StudyContext


class Predictor:
    """What `tadect.load` returns. Its public parts are `predict` and `module`."""

    def __init__(self, source: str | PathLike[str]) -> None:
        run_dir = Path(name := fspath(source)).expanduser()
        if is_hub_run(name):
            log.info("%s is no folder here, so it is looked for on the Hugging Face hub.", name)
            run_dir = download_snapshot(name, "main")
        if not (run := StoredRun(run_dir)).is_trained:
            raise InputError(
                f"{name} has no model.safetensors and run.json. Name a trained run's folder, "
                "such as results/demo/runs/mimic/tadect/seed1."
            )
        self._device = Device.current()
        try:
            self._record = run.record()
            kind = kind_of(stored_settings(self._record["settings"]))
            _check_own_model(run)
            self._model = kind.load(run, decoder_of_run(run_dir, self._record), self._device)
            decoding = run.decoding()
            self._selection = SelectionSettings(
                candidates=decoding.get("candidates", 1), threshold=decoding.get("threshold")
            )
            self._threshold = run.threshold(PAPER_THRESHOLD)
            self._reads_ct = self._record["modality"] == "ct"
            self._image_check = image_check_of(run_dir, self._record)
        except InputError:
            raise
        except (SafetensorError, ValueError, KeyError) as error:
            raise DamageError(run_dir, error, "Copy it again.") from error
        if not self._image_check:
            log.warning(
                "%s has no image check, so it may answer for the wrong kind of picture. "
                "An older run gains one if it is exported from its results folder.",
                name,
            )

    @property
    def module(self) -> nn.Module:
        """The network itself, in evaluation mode. `predict` uses any change to its weights."""
        return self._model

    def predict(
        self, images: Any, batch_size: int = 8, *, any_image: bool = False, **context: Any
    ) -> list[dict[str, Any]]:
        """Return a result for each study, in order, as `tadect predict --json` saves it.

        `images` is a path, a PIL image or an array, or a list of them. A study that can't be read,
        or that the model was not trained for, has only `image` and `error`. If every study is such
        a one, InputError is raised. `any_image` gives an answer for whatever can be read.

        A model with `inputs` also takes `lateral`, `indication`, `prior` and `prior_report`. For
        several studies, each is a list with a value or None for every study.
        """
        if batch_size < 1:
            raise InputError("`batch_size` must be at least 1.")
        studies = studies_of(images, not self._reads_ct)
        return self.records(studies, contexts_of(len(studies), **context), batch_size, any_image)

    def records(
        self,
        studies: Sequence[Study | Refusal],
        contexts: Sequence[GivenContext],
        batch_size: int,
        any_image: bool,
    ) -> list[dict[str, Any]]:
        records, refusals = [], []
        for outcome in self.outcomes(studies, contexts, batch_size, any_image):
            records.append(outcome.record())
            if isinstance(outcome, Refusal):
                refusals.append(outcome)
        if len(refusals) == len(records):
            require_any(refusals)
        for refusal in refusals:
            log.warning("%s", refusal.message)
        return records

    def outcomes(
        self,
        studies: Sequence[Study | Refusal],
        contexts: Sequence[GivenContext],
        batch_size: int,
        any_image: bool,
    ) -> Iterator[Prediction | Refusal]:
        settings = self._model.settings
        for field in GivenContext._fields:
            name = field.removesuffix("_report")
            is_given = any(getattr(context, field) for context in contexts)
            if is_given and name not in (
                *settings.inputs,
                *["lateral"] * settings.images.is_paired,
            ):
                raise InputError(
                    f"This model was trained without the {name}, and would ignore it. Leave it "
                    f"out, or train a method with `{name}` among its `inputs`."
                )
        pairs = list(zip(studies, contexts, strict=True))
        for start in range(0, len(studies), batch_size):
            batch = [
                study if isinstance(study, Refusal) else self._admit(study, context, any_image)
                for study, context in pairs[start : start + batch_size]
            ]
            inputs = (one for one in batch if isinstance(one, Input))
            # A radiograph and a volume differ in their slices, and so can't share a pass.
            groups = groupby(inputs, lambda one: one.pixels.shape)
            answers = iter([p for _, alike in groups for p in self._predict_batch([*alike])])
            yield from (one if isinstance(one, Refusal) else next(answers) for one in batch)

    def _admit(self, study: Study, given: GivenContext, any_image: bool) -> Input | Refusal:
        images, doubts = {}, []
        try:
            for role, one in ("frontal", study), ("lateral", given.lateral), ("prior", given.prior):
                if one is not None:
                    images[role], own = self._read(one, role == "lateral", any_image)
                    doubts += own if role == "frontal" else [f"The {role}: {d}" for d in own]
        except InputError as error:
            return Refusal(study.name, str(error))
        if isinstance(given.prior, Study) and is_no_prior(given.prior.file, study.file):
            problem = "is of the same study or a later one, by its tags. Give an earlier, or none."
            return Refusal(study.name, f"The prior of {study.name} {problem}")
        pixels = images.pop("frontal")
        for role, image in images.items():
            if image.shape != pixels.shape or np.array_equal(image, pixels):
                problem = "is the image itself, or is not of its kind. Give another, or none."
                return Refusal(study.name, f"The {role} of {study.name} {problem}")
        notices = [RESEARCH, PHANTOMS] if self._record["synthetic"] else [RESEARCH]
        if "reported" in self._record and self._model.without_reports() is not self._model:
            named = ", ".join(self._record["reported"]) or "none"
            notices.append(f"Reports name only the findings that passed validation: {named}.")
        if (
            self._model.settings.images.is_paired
            and "lateral" not in images
            and not study.is_volume
        ):
            notices.append("This model was trained on two views. The frontal stands in for both.")
        if study.description:
            notices.append(f"Of the volumes at this path, this one has {study.description}.")
        context = StudyContext(
            images.get("lateral"),
            own_indication(given.indication or ""),
            images.get("prior"),
            " ".join(filter(None, report_sections(given.prior_report or ""))) or None,
        )
        return Input(study.name, pixels, notices + doubts, context)

    def _read(
        self, study: Study | Refusal, is_lateral: bool, any_image: bool
    ) -> tuple[np.ndarray, list[str]]:
        """Return an image's pixels and the doubts about it, or raise if it is refused."""
        if isinstance(study, Refusal):
            raise InputError(study.message)
        pixels = study.load(self._model.settings.images)
        doubts = study.doubts(pixels, "lateral" if is_lateral else "frontal")
        if study.is_volume != self._reads_ct:
            trained_on = "CT volumes" if self._reads_ct else "radiographs"
            doubts.append(f"This model was trained on {trained_on}, and this is not one.")
        elif self._image_check and not is_lateral:
            doubts += self._image_check.doubts(pixels)
        # An image that was wrongly inverted would have failed the check.
        is_settled = self._image_check and doubts == [UNSURE_POLARITY]
        if doubts and not (any_image or is_settled):
            raise InputError(f"{study.name} is refused. {' '.join(doubts)} {OVERRIDE}")
        for doubt in doubts:
            log.warning("%s: %s", study.name, doubt)
        return pixels, doubts

    def _predict_batch(self, inputs: Sequence[Input]) -> list[Prediction]:
        model, pixels = self._model.eval(), torch.from_numpy(np.stack([i.pixels for i in inputs]))
        if model.settings.images.is_paired and pixels.shape[1] == 1:
            second = [i.pixels if i.context.lateral is None else i.context.lateral for i in inputs]
            pixels = torch.cat([pixels, torch.from_numpy(np.stack(second))], dim=1)
        batch = with_context(Batch(pixels), model.settings.inputs, [i.context for i in inputs])
        batch = fitted(model, batch.to(self._device.name))
        answers = predict_batch(model, batch, self._device)
        answers = with_selection(model, batch, answers, self._selection, self._device)
        answers = answers._replace(reports=answers.columns.get("mbr", answers.reports))
        labeler = BUILT_IN["ctrate" if self._reads_ct else "chexpert"]["chexpert"]
        threshold = answers.threshold or self._threshold
        predictions = []
        for row, (one, slices) in enumerate(zip(inputs, batch.images, strict=True)):
            if answers.probabilities is ABSENT:
                findings, maps = findings_of_report(answers, row, labeler)
            else:
                findings, maps = findings_of_head(answers, row, model.sources.concepts, threshold)
            report = answers.reports[row] if answers.reports else None
            middle = slices[(len(slices) - 1) // 2].cpu().numpy()
            predictions.append(Prediction(one.name, findings, report, one.notices, middle, maps))
        return predictions


def _check_own_model(run: StoredRun) -> None:
    """Let a checkpoint import a user's model only if that is the code which trained it.

    A run from a stranger could otherwise have any module imported, or one that came with it.
    """
    settings = read_description(run.checkpoint)["settings"]
    if not is_import_path(name := settings.get("architecture", "")):
        return
    path = source_file(name)
    if path.absolute().is_relative_to(run.folder.absolute()):
        raise InputError(
            f"{path} came with the run, so it is not executed. Read it, copy it to your working "
            "folder, and run from there."
        )
    if run.record().get("code", {}).get(name) != source_digest(name):
        raise InputError(
            f"{path} is not the code that trained the run in {run.folder}. Restore that version "
            "of the file, or train again."
        )
