"""A trained generator, applied to a user's own studies. Its reports give its findings."""

from collections.abc import Mapping, Sequence
from math import isqrt
from typing import Any

import numpy as np
import torch

from tadect.inference.generation import centre_crop
from tadect.inference.prediction import ImageOutput
from tadect.labelers import BUILT_IN
from tadect.models.device import Device
from tadect.models.writing.building import load_generator
from tadect.schema.stored_run import StoredRun
from tadect.schema.tuples import State


class GeneratorImageModel:
    def __init__(self, run: StoredRun, decoder: str | None, device: Device) -> None:
        self.model = load_generator(run.checkpoint, decoder, device)
        self.image_settings = self.model.settings.images
        concepts = "ctrate" if run.record()["modality"] == "ct" else "chexpert"
        self.labeler = BUILT_IN[concepts]["chexpert"]

    def __call__(self, images: torch.Tensor) -> list[ImageOutput]:
        images = centre_crop(images, self.image_settings.seen)
        if self.image_settings.views == "both" and images.shape[1] == 1:
            images = images.repeat(1, 2, 1, 1)
        reports = self.model.write(images, self.model.settings.beams)
        attention = self.model.explain(images).get("attention", [None] * len(images))
        return [*map(_output, images, reports, self.labeler.states(reports), attention)]


def _output(
    slices: torch.Tensor,
    report: str,
    states: Mapping[str, State],
    attention: Sequence[float] | None,
) -> ImageOutput:
    findings: list[dict[str, Any]] = [
        {"concept": name, "probability": None, "present": True, "region": None, "regions": {}}
        for name, state in states.items()
        if state == State.POSITIVE
    ]
    heatmaps = {}
    if attention is not None:
        heatmaps["attention"] = np.reshape(attention, (isqrt(len(attention)), -1)) / max(attention)
    return ImageOutput(slices, findings, report, heatmaps)
