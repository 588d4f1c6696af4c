"""The tokenizer by which targets are measured before any training."""

from collections.abc import Callable, Mapping, Sized
from functools import partial
from pathlib import Path

import pandas as pd

from tadect.config.run import DecoderSettings


def target_tokenizer(
    decoder: DecoderSettings,
    revisions: Mapping[str, str | None],
    dataset: str,
    training: pd.DataFrame,
    pretraining_section: str,
) -> Callable[[str], Sized]:
    """Return the decoder's tokenizer or, for one yet to be pretrained, one made like it."""
    if not decoder.weights:
        from tadect.training.pretraining import tokenizer_texts, train_tokenizer

        assert decoder.shape
        texts = tokenizer_texts(dataset, training, pretraining_section)
        tokenizer = train_tokenizer(texts, decoder.shape.vocab_size)
        return partial(tokenizer.encode, add_special_tokens=False)
    from tadect.models.language import ReportTokenizer

    source = str(Path(decoder.weights).expanduser())
    return ReportTokenizer(source, revisions.get(decoder.weights)).tokens
