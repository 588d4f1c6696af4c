"""One pass of a trained model over the held-out splits, stored for every later rule."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from tqdm import tqdm

from tadect.config.workflow import DecodingSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.decoding.search import write_reports
from tadect.evaluation.evidence import occlude_grid
from tadect.evaluation.inference import Inference
from tadect.evaluation.stored import StoredRun
from tadect.models.device import Device
from tadect.models.language import ReportTokenizer
from tadect.models.tadect.model import load_model
from tadect.schema.regions import REGIONS

log = logging.getLogger(__name__)

GRID = 3


@torch.no_grad()
def predict(
    run: StoredRun,
    cohort: Cohort,
    cache: ImageCache,
    decoder: str,
    decoding: DecodingSettings,
    device: Device,
) -> None:
    """Probabilities for validation and test; reports and grid occlusion for test."""
    model, tokenizer = load_model(run.checkpoint, decoder, device), ReportTokenizer(decoder)
    inference = Inference(model.classifier, cache, device, model.settings.training.micro_batch)
    validate, test = cohort.split("validate"), cohort.split("test")

    probabilities, responses, reports = [inference.probabilities_of(validate)], [], []
    with tqdm(total=len(test), desc=f"predict {run.folder}", unit="study", disable=None) as bar:
        for images in inference.batches(test):
            reading = inference.read(images)
            clean = reading.logits.sigmoid().cpu().numpy()
            probabilities.append(clean)
            responses.append(occlude_grid(inference, images, clean, model.concepts, GRID))
            with device.autocast():
                memory = model.memory(reading)
                reports += write_reports(
                    model.decoder, tokenizer, memory, decoding.beams, decoding.max_tokens
                )
            bar.update(len(images))
            log.info("%d of %d test studies", len(reports), len(test))

    slots = _rows(pd.concat([validate, test]), concept=model.concepts, anatomy_region_id=REGIONS)
    run.write(slots.assign(probability=np.concatenate(probabilities).ravel()), "probabilities")
    drop, change = np.concatenate(responses).reshape(-1, 2).T
    occlusion = _rows(test, grid=[GRID], concept=model.concepts)
    run.write(occlusion.assign(targeted_drop=drop, untargeted_change=change), "grid_occlusion")
    run.write(_rows(test).assign(report=reports), "reports")


def _rows(examples: pd.DataFrame, **axes: Sequence[object]) -> pd.DataFrame:
    """A row for each example and each point of the axes, in an array's flat order."""
    rows = examples[["study_id", "image_id", "split"]]
    for name, values in axes.items():
        rows = rows.merge(pd.DataFrame({name: values}), how="cross")
    return rows
