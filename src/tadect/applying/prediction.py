"""A run's findings and report for one study."""

from dataclasses import dataclass
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError

from tadect.applying.originals import Original
from tadect.config.workflow import DecodingSettings
from tadect.evaluation.stored import StoredRun
from tadect.evaluation.writing import centred
from tadect.labelers import LABELERS
from tadect.models.device import Device
from tadect.models.portable import decoder_of_run
from tadect.schema.concepts import NO_FINDING
from tadect.schema.errors import InputError
from tadect.schema.regions import GLOBAL_INDEX, REGIONS
from tadect.schema.tuples import State

RESEARCH = "For research, not for diagnosis."
PHANTOMS = "This model saw only drawn phantoms. On a real image its output means nothing."


@dataclass(frozen=True)
class Prediction:
    original: Original
    findings: list[dict[str, Any]]
    """The likeliest first. A model without a head has those that its report asserts."""
    report: str
    notices: list[str]
    plane: np.ndarray
    heat: dict[str, np.ndarray]
    """[rows, columns] maps from 0 to 1, by what they show."""

    def record(self) -> dict[str, Any]:
        return {
            "image": str(self.original.path),
            "findings": self.findings,
            "report": self.report,
            "notices": self.notices,
        }


class Predictor:
    def __init__(self, folder: Path) -> None:
        run = StoredRun(folder)
        if not (run.checkpoint.is_file() and (folder / "run.json").is_file()):
            raise InputError(
                f"{folder} has no model.safetensors and run.json. Name a trained run's folder, "
                "such as results/demo/runs/mimic/tadect/seed1."
            )
        self.device = Device.claim(torch.get_num_threads())
        try:
            self.record = run.record()
            self._load(run)
        except InputError:
            raise
        except (SafetensorError, ValueError, KeyError) as error:
            said = " ".join(str(error).split())
            raise InputError(f"{folder} is damaged ({said:.200}). Copy it again.") from error

    @torch.no_grad()
    def __call__(self, original: Original) -> Prediction:
        planes = original.load(self.model.settings.images)
        images = torch.from_numpy(planes)[None].to(self.device.name)
        notices = [RESEARCH, *[PHANTOMS] * self.record["synthetic"]]
        trained_on = "CT volumes" if self.record["modality"] == "ct" else "radiographs"
        if original.is_volume != (self.record["modality"] == "ct"):
            notices.append(f"This model was trained on {trained_on}, and this is not one.")
        with self.device.autocast():
            images, findings, report, heat = self._read(images)
        middle = images[0, (images.shape[1] - 1) // 2].cpu().numpy()
        return Prediction(original, findings, report, notices, middle, heat)

    def _load(self, run: StoredRun) -> None:
        """Each family's imports take seconds, so only the one that is needed is made."""
        decoder = decoder_of_run(run.home, self.record)
        if "objective" in self.record["settings"]:
            from tadect.models.language import ReportTokenizer
            from tadect.models.tadect.loading import load_model

            assert decoder
            self.decoding = DecodingSettings(**run.decoding())
            self.model: Any = load_model(run.checkpoint, decoder, self.device)
            self.tokenizer, self._read = ReportTokenizer(decoder), self._by_head
        else:
            from tadect.models.writing.building import load_generator

            self.model = load_generator(run.checkpoint, decoder, self.device)
            self._read = self._by_report

    def _by_head(self, images: torch.Tensor) -> tuple[Any, ...]:
        from tadect.decoding.selection import generate_reports

        model, decoding = self.model, self.decoding
        reading = model.classifier(images)
        (report,) = generate_reports(model, self.tokenizer, reading, decoding)["report"]
        slots = reading.logits[0].sigmoid().cpu().numpy()
        patches = model.classifier.head.by_patch(reading.tokens)[0].sigmoid().cpu().numpy()
        findings = []
        heat: dict[str, np.ndarray] = {}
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
            heat |= {concept: patches[..., index]} if placed else {}
        return images, findings, report, heat

    def _by_report(self, images: torch.Tensor) -> tuple[Any, ...]:
        settings = self.model.settings
        images = centred(images, settings.images.seen)
        if settings.images.views == "both" and images.shape[1] == 1:
            images = images.repeat(1, 2, 1, 1)
        (report,) = self.model.write(images, settings.beams)
        findings: list[dict[str, Any]] = [
            {
                "concept": concept,
                "probability": None,
                "present": True,
                "region": None,
                "regions": {},
            }
            for concept, state in LABELERS["chexpert"].states([report])[0].items()
            if state == State.POSITIVE
        ]
        heat = {}
        for weights in self.model.explain(images).get("attention", ()):
            heat["attention"] = np.reshape(weights, (isqrt(len(weights)), -1)) / max(weights)
        return images, findings, report, heat
