"""How a trained TA-DECT generates its reports, and what is stored with them."""

import logging
from collections.abc import Callable
from functools import partial
from itertools import compress
from types import ModuleType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import pandas as pd
import torch

from tadect.config.workflow import DecodingSettings, SelectionSettings
from tadect.methods.prediction import Probe, Tables, slots_of
from tadect.methods.tadect import decoder as plain_writer
from tadect.methods.tadect.classifier import ClassifierOutput
from tadect.methods.tadect.evidence import Inference, occlude_grid
from tadect.methods.tadect.fast import search as fast_writer
from tadect.methods.tadect.model import TaDect, load_classifier, load_model
from tadect.metrics.evidence import TRAINING_GRID
from tadect.models.base import Batch, Model, Predictions
from tadect.models.device import Device
from tadect.models.language import ReportTokenizer
from tadect.schema.regions import GLOBAL_INDEX
from tadect.schema.stored_run import StoredRun

log = logging.getLogger(__name__)


# Generating and sampling reports at test time.

Written = TypeVar("Written")
_checked_writers: WeakKeyDictionary[TaDect, ModuleType] = WeakKeyDictionary()


@torch.no_grad()
def generate_reports(
    model: TaDect,
    tokenizer: ReportTokenizer,
    output: ClassifierOutput,
    settings: DecodingSettings,
    samples: int = 0,
) -> list[list[str]]:
    """Return each study's report from the search or, with `samples`, that many sampled ones."""
    memory, limit = model.memory(output), settings.max_tokens
    writer, given = _writer(model, memory, settings), (model.decoder, tokenizer)

    def write(rows: torch.Tensor) -> list[list[str]]:
        if samples:
            return writer.sample_reports(*given, rows, samples, limit)
        return [[report] for report in writer.decode_reports(*given, rows, settings.beams, limit)]

    written = _once_each(write, memory)
    if not (supported := model.supported):
        return written
    decisions = model.decide(output.logits).cpu().numpy()
    asserted = (output.logits[..., GLOBAL_INDEX].sigmoid() >= model.threshold).tolist()
    return [
        [supported.corrected(report, decided, compress(model.concepts, own)) for report in reports]
        for reports, decided, own in zip(written, decisions, asserted, strict=True)
    ]


def _writer(model: TaDect, memory: torch.Tensor, settings: DecodingSettings) -> ModuleType:
    """Return the module that decodes. The fast one is checked on a model's first batch."""
    if settings.path == "plain":
        return plain_writer
    if model not in _checked_writers:
        fault = fast_writer.fault(model.decoder, memory, settings.max_tokens)
        if fault:
            log.warning("Reports are written on the slower plain path, because %s.", fault)
        _checked_writers[model] = plain_writer if fault else fast_writer
    return _checked_writers[model]


def _once_each(
    write: Callable[[torch.Tensor], list[Written]], memory: torch.Tensor
) -> list[Written]:
    """Write for the distinct rows only. Without visual tokens, equal decisions give equal rows."""
    first_rows: dict[bytes, int] = {}
    keys = [row.tobytes() for row in memory.float().cpu().numpy()]
    for row, key in enumerate(keys):
        first_rows.setdefault(key, row)
    written = dict(zip(first_rows, write(memory[list(first_rows.values())]), strict=True))
    return [written[key] for key in keys]


# A trained TA-DECT with its decoding, and the occlusion that is stored with its predictions.


def load(
    run: StoredRun, decoder: str | None, device: Device, decoding: SelectionSettings | None
) -> Model:
    """An export without a `decoder` is only the classifier, and gives no reports."""
    if not decoder:
        return load_classifier(run.checkpoint, device)
    model, tokenizer = load_model(run.checkpoint, decoder, device), ReportTokenizer(decoder)
    settings = DecodingSettings(**(dict(decoding) if decoding else run.decoding()))
    model.generate = partial(generate_reports, tokenizer=tokenizer, settings=settings)
    return model


def grid_probe(model: Any, device: Device, batch_size: int) -> Probe:
    def probe(rows: pd.DataFrame, batch: Batch, answers: Predictions) -> Tables:
        clean = slots_of(answers).cpu().numpy()
        if model.settings.inputs:
            clean = inference.probabilities(batch.images)  # Occlusion tests the frontal alone.
        return {"grid_occlusion": occlude_grid(inference, rows, batch.images, clean, TRAINING_GRID)}

    no_images: Any = None  # The pass brings its own.
    inference = Inference(model.classifier, no_images, device, batch_size)
    return probe
