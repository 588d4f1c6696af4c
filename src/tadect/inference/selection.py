"""Generating reports at test time, and keeping the candidate that best agrees with the head."""

from typing import TYPE_CHECKING

import numpy as np
import torch

from tadect.labelers.coherence import contradicts_itself, repeats_a_sentence
from tadect.labelers.decisions import READER, readable_findings, report_decisions
from tadect.models.language import ReportTokenizer
from tadect.models.tadect.classifier import ClassifierOutput
from tadect.models.tadect.generation import decode_reports, sample_reports
from tadect.models.tadect.model import TaDect
from tadect.schema.decisions import ASSERTED, SIDE_FIELDS

if TYPE_CHECKING:
    from tadect.config.workflow import DecodingSettings


@torch.no_grad()
def generate_reports(
    model: TaDect,
    tokenizer: ReportTokenizer,
    output: ClassifierOutput,
    settings: "DecodingSettings",
) -> dict[str, list[str]]:
    """Return the columns to store: `report` and, with selection, `unselected` and `selection`.

    The search's own report is the first candidate and wins a tie, so others are sampled only for
    the studies where it has a fault.
    """
    memory, limit = model.memory(output), settings.max_tokens
    initial = decode_reports(model.decoder, tokenizer, memory, settings.beams, limit)
    if settings.candidates == 1:
        return {"report": initial}
    decisions, reports = model.decide(output.logits).cpu().numpy(), list(initial)

    def faults_of(report: str, study: int) -> tuple[int, ...]:
        return count_faults(report, decisions[study], model.concepts)

    if faulty := [study for study, report in enumerate(initial) if any(faults_of(report, study))]:
        sampled = sample_reports(
            model.decoder, tokenizer, memory[faulty], settings.candidates - 1, limit
        )
        for study, others in zip(faulty, sampled, strict=True):
            candidates = [initial[study], *others]
            ranks = [faults_of(report, study) for report in candidates]
            reports[study] = candidates[ranks.index(min(ranks))]
    selection = f"{READER.identity}, from {settings.candidates} candidates"
    return {"report": reports, "unselected": initial, "selection": [selection] * len(initial)}


def count_faults(report: str, decisions: np.ndarray, concepts: tuple[str, ...]) -> tuple[int, ...]:
    """Count a report's faults against the head's [concept, field] decisions, the gravest first.

    The faults are incoherence, findings on which the two disagree, and findings on the wrong side.
    """
    readable = readable_findings(concepts)
    reported, decided = report_decisions([report], concepts)[0, readable], decisions[readable]
    sided = decided[:, SIDE_FIELDS].any(axis=1) & reported[:, ASSERTED]
    return (
        int(not report or repeats_a_sentence(report) or contradicts_itself(report)),
        int((reported[:, ASSERTED] != decided[:, ASSERTED]).sum()),
        int((sided & (reported[:, SIDE_FIELDS] != decided[:, SIDE_FIELDS]).any(axis=1)).sum()),
    )
