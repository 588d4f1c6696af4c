"""`decoding.candidates` for any model: its samples, their threshold, and the selected reports."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch

from tadect.config.workflow import SelectionSettings
from tadect.datasets.cohort import Cohort
from tadect.labelers.decisions import READER
from tadect.methods import mbr
from tadect.models.base import Batch, Model, Predictions
from tadect.models.device import Device
from tadect.schema.errors import InputError
from tadect.schema.mapping import PAPER_PRECEDENCE
from tadect.schema.tuples import State


def with_selection(
    model: Model, batch: Batch, answers: Predictions, settings: SelectionSettings, device: Device
) -> Predictions:
    """Add the selected reports. They replace `guided`'s, and stand beside any other model's."""
    threshold = settings.threshold or 0
    if settings.candidates == 1 or not answers.reports or not (model.is_guided or threshold):
        return answers
    searched, rows = answers.reports, list(range(len(answers.reports)))
    if model.is_guided:
        decided = _over_findings(answers.decisions.cpu().numpy(), model.sources.concepts)
        # Its decoder was told the findings, so a report without a fault needs no samples.
        rows = [row for row in rows if any(mbr.faults(searched[row], decided[row]))]
    selected = list(searched)
    sampled = _samples(model, batch.with_studies(rows), settings, device) if rows else []
    for row, samples in zip(rows, sampled, strict=True):
        decisions = decided[row] if model.is_guided else mbr.decide(samples, threshold)
        selected[row] = mbr.select(searched[row], samples, decisions)
    by = [f"{READER.identity}, from {settings.candidates} candidates"] * len(searched)
    if model.is_guided:
        return answers._replace(reports=selected, columns={"unselected": searched, "selection": by})
    return answers._replace(columns={**answers.columns, "mbr": selected, "mbr_selection": by})


def sampled_probabilities(
    model: Model, batch: Batch, settings: SelectionSettings, device: Device
) -> np.ndarray:
    """Return the [B, finding] shares of the samples that assert each of `mbr.FINDINGS`."""
    samples = _samples(model, batch, settings, device)
    return np.array([*map(mbr.finding_shares, samples)])


def threshold_labels(cohort: Cohort) -> np.ndarray:
    """Return the validation labels. A blank is negative, or stating everything would score best."""
    rows, sources = cohort.split("validate"), cohort.training_sources
    labels = cohort.states(rows, mbr.FINDINGS, sources, "negative", PAPER_PRECEDENCE)
    labels[:, ~np.isin(mbr.FINDINGS, cohort.concepts())] = State.BLANK
    if not (labels == State.POSITIVE).any():
        raise InputError(
            f"No validation study of {cohort.dataset} has a finding that the labeler knows, so "
            "`decoding.candidates` can't fit its threshold. Set `decoding.threshold`."
        )
    return labels


@torch.no_grad()
def _samples(
    model: Model, batch: Batch, settings: SelectionSettings, device: Device
) -> list[list[str]]:
    with device.autocast():
        return model.sample(batch, settings.candidates - 1)


def _over_findings(decisions: np.ndarray, concepts: Sequence[str]) -> np.ndarray:
    """[B, concept, field] → [B, finding, field], with none for a finding that the head lacks."""
    padded = np.concatenate([decisions, np.zeros_like(decisions[:, :1])], axis=1)
    return padded[:, pd.Index(concepts).get_indexer(mbr.FINDINGS)]
