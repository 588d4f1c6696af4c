"""The full objective (Eq. 9) on one part of a step."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from tadect.labelers.interface import Labeler, label_matrix
from tadect.models.device import Device
from tadect.models.language import ReportTokenizer
from tadect.models.tadect.classifier import Reading
from tadect.models.tadect.model import TaDect
from tadect.models.tadect.search import write_reports
from tadect.models.tokens import IGNORED
from tadect.objective.completeness import completeness_loss
from tadect.objective.counterfactual import counterfactual_loss
from tadect.objective.minimax import anchor_gate, minimax_loss
from tadect.objective.occlusion import intervention_sets, occlude
from tadect.objective.place import place_loss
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
    decisions: torch.Tensor | None = None
    """The reference reports', [B, concept, field], for the methods that use them."""

    def to(self, device: str) -> "Batch":
        return self._replace(
            images=self.images.to(device, non_blocking=True),
            states=self.states.to(device),
            inputs=self.inputs.to(device),
            targets=self.targets.to(device),
            decisions=None if self.decisions is None else self.decisions.to(device),
        )

    @staticmethod
    def joined(parts: Sequence["Batch"]) -> "Batch":
        """Several parts of one step as one."""
        longest = max(part.targets.shape[1] for part in parts)

        def padded(tokens: torch.Tensor, filler: int) -> torch.Tensor:
            return functional.pad(tokens, (0, longest - tokens.shape[1]), value=filler)

        decisions = [part.decisions for part in parts if part.decisions is not None]
        return parts[0]._replace(
            images=torch.cat([part.images for part in parts]),
            states=torch.cat([part.states for part in parts]),
            inputs=torch.cat([padded(part.inputs, 0) for part in parts]),
            targets=torch.cat([padded(part.targets, IGNORED) for part in parts]),
            cells=[cell for part in parts for cell in part.cells],
            decisions=torch.cat(decisions) if decisions else None,
        )


@dataclass
class Objective:
    """The plain path. `FastObjective` has its own `read`, `write`, `label` and `text`."""

    model: TaDect
    tokenizer: ReportTokenizer
    extractors: Sequence[Labeler]
    slot_weights: torch.Tensor

    def parts(self, micro_batches: Iterable[Batch], device: Device) -> Iterable[Batch]:
        """A step's micro-batches, as `terms` is to be given them."""
        return micro_batches

    def total(self, terms: dict[str, torch.Tensor]) -> torch.Tensor:
        settings = self.model.settings.objective
        weights = {
            "structured": 1.0,
            "minimax": settings.minimax_weight,
            "counterfactual": settings.counterfactual_weight,
            "completeness": settings.completeness_weight,
            "text": settings.text_weight,
            "place": settings.place_weight,
        }
        return torch.stack([weights[name] * terms[name] for name in terms if name in weights]).sum()

    def terms(self, batch: Batch) -> dict[str, torch.Tensor]:
        """This part's share of each unweighted term. A costly term of weight 0 is left out.

        With them comes `extractor_disagreement`, the share of reports that the extractors label
        differently. It is only logged.
        """
        settings = self.model.settings.objective
        reading, occluded = self.read(batch)
        logits = reading.logits[..., GLOBAL_INDEX]
        by_example = {
            "structured": structured_loss(logits, batch.states, self.slot_weights),
            "completeness": completeness_loss(logits, batch.states),
        }
        if settings.place_weight:
            assert batch.decisions is not None
            by_example["place"] = place_loss(reading.logits, batch.decisions)
        terms, memory, labels = {}, self.model.memory(reading, batch.decisions), None
        if settings.minimax_weight:
            # Eq. 4 reads the report that would be written at test time, which has no reference.
            at_test_time = memory if batch.decisions is None else self.model.memory(reading)
            labels = self.label(self.write(at_test_time))
        if occluded is not None:
            loss = self._counterfactual(reading.logits, occluded, batch)
            terms["counterfactual"] = loss.sum() / max(batch.step_interventions, 1)
        if settings.text_weight:
            terms["text"] = self.text(batch, memory) / max(batch.step_tokens, 1)
        if labels:
            read = labels()
            by_example["minimax"] = self._minimax(logits, read, batch.states)
            if len(read) > 1:
                differ = (read != read[0]).any(axis=(0, 2))
                by_example["extractor_disagreement"] = torch.from_numpy(differ).float()
        return {name: loss.sum() / batch.step_examples for name, loss in by_example.items()} | terms

    def read(self, batch: Batch) -> tuple[Reading, torch.Tensor | None]:
        """The clean images' reading and, if a term needs them, the occluded ones' logits."""
        reading = self.model.classifier(batch.images)
        if not self.model.settings.objective.counterfactual_weight:
            return reading, None
        return reading, self.model.classifier(occlude(batch.images, batch.cells)).logits

    def write(self, memory: torch.Tensor) -> list[str]:
        """The reports that the decoder writes now."""
        limit = self.model.settings.training.report_tokens
        return write_reports(self.model.decoder, self.tokenizer, memory, 1, limit)

    def label(self, reports: list[str]) -> Callable[[], np.ndarray]:
        """A call for their [extractor, example, concept] states, made as late as can be."""
        concepts = self.model.concepts
        return lambda: np.stack([label_matrix(one, reports, concepts) for one in self.extractors])

    def text(self, batch: Batch, memory: torch.Tensor) -> torch.Tensor:
        return text_loss(self.model.decoder(batch.inputs, memory), batch.targets).sum()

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

    def _counterfactual(
        self, clean: torch.Tensor, occluded: torch.Tensor, batch: Batch
    ) -> torch.Tensor:
        settings = self.model.settings.objective.counterfactual
        return counterfactual_loss(
            clean.sigmoid(),
            occluded.sigmoid(),
            *intervention_sets(self.model.concepts, batch.cells, batch.states, settings),
            settings.margin,
            settings.stability_weight,
        )
