"""The full objective (Eq. 9) on one micro-batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from tadect.decoding.search import write_reports
from tadect.labelers.interface import Labeler, label_matrix
from tadect.models.language import ReportTokenizer
from tadect.models.tadect.model import TaDect
from tadect.objective.completeness import completeness_loss
from tadect.objective.counterfactual import counterfactual_loss
from tadect.objective.minimax import anchor_gate, minimax_loss
from tadect.objective.occlusion import intervention_sets, occlude
from tadect.objective.structured import structured_loss
from tadect.objective.text import text_loss
from tadect.schema.mapping import parser_indicator
from tadect.schema.regions import GLOBAL_INDEX, Box


class Batch(NamedTuple):
    """A part of one step. Its losses are divided by the whole step's counts, so parts just add."""

    images: torch.Tensor
    states: torch.Tensor
    inputs: torch.Tensor
    targets: torch.Tensor
    cells: list[Box]
    step_examples: int
    step_tokens: int
    step_interventions: int

    def to(self, device: str) -> "Batch":
        return self._replace(
            images=self.images.to(device),
            states=self.states.to(device),
            inputs=self.inputs.to(device),
            targets=self.targets.to(device),
        )


@dataclass(frozen=True)
class Objective:
    model: TaDect
    tokenizer: ReportTokenizer
    extractors: Sequence[Labeler]
    slot_weights: torch.Tensor

    def total(self, terms: dict[str, torch.Tensor]) -> torch.Tensor:
        settings = self.model.settings.objective
        weights = {
            "structured": 1.0,
            "minimax": settings.minimax_weight,
            "counterfactual": settings.counterfactual_weight,
            "completeness": settings.completeness_weight,
            "text": settings.text_weight,
        }
        return torch.stack([weights[name] * terms[name] for name in terms if name in weights]).sum()

    def terms(self, batch: Batch) -> dict[str, torch.Tensor]:
        """This part's share of each unweighted term. A costly term of weight 0 is left out.

        With them comes `extractor_disagreement`, the share of reports that the extractors label
        differently. It is only logged.
        """
        settings = self.model.settings.objective
        reading = self.model.classifier(batch.images)
        logits, memory = reading.logits[..., GLOBAL_INDEX], self.model.memory(reading)
        by_example = {
            "structured": structured_loss(logits, batch.states, self.slot_weights),
            "completeness": completeness_loss(logits, batch.states),
        }
        if settings.minimax_weight:
            read = self._read_reports(memory)
            by_example["minimax"] = self._minimax(logits, read, batch.states)
            if len(read) > 1:
                differ = (read != read[0]).any(axis=(0, 2))
                by_example["extractor_disagreement"] = torch.from_numpy(differ).float()
        terms = {name: loss.sum() / batch.step_examples for name, loss in by_example.items()}
        if settings.counterfactual_weight:
            loss = self._counterfactual(reading.logits, batch)
            terms["counterfactual"] = loss.sum() / max(batch.step_interventions, 1)
        if settings.text_weight:
            loss = text_loss(self.model.decoder(batch.inputs, memory), batch.targets)
            terms["text"] = loss.sum() / max(batch.step_tokens, 1)
        return terms

    def _read_reports(self, memory: torch.Tensor) -> np.ndarray:
        """[extractor, example, concept] states of the reports that the decoder writes now."""
        concepts, limit = self.model.concepts, self.model.settings.training.report_tokens
        reports = write_reports(self.model.decoder, self.tokenizer, memory, 1, limit)
        return np.stack([label_matrix(labeler, reports, concepts) for labeler in self.extractors])

    def _minimax(
        self, logits: torch.Tensor, read: np.ndarray, states: torch.Tensor
    ) -> torch.Tensor:
        concepts = self.model.concepts
        extracted = torch.as_tensor(parser_indicator(read), device=logits.device)
        covered = [[[c in labeler.concepts for c in concepts]] for labeler in self.extractors]
        mask = torch.tensor(covered, device=logits.device).expand_as(extracted)
        if self.model.settings.objective.anchor_gate:
            mask = mask & anchor_gate(states, extracted)
        return minimax_loss(logits, extracted, mask)

    def _counterfactual(self, clean_logits: torch.Tensor, batch: Batch) -> torch.Tensor:
        settings = self.model.settings.objective.counterfactual
        occluded = self.model.classifier(occlude(batch.images, batch.cells))
        return counterfactual_loss(
            clean_logits.sigmoid(),
            occluded.logits.sigmoid(),
            *intervention_sets(self.model.concepts, batch.cells, batch.states, settings),
            settings.margin,
            settings.stability_weight,
        )
