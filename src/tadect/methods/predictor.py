"""A finished run of any kind, loaded to predict from a user's own images."""

import logging
from collections.abc import Iterator, Sequence
from itertools import groupby
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from torch import nn

from tadect.config.architectures import is_import_path
from tadect.config.user_code import source_digest, source_file
from tadect.files.given_images import Study, studies_of
from tadect.inference.prediction import Prediction
from tadect.methods.kinds import kind_of, stored_settings
from tadect.models.checkpoint import read_description
from tadect.models.device import Device
from tadect.models.hub import download_snapshot
from tadect.models.run_decoder import decoder_of_run
from tadect.schema.errors import InputError
from tadect.schema.model_names import is_hub_run
from tadect.schema.storage import DamageError
from tadect.schema.stored_run import StoredRun

log = logging.getLogger(__name__)

RESEARCH = "For research, not for diagnosis."
PHANTOMS = "This model saw only drawn phantoms. On a real image its output means nothing."


class Predictor:
    """What `tadect.load` returns. Its public parts are `predict` and `module`."""

    def __init__(self, source: str | PathLike[str]) -> None:
        run_dir = Path(name := fspath(source)).expanduser()
        if is_hub_run(name):
            log.info("%s is no folder here, so it is looked for on the Hugging Face hub.", name)
            run_dir = download_snapshot(name, "main")
        if not (run := StoredRun(run_dir)).is_trained:
            raise InputError(
                f"{name} has no model.safetensors and run.json. Name a trained run's folder, "
                "such as results/demo/runs/mimic/tadect/seed1."
            )
        self._device = Device.current()
        try:
            self._record = run.record()
            kind = kind_of(stored_settings(self._record["settings"]))
            _check_own_model(run)
            self._model = kind.load(run, decoder_of_run(run_dir, self._record), self._device)
        except InputError:
            raise
        except (SafetensorError, ValueError, KeyError) as error:
            raise DamageError(run_dir, error, "Copy it again.") from error

    @property
    def module(self) -> nn.Module:
        """The network itself, in evaluation mode. `predict` uses any change to its weights."""
        return self._model.model

    def predict(self, images: Any, batch_size: int = 8) -> list[dict[str, Any]]:
        """Return a result for each study, in order, as `tadect predict --json` saves it.

        `images` is a path, a PIL image or an array, or a list of them.
        """
        if batch_size < 1:
            raise InputError("`batch_size` must be at least 1.")
        studies = studies_of(images, allow_stacks=self._record["modality"] != "ct")
        return [prediction.record() for prediction in self.predictions(studies, batch_size)]

    def predictions(self, studies: Sequence[Study], batch_size: int = 1) -> Iterator[Prediction]:
        # A radiograph and a volume differ in their slices, and so can't share a batch.
        for _, alike in groupby(studies, lambda study: study.is_volume):
            group = list(alike)
            for start in range(0, len(group), batch_size):
                yield from self._predict_batch(group[start : start + batch_size])

    @torch.no_grad()
    def _predict_batch(self, studies: Sequence[Study]) -> list[Prediction]:
        pixels = np.stack([study.load(self._model.image_settings) for study in studies])
        self.module.eval()
        with self._device.autocast():
            outputs = self._model(torch.from_numpy(pixels).to(self._device.name))
        predictions = []
        for study, loaded, (slices, findings, report, heatmaps) in zip(
            studies, pixels, outputs, strict=True
        ):
            middle, notices = (
                slices[(len(slices) - 1) // 2].cpu().numpy(),
                self._notices(study, loaded),
            )
            predictions.append(Prediction(study.name, findings, report, notices, middle, heatmaps))
        return predictions

    def _notices(self, study: Study, pixels: np.ndarray) -> list[str]:
        notices = [RESEARCH, PHANTOMS] if self._record["synthetic"] else [RESEARCH]
        if study.description:
            notices.append(f"Of the volumes at this path, this one has {study.description}.")
        for doubt in study.doubts(pixels):
            log.warning("%s: %s", study.name, doubt)
            notices.append(doubt)
        trained_on_ct = self._record["modality"] == "ct"
        if study.is_volume != trained_on_ct:
            trained_on = "CT volumes" if trained_on_ct else "radiographs"
            notices.append(f"This model was trained on {trained_on}, and this is not one.")
        return notices


def _check_own_model(run: StoredRun) -> None:
    """Let a checkpoint import a user's model only if that is the code which trained it.

    A run from a stranger could otherwise have any module imported, or one that came with it.
    """
    settings = read_description(run.checkpoint)["settings"]
    if not is_import_path(name := settings.get("architecture", "")):
        return
    path = source_file(name)
    if path.absolute().is_relative_to(run.folder.absolute()):
        raise InputError(
            f"{path} came with the run, so it is not executed. Read it, copy it to your working "
            "folder, and run from there."
        )
    if run.record().get("code", {}).get(name) != source_digest(name):
        raise InputError(
            f"{path} is not the code that trained the run in {run.folder}. Restore that version "
            "of the file, or train again."
        )
