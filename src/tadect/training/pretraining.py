"""A small base decoder, trained on the training reports, for configs that download no model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch
from tokenizers import ByteLevelBPETokenizer, Tokenizer
from transformers import PreTrainedModel, PreTrainedTokenizerFast

from tadect.config.run import DecoderShape, LoopSettings
from tadect.datasets.catalog import describe
from tadect.datasets.cohort import Cohort, require_reports, target_texts
from tadect.models.checkpoint import load_strict, read_checkpoint, save_checkpoint
from tadect.models.language import ReportTokenizer, random_language_model
from tadect.models.tokens import IGNORE_INDEX, text_loss
from tadect.schema.storage import follow_umask
from tadect.training.batches import batch_indices
from tadect.training.loop import CheckpointConfig, fit

SEED = 0
OVERFIT_NATS = 0.15
"""Training stops once two validations in a row are this far above the best loss per token."""
WORD, MIN_PATIENTS = re.compile(r"\w+"), 5
# In this order they get the ids that Llama and Mistral configs assume.
SPECIAL_TOKENS = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}


@dataclass(frozen=True)
class LanguageTask:
    model: PreTrainedModel
    tokenizer: ReportTokenizer
    training: Sequence[str]
    validation: Sequence[str]
    settings: LoopSettings
    validation_losses: list[float] = field(default_factory=list)

    def steps(self, start_step: int) -> Iterator[Iterable[Sequence[str]]]:
        losses = self.validation_losses
        for step in range(start_step, self.settings.steps):
            if losses and min(losses[-2:]) > min(losses) + OVERFIT_NATS:
                return
            chosen = batch_indices(step, self.settings.batch, len(self.training), SEED)
            yield [[self.training[index] for index in chosen]]

    def losses(self, micro_batch: Sequence[str]) -> dict[str, torch.Tensor]:
        inputs, targets = self.tokenizer.encode(micro_batch, self.settings.report_tokens)
        logits = self.model(input_ids=inputs, use_cache=False).logits
        return {"loss": text_loss(logits, targets).sum() / (targets != IGNORE_INDEX).sum()}

    @torch.no_grad()
    def validate(self) -> dict[str, Any]:
        size, texts = self.settings.batch, self.validation
        losses = [self.losses(texts[i : i + size])["loss"] for i in range(0, len(texts), size)]
        self.validation_losses.append(loss := torch.stack(losses).mean().item())
        return {"score": -loss}

    def save(self, path: Path) -> None:
        save_checkpoint({k: v.clone() for k, v in self.model.state_dict().items()}, {}, path)


def pretrain_decoder(
    cohort: Cohort,
    section: str,
    shape: DecoderShape,
    settings: LoopSettings,
    folder: Path,
    metrics: Path,
) -> None:
    """Write a `transformers` model folder, which is then loaded like any downloaded decoder."""
    require_reports(cohort.dataset, cohort.split("train"))
    training, validation = (
        [text for text in target_texts(cohort.split(split), section) if text]
        for split in ("train", "validate")
    )
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch) / "decoder"
        texts = tokenizer_texts(cohort.dataset, cohort.split("train"), section)
        vocabulary = train_tokenizer(texts, shape.vocab_size)
        vocabulary.save_pretrained(draft)
        torch.manual_seed(SEED)
        model = random_language_model(shape.model_copy(update={"vocab_size": len(vocabulary)}))
        task = LanguageTask(model, ReportTokenizer(str(draft)), training, validation, settings)
        best, _ = fit(task, settings, CheckpointConfig(Path(scratch) / "checkpoints"), metrics)
        load_strict(model, read_checkpoint(best)[0], best)
        model.save_pretrained(draft)
        for path in list(draft.iterdir()):
            follow_umask(path)
        draft.replace(folder)


def tokenizer_texts(dataset: str, examples: pd.DataFrame, section: str) -> list[str]:
    """Return the reports that a tokenizer learns from.

    A user's own reports may name their patients. So a word is left out unless the reports of
    several patients have it, and a name or a number then never becomes a token.
    """
    targets = target_texts(examples, section)
    if describe(dataset).reader != "manifest":
        return [text for text in targets if text]
    texts = pd.Series(targets, examples["patient_id"]).dropna()
    words = texts.str.findall(WORD).explode().rename("word").reset_index().drop_duplicates()
    patients = words["word"].value_counts()
    common = set(patients.index[patients >= MIN_PATIENTS])
    return [WORD.sub(lambda word: word[0] * (word[0] in common), text) for text in texts]


def train_tokenizer(texts: Sequence[str], size: int) -> PreTrainedTokenizerFast:
    bpe = ByteLevelBPETokenizer()
    special = list(SPECIAL_TOKENS.values())
    bpe.train_from_iterator(texts, size, special_tokens=special, show_progress=False)
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(bpe.to_str()), **SPECIAL_TOKENS
    )
