"""A generator's reports for held-out studies, stored for every later rule."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
import torch
from torch.nn import functional

from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.datasets.views import StudyViews
from tadect.evaluation.batches import image_batches
from tadect.evaluation.stored import StoredRun
from tadect.models.device import Device
from tadect.models.vision import keep_tokens_in
from tadect.models.writing.building import load_generator

log = logging.getLogger(__name__)

Columns = dict[str, list[Any]]


def study_batches(
    rows: pd.DataFrame, views: StudyViews, batch: int, side: int, device: Device
) -> Iterator[torch.Tensor]:
    """[B, planes, side, side]. Of `rows`, only the ids are read."""
    for images in image_batches(views.load, rows[["study_id", "image_id"]], batch, device):
        yield centred(images, side)


def centred(images: torch.Tensor, side: int) -> torch.Tensor:
    """The middle of what training cropped at random."""
    if (spare := images.shape[-1] - side) < 0:
        return functional.interpolate(images, side, mode="bilinear")
    return images[..., spare // 2 : spare // 2 + side, spare // 2 : spare // 2 + side]


def write_test_reports(
    run: StoredRun,
    cohort: Cohort,
    frontals: ImageCache,
    laterals: ImageCache | None,
    decoder: str | None,
    device: Device,
) -> None:
    model = load_generator(run.checkpoint, decoder, device)
    keep_tokens_in(frontals.token_folder, model)
    settings = model.settings
    views = StudyViews(frontals, laterals, settings.images.views == "both")

    def write(images: torch.Tensor) -> Columns:
        return {"report": model.write(images, settings.beams), **model.explain(images)}

    store_reports(
        run, cohort, views, write, settings.training.micro_batch, settings.images.seen, device
    )


def store_reports(
    run: StoredRun,
    cohort: Cohort,
    views: StudyViews,
    write: Callable[[torch.Tensor], Columns],
    batch: int,
    side: int,
    device: Device,
) -> None:
    test = cohort.primary_studies() if run.trial else cohort.split("test")
    found: Columns = defaultdict(list)
    for images in study_batches(test, views, batch, side, device):
        with device.autocast():
            for name, values in write(images).items():
                found[name] += values
        log.info("%d of %d test studies", len(found["report"]), len(test))
    run.write(test[["study_id", "image_id", "split"]].assign(**found), "reports")
