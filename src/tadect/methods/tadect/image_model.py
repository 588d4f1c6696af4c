"""A trained TA-DECT, applied to a user's own studies."""

import numpy as np
import torch

from tadect.config.workflow import DecodingSettings
from tadect.inference.prediction import ImageOutput
from tadect.inference.selection import generate_reports
from tadect.models.device import Device
from tadect.models.language import ReportTokenizer
from tadect.models.tadect.loading import load_model
from tadect.schema.concepts import NO_FINDING
from tadect.schema.regions import GLOBAL_INDEX, REGIONS
from tadect.schema.stored_run import StoredRun


class TaDectImageModel:
    def __init__(self, run: StoredRun, decoder: str, device: Device) -> None:
        self.decoding = DecodingSettings(**run.decoding())
        self.model = load_model(run.checkpoint, decoder, device)
        self.tokenizer = ReportTokenizer(decoder)
        self.image_settings = self.model.settings.images

    def __call__(self, images: torch.Tensor) -> list[ImageOutput]:
        output = self.model.classifier(images)
        reports = generate_reports(self.model, self.tokenizer, output, self.decoding)["report"]
        slots = output.logits.sigmoid().cpu().numpy()
        patches = self.model.classifier.head.by_patch(output.tokens).sigmoid().cpu().numpy()
        return [*map(self._output, images, reports, slots, patches)]

    def _output(
        self, slices: torch.Tensor, report: str, slots: np.ndarray, patches: np.ndarray
    ) -> ImageOutput:
        model, findings = self.model, []
        heatmaps: dict[str, np.ndarray] = {}
        for index in np.argsort(-slots[:, GLOBAL_INDEX], kind="stable"):
            concept, probability = model.concepts[index], float(slots[index, GLOBAL_INDEX])
            placed = probability >= model.threshold and concept != NO_FINDING
            regions = dict(zip(REGIONS[:GLOBAL_INDEX], slots[index].tolist(), strict=False))
            findings.append(
                {
                    "concept": concept,
                    "probability": probability,
                    "present": probability >= model.threshold,
                    "region": max(regions, key=regions.__getitem__) if placed else None,
                    "regions": regions,
                }
            )
            if placed:
                heatmaps[concept] = patches[..., index]
        return ImageOutput(slices, findings, report, heatmaps)
