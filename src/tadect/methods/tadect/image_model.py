"""A trained TA-DECT, applied to a user's own studies."""

from collections.abc import Sequence

import numpy as np
import torch

from tadect.config.workflow import DecodingSettings
from tadect.inference.prediction import ImageOutput
from tadect.inference.selection import generate_reports
from tadect.models.device import Device
from tadect.models.language import ReportTokenizer
from tadect.models.tadect.classifier import AtomicClassifier
from tadect.models.tadect.loading import load_classifier, load_model
from tadect.models.tadect.model import TaDect
from tadect.schema.concepts import NO_FINDING
from tadect.schema.mapping import PAPER_THRESHOLD, asserted_findings
from tadect.schema.regions import GLOBAL_INDEX, REGIONS
from tadect.schema.stored_run import StoredRun


class TaDectImageModel:
    def __init__(self, run: StoredRun, decoder: str | None, device: Device) -> None:
        """An export without a `decoder` is only the classifier, and gives no reports."""
        self.model: TaDect | AtomicClassifier
        if decoder:
            self.model = load_model(run.checkpoint, decoder, device)
            settings, self.concepts = self.model.settings, self.model.concepts
            self.classifier, self.tokenizer = self.model.classifier, ReportTokenizer(decoder)
        else:
            self.classifier, settings, self.concepts = load_classifier(run.checkpoint, device)
            self.model = self.classifier
        self.image_settings, self.decoding = settings.images, DecodingSettings(**run.decoding())
        self.stored_threshold = run.threshold(PAPER_THRESHOLD)

    def __call__(self, images: torch.Tensor) -> list[ImageOutput]:
        output = self.classifier(images)
        reports: Sequence[str | None] = [None] * len(images)
        if isinstance(self.model, TaDect):
            reports = generate_reports(self.model, self.tokenizer, output, self.decoding)["report"]
        slots = output.logits.sigmoid().cpu().numpy()
        patches = self.classifier.head.by_patch(output.tokens).sigmoid().cpu().numpy()
        return [*map(self._output, images, reports, slots, patches)]

    def _output(
        self, slices: torch.Tensor, report: str | None, slots: np.ndarray, patches: np.ndarray
    ) -> ImageOutput:
        threshold = getattr(self.model, "threshold", self.stored_threshold)
        asserted = asserted_findings(slots[:, GLOBAL_INDEX], self.concepts, threshold)
        findings, heatmaps = [], {}
        for index in np.argsort(-slots[:, GLOBAL_INDEX], kind="stable"):
            concept, probability = self.concepts[index], float(slots[index, GLOBAL_INDEX])
            placed = asserted[index] and concept != NO_FINDING
            regions = dict(zip(REGIONS[:GLOBAL_INDEX], slots[index].tolist(), strict=False))
            findings.append(
                {
                    "concept": concept,
                    "probability": probability,
                    "present": bool(asserted[index]),
                    "region": max(regions, key=regions.__getitem__) if placed else None,
                    "regions": regions,
                }
            )
            if placed:
                heatmaps[concept] = patches[..., index]
        return ImageOutput(slices, findings, report, heatmaps)
