"""Greedy and beam search, through `transformers`."""

import torch

from tadect.models.language import ReportTokenizer, search_settings
from tadect.models.tadect.decoder import ReportDecoder


@torch.no_grad()
def write_reports(
    decoder: ReportDecoder,
    tokenizer: ReportTokenizer,
    memory: torch.Tensor,
    beams: int,
    max_tokens: int,
) -> list[str]:
    """One report for each row of `memory`, without dropout. One beam is greedy search."""
    search = search_settings(tokenizer, beams, max_tokens)
    start = torch.full((len(memory), 1), tokenizer.begin, device=memory.device)
    was_training = decoder.training
    try:
        with decoder.eval().attending_to(memory) as language:
            tokens = language.generate(
                input_ids=start, attention_mask=torch.ones_like(start), generation_config=search
            )
    finally:
        decoder.train(was_training)
    return tokenizer.decode(tokens.tolist())
