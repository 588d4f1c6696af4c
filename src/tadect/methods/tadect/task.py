"""The training task of TA-DECT."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tadect.config.run import RunSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort, require_reports, target_texts
from tadect.fastpath.objective import FastObjective
from tadect.fastpath.selection import select_path
from tadect.inference.classifier import Inference
from tadect.labelers.interface import Labeler
from tadect.methods.base import PRETRAINED_HERE
from tadect.methods.tadect.batches import MicroBatches, oversample_abnormal
from tadect.methods.tadect.decisions import ReferenceDecisions
from tadect.methods.tadect.draft_history import DraftHistory
from tadect.metrics.classification import is_finding, prevalence
from tadect.metrics.thresholds import best_threshold, micro_f1
from tadect.models.device import Device
from tadect.models.language import ReportTokenizer, load_language_model
from tadect.models.tadect.decisions import DecisionSummary
from tadect.models.tadect.fine_tuning import from_checkpoint
from tadect.models.tadect.model import TaDect
from tadect.objective.structured import slot_weights
from tadect.objective.total import Batch, Objective
from tadect.schema.errors import InputError
from tadect.schema.mapping import asserted_findings
from tadect.schema.regions import GLOBAL_INDEX
from tadect.schema.tuples import State
from tadect.training.data_loader import load_steps
from tadect.training.distributed import SINGLE_PROCESS, Ranks, shard_frozen
from tadect.training.job import TrainingJob
from tadect.training.parent import Parent
from tadect.training.run import PreparedTask
from tadect.training.truncation import Truncation

log = logging.getLogger(__name__)

IMBALANCED_SHARE = 0.95


class TaDectTask:
    def __init__(
        self,
        settings: RunSettings,
        cohort: Cohort,
        images: ImageCache,
        decoder: str,
        extractors: Sequence[Labeler],
        seed: int,
        device: Device,
        vision: Path | None = None,
        ranks: Ranks = SINGLE_PROCESS,
        shard_decoder: bool = False,
        parent: Path | None = None,
    ) -> None:
        concepts, labels, sources = cohort.concepts(), settings.labels, cohort.training_sources
        examples, self.validation = cohort.split("train"), cohort.split("validate")
        states = cohort.states(examples, concepts, sources, labels.blanks, labels.precedence)
        # By default, the checkpoint is chosen under the blank policy that it will be tested under.
        blanks = labels.validation_blanks or cohort.anchors()[0].blanks
        self.validation_states = cohort.states(
            self.validation, concepts, sources, blanks, labels.precedence
        )
        if not (self.validation_states == State.POSITIVE).any():
            raise InputError(
                f"The validation split of {cohort.dataset} has no positive label, so F1 can't "
                "choose a checkpoint. Check the label files, or use more studies."
            )
        texts = target_texts(examples, labels.section)
        if settings.objective.text_weight:
            require_reports(cohort.dataset, examples)
        prevalences = torch.from_numpy(prevalence(states)).float()
        _warn_if_imbalanced(concepts, prevalences)

        torch.manual_seed(seed)
        tokenizer = ReportTokenizer(decoder)
        self.truncation = None
        if settings.objective.text_weight:
            limit = settings.training.report_tokens
            self.truncation = Truncation.measure(texts, tokenizer.tokens, labels, limit)
            _log_truncation(self.truncation)
        in_4bit = settings.decoder.load_in_4bit
        language = load_language_model(decoder, device.dtype, in_4bit, device.name)
        if parent:
            self.model, new = from_checkpoint(parent, settings, concepts, language)
            log.info("It starts from %s. New findings: %s.", parent, ", ".join(new) or "none")
        else:
            self.model, new = TaDect(settings, concepts, language, vision or True), [*concepts]
        self.model.classifier.head.init_bias(prevalences, [*map(concepts.index, new)])
        if sharded := shard_decoder and ranks.world_size > 1:
            # Shard before moving, so that the whole decoder is never on one GPU.
            shard_frozen(self.model.decoder.language, device.name)
        self.model.to(device.name)

        weights = slot_weights(prevalences, settings.objective.prevalence_epsilon).to(device.name)
        axial = bool((examples["view"] == "axial").any())
        reference = ReferenceDecisions(texts, states, concepts, axial)
        decisions = reference if settings.objective.place_weight else None
        if isinstance(self.model.summary, DecisionSummary):
            self.model.summary.placed.copy_(torch.from_numpy(reference.usually_placed()))
            decisions = reference
        epoch = oversample_abnormal(states, concepts, settings.training.abnormal_repeats)
        self.batches = MicroBatches(
            examples, states, texts, images, tokenizer, settings, seed, ranks, epoch, decisions
        )
        self.inference = Inference.of(self.model.classifier, settings, concepts, images, device)
        plain = Objective(self.model, tokenizer, extractors, weights)
        sample, rows = self.batches[0], self.batches.local_batch_size
        self.objective, self.path = select_path(plain, sample, rows, device, sharded)
        self.device, self.ranks, self.state = device, ranks, None
        # The history needs every rank, and one may have fallen back to the plain path.
        if all(ranks.all_gather(self.path.name == "fast")):
            assert isinstance(self.objective, FastObjective)
            self.state = DraftHistory(self.objective, ranks)

    def steps(self, start_step: int = 0) -> Iterator[Iterable[Batch]]:
        steps = load_steps(self.batches, self.batches.accum_steps, start_step, self.device)
        return (self.objective.regroup(micro_batches, self.device) for micro_batches in steps)

    def losses(self, micro_batch: Batch) -> dict[str, torch.Tensor]:
        with self.device.autocast():
            terms = self.objective.terms(micro_batch.to(self.device.name))
        return {"loss": self.objective.total(terms), **terms}

    def validate(self) -> dict[str, Any]:
        """Score the head's F1 at 0.5 or, for decisions, its findings at their best threshold."""
        shard = np.array_split(np.arange(len(self.validation)), self.ranks.world_size)[
            self.ranks.rank
        ]
        batches = self.inference.batches(self.validation.iloc[shard])
        local = [self.inference.probabilities(images)[..., GLOBAL_INDEX] for _, images in batches]
        probabilities = np.concatenate([*chain(*self.ranks.all_gather(local))])
        states, scored, chosen = self.validation_states, np.ones(probabilities.shape[1], bool), {}
        if isinstance(self.model.summary, DecisionSummary):
            scored = is_finding(self.model.concepts)
            chosen = {"threshold": best_threshold(probabilities[:, scored], states[:, scored])}
            self.model.summary.threshold.fill_(chosen["threshold"])
        predicted = asserted_findings(probabilities, self.model.concepts, self.model.threshold)
        positive_rates = np.round(predicted.mean(axis=0), 4).tolist()
        return {
            "score": micro_f1(predicted[:, scored], states[:, scored]),
            **chosen,
            "predicted_positive": dict(zip(self.model.concepts, positive_rates, strict=True)),
        }

    def save(self, path: Path) -> None:
        self.model.save(path)


