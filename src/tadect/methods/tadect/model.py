"""The whole TA-DECT model (section 3.4), and how it is loaded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import isqrt
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from transformers import PreTrainedModel

from tadect.config.migrations import stored_settings
from tadect.config.run import ModelSettings, TaDectSettings
from tadect.methods.tadect.classifier import AtomicClassifier, ClassifierOutput
from tadect.methods.tadect.decoder import ReportDecoder
from tadect.methods.tadect.guided import DecisionSummary, head_decisions
from tadect.methods.tadect.supported import SupportedReports
from tadect.models.base import ABSENT, Batch, Model, Predictions, Sources
from tadect.models.checkpoint import carry_over, load_strict, read_checkpoint, strip_prefix
from tadect.models.device import Device
from tadect.models.language import load_language_model
from tadect.models.transformers_encoder import set_gradient_checkpointing
from tadect.models.vision import Pretrained
from tadect.schema.concepts import NO_FINDING
from tadect.schema.mapping import PAPER_THRESHOLD
from tadect.schema.regions import REGIONS

# The atomic summary: the head's findings as tokens for the decoder.


class AtomicSummary(nn.Module):
    """[B, concept, region] probabilities → [B, at most `limit`, width], most probable first.

    A token is made of its slot's concept, region and probability. The text loss reaches the head
    through the probability. It moves the token along one direction that all concepts share or,
    `by_state`, from an embedding of the concept as absent to one of it as present in that region.
    """

    def __init__(self, concepts: int, width: int, limit: int, by_state: bool = False) -> None:
        super().__init__()
        self.concept = nn.Embedding(concepts, width)
        self.region = nn.Embedding(len(REGIONS), width)
        self.absent = nn.Embedding(concepts, width) if by_state else None
        if not by_state:
            self.probability = nn.Parameter(torch.randn(width))
        self.limit = limit

    def forward(self, probabilities: torch.Tensor) -> torch.Tensor:
        slots = probabilities.flatten(1)
        # A stable sort breaks ties the same way on every device.
        ranked, order = slots.sort(dim=1, descending=True, stable=True)
        ranked, order = ranked[:, : self.limit], order[:, : self.limit]
        identity = self.concept(order // len(REGIONS)) + self.region(order % len(REGIONS))
        if self.absent is not None:
            return self.absent(order // len(REGIONS)).lerp(identity, ranked[..., None])
        return identity + (2 * ranked[..., None] - 1) * self.probability


# The TA-DECT model: image → atomic findings → report.


class TaDect(Model):
    """Its losses are those of its `Objective`, which has a plain path and a fast one."""

    settings: TaDectSettings
    generate: Callable[..., list[list[str]]]
    """Gives a batch's reports. Loading a run sets it, since decoding is no part of training."""

    def __init__(
        self,
        settings: TaDectSettings,
        concepts: Sequence[str],
        language: PreTrainedModel,
        pretrained_vision: Pretrained,
        normal_sentences: Sequence[str] = (),
    ) -> None:
        """With `normal_sentences`, its reports are `SupportedReports`."""
        super().__init__(settings, Sources(normal_sentences, concepts=tuple(concepts)))
        self.concepts = tuple(concepts)
        self.classifier = AtomicClassifier(settings, concepts, pretrained_vision)
        width = self.classifier.vision.width
        self.decoder = ReportDecoder(language, width, settings.model)
        # Build it last, so that the other initial weights are the same without a summary.
        self.summary = _summary(settings.model, len(concepts), width)
        self.is_guided = isinstance(self.summary, DecisionSummary)
        self.supported = SupportedReports(concepts, normal_sentences) if normal_sentences else None

    @property
    def threshold(self) -> float:
        """The probability from which the head asserts a finding."""
        if isinstance(self.summary, DecisionSummary):
            return round(self.summary.threshold.item(), 6)
        return PAPER_THRESHOLD

    def predict(self, batch: Batch) -> Predictions:
        output = self.classifier.with_study(self.classifier(batch.images), batch)
        return self.classifier.predictions_of(output)._replace(
            reports=[report for (report,) in self.generate(self, output=output)],
            threshold=self.threshold,
            decisions=self.decide(output.logits) if self.is_guided else ABSENT,
        )

    def sample(self, batch: Batch, count: int) -> list[list[str]]:
        output = self.classifier.with_study(self.classifier(batch.images), batch)
        return self.generate(self, output=output, samples=count)

    def without_reports(self) -> AtomicClassifier:
        return self.classifier

    def fit_images(self, images: torch.Tensor) -> torch.Tensor:
        return self.classifier.fit_images(images)

    def decide(self, logits: torch.Tensor) -> torch.Tensor:
        """Return the head's [B, concept, field] decisions. No Finding is never among them."""
        if self.supported:
            reliable = self.supported.reliable
            decisions = head_decisions(logits, self.threshold, reliable[:, 1:]) & reliable[:, :1]
        elif isinstance(self.summary, DecisionSummary):
            decisions = head_decisions(logits, self.summary.threshold, self.summary.placed)
        else:
            unplaced = logits.new_zeros(len(self.concepts), 2, dtype=torch.bool)
            decisions = head_decisions(logits, PAPER_THRESHOLD, unplaced)
        if NO_FINDING in self.concepts:
            decisions[:, self.concepts.index(NO_FINDING)] = False
        return decisions

    def memory(
        self, output: ClassifierOutput, decisions: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Return what the decoder attends to: [B, visual tokens + summary tokens, width].

        A summary of decisions holds the given ones or, without any, the head's.
        """
        parts = []
        if side := min(output.tokens.shape[1], isqrt(self.settings.model.visual_tokens)):
            pooled = functional.adaptive_avg_pool2d(output.tokens.permute(0, 3, 1, 2), side)
            parts.append(pooled.flatten(2).mT.float())
        if isinstance(self.summary, DecisionSummary):
            parts.append(
                self.summary(self.decide(output.logits) if decisions is None else decisions)
            )
        elif self.summary is not None:
            parts.append(self.summary(output.logits.sigmoid()))
        return torch.cat(parts, dim=1)

    def set_gradient_checkpointing(self, enable: bool) -> None:
        self.classifier.vision.trunk.set_grad_checkpointing(enable)
        set_gradient_checkpointing(self.decoder.language, enable)

    def own_weights(self) -> dict[str, torch.Tensor]:
        """Return the state dict without the frozen language model."""
        trainable = {name for name, weight in self.named_parameters() if weight.requires_grad}
        return {
            name: weight
            for name, weight in self.state_dict().items()
            if name in trainable or not name.startswith("decoder.")
        }


def _summary(
    settings: ModelSettings, concepts: int, width: int
) -> AtomicSummary | DecisionSummary | None:
    if not (limit := settings.summary_tokens):
        return None
    if settings.summary == "decisions":
        return DecisionSummary(concepts, width, limit)
    return AtomicSummary(concepts, width, limit, settings.summary_embedding == "by_state")


# Loads a trained TA-DECT from its checkpoint.


def load_model(path: Path, decoder: str, device: Device) -> TaDect:
    """`decoder` is the name or folder of the language model that the checkpoint was trained on."""
    weights, description = read_checkpoint(path)
    settings = stored_settings(description["settings"])
    language = load_language_model(
        decoder, device.dtype, settings.decoder.load_in_4bit, device.name
    )
    vision = description.get("vision_config", False)
    model = TaDect(
        settings, description["concepts"], language, vision, description.get("words", ())
    )
    load_strict(model, weights, path, model.own_weights())
    return model.to(device.name).eval()


def load_classifier(path: Path, device: Device) -> AtomicClassifier:
    """Load the classifier without the decoder."""
    weights, description = read_checkpoint(path)
    settings, vision = stored_settings(description["settings"]), description.get("vision_config")
    classifier = AtomicClassifier(settings, description["concepts"], vision or False)
    load_strict(classifier, strip_prefix("classifier.", weights), path)
    return classifier.to(device.name).eval()


# Starts a TA-DECT from another one's weights, whose findings may differ.

BY_CONCEPT = (
    *("classifier.head.patch_logits.weight", "classifier.head.patch_logits.bias"),
    *("summary.concept", "summary.concept.weight", "summary.absent.weight", "summary.placed"),
    "classifier.head.probe.weight",
    *("classifier.study.views.lateral.weight", "classifier.study.views.prior.weight"),
    *("classifier.study.texts.indication", "classifier.study.texts.prior"),
)
"""The tensors that have a row for each concept."""


def from_checkpoint(
    path: Path,
    settings: TaDectSettings,
    concepts: Sequence[str],
    language: PreTrainedModel,
    normal_sentences: Sequence[str] = (),
) -> tuple[TaDect, list[str]]:
    """Return the model, and those of its concepts that the checkpoint lacks and that start anew."""
    weights, description = read_checkpoint(path)
    model = TaDect(
        settings, concepts, language, description.get("vision_config", False), normal_sentences
    )
    fresh, known = model.own_weights(), description["concepts"]
    if not any(name.startswith("decoder.") for name in weights):
        # An export left the decoder out.
        weights |= {name: one for name, one in fresh.items() if name.startswith("decoder.")}
    # Validation judges anew what the reports may say.
    weights = {name: one for name, one in weights.items() if not name.startswith("supported.")}
    weights |= {name: one for name, one in fresh.items() if name.startswith("supported.")}
    weights = carry_over(weights, fresh, dict.fromkeys(BY_CONCEPT, (0,)), known, concepts)
    load_strict(model, weights, path, fresh)
    return model, [concept for concept in concepts if concept not in known]
