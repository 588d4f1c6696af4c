"""The base language model and its tokenizer."""

from collections.abc import Sequence

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel

from tadect.config.run import DecoderShape
from tadect.schema.errors import InputError

IGNORED = -100
"""Marks padding among a batch's target tokens."""


def _cannot_load(name: str, error: Exception) -> InputError:
    return InputError(
        f"Can't load {name} ({str(error).splitlines()[0]}). Check `model.decoder.weights`. For a "
        "gated model, accept its terms on huggingface.co and run `hf auth login`."
    )


def load_language_model(name: str, dtype: torch.dtype) -> PreTrainedModel:
    try:
        model, report = AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, output_loading_info=True
        )
    except (OSError, ValueError) as error:
        raise _cannot_load(name, error) from error
    if faults := sorted({*report["missing_keys"], *report["unexpected_keys"]}):
        raise InputError(
            f"{name} does not fit its own config: {len(faults)} weights are missing or extra, "
            f"such as {faults[0]}. Download it again."
        )
    return model


def random_language_model(shape: DecoderShape) -> PreTrainedModel:
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(**shape.model_dump()))


class ReportTokenizer:
    """A report is `begin`, its tokens, `end`."""

    def __init__(self, name: str) -> None:
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(name)
        except (OSError, ValueError) as error:
            raise _cannot_load(name, error) from error
        self.end: int = self.tokenizer.eos_token_id
        begin = self.tokenizer.bos_token_id
        self.begin: int = self.end if begin is None else begin

    def encode(self, texts: Sequence[str | None], limit: int) -> tuple[torch.Tensor, torch.Tensor]:
        """[B, T] inputs and next-token targets. A text cut at `limit` gets no end token."""
        rows = [[*self._tokens(text), self.end][:limit] if text else [] for text in texts]
        length = max(1, *map(len, rows))
        targets = torch.tensor([row + [IGNORED] * (length - len(row)) for row in rows])
        inputs = targets.masked_fill(targets == IGNORED, self.end).roll(1, dims=1)
        inputs[:, 0] = self.begin
        return inputs, targets

    def _tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)

    def decode(self, tokens: torch.Tensor) -> list[str]:
        texts = self.tokenizer.batch_decode(tokens.tolist(), skip_special_tokens=True)
        return [text.strip() for text in texts]
