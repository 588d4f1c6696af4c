"""Measure on the validation split whether a run's decoder uses its summary."""

from argparse import ArgumentParser, Namespace
from itertools import chain
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.step.trained import finished_run, load_run_data
from tadect.config.workflow import DecodingSettings
from tadect.datasets.catalog import data_kind
from tadect.datasets.cohort import target_texts
from tadect.labelers.decisions import readable_findings, report_decisions
from tadect.methods.tadect.evidence import Inference
from tadect.methods.tadect.model import load_model
from tadect.methods.tadect.prediction import generate_reports
from tadect.metrics.classification import auroc, best_threshold, outcomes, rates
from tadect.models.device import Device
from tadect.models.hub import decoder_of_run
from tadect.models.language import ReportTokenizer
from tadect.models.tokens import text_loss
from tadect.schema.regions import GLOBAL_INDEX
from tadect.schema.tuples import ASSERTED


def declare(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--run", type=Path, required=True, metavar="DIR", help="a run of TA-DECT under results/"
    )
    parser.add_argument("--threads", type=int, default=2, help="default: 2")


def measure(options: Namespace) -> dict[str, Any]:
    run, device = finished_run(options.run), Device.claim(options.threads)
    (cohort, cache), decoder = load_run_data(run), str(decoder_of_run(run.run_dir, run.record()))
    model, tokenizer = load_model(run.checkpoint, decoder, device), ReportTokenizer(decoder)
    settings, concepts, studies = model.settings, model.concepts, cohort.split("validate")
    inference = Inference.load(run, cache, device)
    reports, decided, losses, logits_of_head = list[str](), [], [], []
    with torch.no_grad(), device.autocast():
        for rows, images in inference.batches(studies):
            output = inference.classify(images)
            decided.append(model.decide(output.logits)[..., ASSERTED].cpu().numpy())
            logits_of_head.append(output.logits[..., GLOBAL_INDEX].cpu())
            decoding = DecodingSettings(**run.decoding())
            reports += chain(*generate_reports(model, tokenizer, output, decoding))
            memory = model.memory(output)
            visual = min(output.tokens.shape[1], isqrt(settings.model.visual_tokens)) ** 2
            swapped = torch.cat([memory[:, :visual], memory[:, visual:].roll(1, dims=0)], dim=1)
            texts = settings.labels.cased(target_texts(rows, settings.labels.section))
            pair = tokenizer.encode(texts, settings.training.report_tokens)
            inputs, targets = (tokens.to(memory.device) for tokens in pair)
            logits = (model.decoder(inputs, variant) for variant in (memory, swapped))
            losses.append([text_loss(each, targets).sum().item() for each in logits])

    blanks, findings = cohort.anchors()[0].blanks, readable_findings(concepts)
    sources, precedence = cohort.training_sources, settings.labels.precedence
    states = cohort.states(studies, concepts, sources, blanks, precedence)[:, findings]
    head = np.concatenate(decided)[:, findings]
    probabilities = torch.cat(logits_of_head).sigmoid().numpy()[:, findings]
    threshold = best_threshold(probabilities, states)
    reported = report_decisions(reports, concepts)[:, findings, ASSERTED]
    loss, swapped_loss = np.sum(losses, axis=0) / len(studies)
    return {
        "data": data_kind(run.record()["synthetic"]),
        "studies": len(studies),
        "head_findings_f1": _f1(head, states),
        "best_threshold": threshold,
        "head_findings_f1_at_that": _f1(probabilities >= threshold, states),
        "head_macro_auroc": round(float(np.nanmean(auroc(probabilities[None], states))), 3),
        "findings_f1": _f1(reported, states),
        "head_agreement": _f1(reported, head.astype(np.int8)),
        "distinct_reports": len(set(reports)),
        "text_loss": round(loss, 6),
        "text_loss_with_another_summary": round(swapped_loss, 6),
    }


def _f1(predicted: np.ndarray, states: np.ndarray) -> float | None:
    """Return the micro-F1, or None if neither side asserts anything."""
    counts = outcomes(predicted, states).sum(axis=(0, 1))
    return round(float(rates(counts)["f1"]), 3) if counts.any() else None