def prepare(
    job: TrainingJob, index: Path, extractors: Sequence[Labeler], device: Device, ranks: Ranks
) -> PreparedTask:
    settings = job.settings
    assert isinstance(settings, RunSettings) and job.decoder
    parent = Parent.read(job.parent) if job.parent else None
    task = TaDectTask(
        settings,
        Cohort.read(job.dataset, job.tables),
        ImageCache(index),
        job.decoder,
        extractors,
        job.seed,
        device,
        job.vision,
        ranks,
        job.cluster.shard_decoder,
        parent.run.checkpoint if parent else None,
    )
    decoder = settings.decoder.weights or (
        "its parent's decoder" if parent and parent.has_decoder else PRETRAINED_HERE
    )
    record: dict[str, Any] = {
        "vision": settings.vision.description,
        "decoder": decoder + " in 4 bits" * settings.decoder.load_in_4bit,
        "concepts": task.model.concepts,
        "truncated_targets": task.truncation and task.truncation.share,
    }
    if parent:
        record["parent"] = parent.description(str(settings.training.init_from))
    # Every step waits for the slowest rank.
    path = min(ranks.all_gather(task.path), key=lambda path: path.speed_rank)
    return PreparedTask(task, settings.training, record, "validation_f1", path)


def _log_truncation(truncation: Truncation) -> None:
    if truncation.is_excessive:
        log.warning("%s", truncation.warning())
    else:
        log.info("%s.", truncation.summary())


def _warn_if_imbalanced(concepts: tuple[str, ...], prevalences: torch.Tensor) -> None:
    if names := [
        c for c, share in zip(concepts, prevalences, strict=True) if share > IMBALANCED_SHARE
    ]:
        log.warning(
            "Over %.0f%% of the evaluable training labels are positive for %s, so the head may "
            "always assert them. Watch `predicted_positive` in metrics.jsonl, and compare "
            "`labels.blanks: negative`.",
            100 * IMBALANCED_SHARE,
            ", ".join(names),
        )
