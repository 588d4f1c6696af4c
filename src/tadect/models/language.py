"""The base language model and its tokenizer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    GenerationConfig,
    PreTrainedModel,
)

from tadect.models.tokens import next_token_pairs
from tadect.schema.errors import InputError

if TYPE_CHECKING:
    from tadect.config.run import DecoderShape

MOST_REMEMBERED = 10_000


def _cannot_load(name: str, error: Exception) -> InputError:
    return InputError(
        f"Can't load {name} ({str(error).splitlines()[0]}). Check `model.decoder.weights`. For a "
        "gated model, accept its terms on huggingface.co and run `hf auth login`."
    )


def load_language_model(name: str, dtype: torch.dtype) -> PreTrainedModel:
    try:
        model, report = AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, output_loading_info=True, trust_remote_code=False
        )
    except (OSError, ValueError) as error:
        raise _cannot_load(name, error) from error
    if faults := sorted({*report["missing_keys"], *report["unexpected_keys"]}):
        raise InputError(
            f"{name} does not fit its own config: {len(faults)} weights are missing or extra, "
            f"such as {faults[0]}. Download it again."
        )
    return model


def random_language_model(
    shape: DecoderShape, dtype: torch.dtype = torch.float32
) -> PreTrainedModel:
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(**dict(shape)), dtype=dtype)


class ReportTokenizer:
    """A report is `begin`, its tokens, `end`."""

    def __init__(self, name: str) -> None:
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise _cannot_load(name, error) from error
        self.end: int = self.tokenizer.eos_token_id
        begin = self.tokenizer.bos_token_id
        self.begin: int = self.end if begin is None else begin
        self._known: dict[str, list[int]] = {}

    def encode(self, texts: Sequence[str | None], limit: int) -> tuple[torch.Tensor, torch.Tensor]:
        """[B, T] inputs and next-token targets. A text cut at `limit` gets no end token."""
        rows = [[*self.tokens(text), self.end][:limit] if text else [] for text in texts]
        return next_token_pairs(rows, self.begin, self.end)

    def tokens(self, text: str) -> list[int]:
        """Remembered, since reports repeat and each micro-batch asks for all of its step's."""
        if text not in self._known:
            if len(self._known) > MOST_REMEMBERED:
                self._known.clear()
            self._known[text] = self.tokenizer.encode(
                text, add_special_tokens=False, split_special_tokens=True
            )
        return self._known[text]

    def decode(self, tokens: list[list[int]]) -> list[str]:
        texts = self.tokenizer.batch_decode(tokens, skip_special_tokens=True)
        return [text.strip() for text in texts]


def search_settings(tokenizer: ReportTokenizer, beams: int, max_tokens: int) -> GenerationConfig:
    return GenerationConfig(
        do_sample=False,
        num_beams=beams,
        max_new_tokens=max_tokens,
        use_cache=True,
        # Stated, since a base model's own generation settings would otherwise fill them in.
        repetition_penalty=1.0,
        bos_token_id=tokenizer.begin,
        eos_token_id=tokenizer.end,
        pad_token_id=tokenizer.end,
    )
