"""TA-DECT, whole: image → atomic findings → report."""

from collections.abc import Sequence
from math import isqrt
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from transformers import PreTrainedModel

from tadect.config.run import RunSettings
from tadect.models.checkpoint import load_exactly, read_checkpoint, save_checkpoint, under
from tadect.models.device import Device
from tadect.models.language import load_language_model
from tadect.models.tadect.classifier import AtomicClassifier, Reading
from tadect.models.tadect.decoder import ReportDecoder
from tadect.models.tadect.summary import AtomicSummary


class TaDect(nn.Module):
    def __init__(
        self,
        settings: RunSettings,
        concepts: Sequence[str],
        language: PreTrainedModel,
        pretrained_vision: bool | Path,
    ) -> None:
        super().__init__()
        self.settings, self.concepts = settings, tuple(concepts)
        self.classifier = AtomicClassifier(settings, len(concepts), pretrained_vision)
        width = self.classifier.vision.width
        self.decoder = ReportDecoder(language, width, settings.model)
        # Last, so that a run without a summary starts from the same other weights.
        limit = settings.model.summary_tokens
        self.summary = AtomicSummary(len(concepts), width, limit) if limit else None

    def memory(self, reading: Reading) -> torch.Tensor:
        """What the decoder attends to: [B, visual tokens + summary tokens, width]."""
        side = min(reading.tokens.shape[1], isqrt(self.settings.model.visual_tokens))
        pooled = functional.adaptive_avg_pool2d(reading.tokens.permute(0, 3, 1, 2), side)
        visual = pooled.flatten(2).mT.float()
        if self.summary is None:
            return visual
        return torch.cat([visual, self.summary(reading.logits.sigmoid())], dim=1)

    def enable_gradient_checkpointing(self) -> None:
        self.classifier.vision.trunk.set_grad_checkpointing(True)
        language = self.decoder.language
        # transformers renamed this within the versions that we support.
        enable = getattr(language, "activation_checkpointing_enable", None)
        (enable or language.gradient_checkpointing_enable)({"use_reentrant": False})

    def own_weights(self) -> dict[str, torch.Tensor]:
        """All but the frozen language model."""
        adapted = {name for name, weight in self.named_parameters() if weight.requires_grad}
        return {
            name: weight
            for name, weight in self.state_dict().items()
            if name in adapted or not name.startswith("decoder.")
        }

    def save(self, path: Path) -> None:
        description = {"settings": self.settings.model_dump(mode="json"), "concepts": self.concepts}
        save_checkpoint(self.own_weights(), description, path)


def load_model(path: Path, decoder: str, device: Device) -> TaDect:
    """`decoder` is the name or folder of the language model that the checkpoint was trained on."""
    weights, description = read_checkpoint(path)
    settings = RunSettings.model_validate(description["settings"])
    language = load_language_model(decoder, device.dtype)
    model = TaDect(settings, description["concepts"], language, pretrained_vision=False)
    load_exactly(model, weights, path, model.own_weights())
    return model.to(device.name).eval()


def load_classifier(
    path: Path, device: Device
) -> tuple[AtomicClassifier, RunSettings, tuple[str, ...]]:
    """The image half alone, with the run's settings and concepts."""
    weights, description = read_checkpoint(path)
    settings, concepts = (
        RunSettings.model_validate(description["settings"]),
        description["concepts"],
    )
    classifier = AtomicClassifier(settings, len(concepts), pretrained=False)
    load_exactly(classifier, under("classifier.", weights), path)
    return classifier.to(device.name).eval(), settings, tuple(concepts)
