"""Greedy search, beam search and sampling, through `transformers`."""

import torch
from transformers import GenerationConfig, LogitsProcessorList

from tadect.models.language import ReportTokenizer, generation_config
from tadect.models.tadect.decoder import ReportDecoder

TEMPERATURES = (0.6, 1.0)
"""The temperatures of the first and the last sample, so earlier samples are likelier."""
MIN_P = 0.1
"""A token is never drawn if it has less than this share of the likeliest one's probability."""


def decode_reports(
    decoder: ReportDecoder,
    tokenizer: ReportTokenizer,
    memory: torch.Tensor,
    beams: int,
    max_tokens: int,
) -> list[str]:
    """Return a report for each row of `memory`, without dropout. One beam is greedy search."""
    config = generation_config(tokenizer, beams, max_tokens)
    return _generate(decoder, tokenizer, memory, len(memory), config, LogitsProcessorList())


def sample_reports(
    decoder: ReportDecoder,
    tokenizer: ReportTokenizer,
    memory: torch.Tensor,
    samples: int,
    max_tokens: int,
) -> list[list[str]]:
    """Return `samples` reports for each row of `memory`. They do not depend on the other rows."""
    greedy, noise = generation_config(tokenizer, 1, max_tokens), GumbelNoise(samples)
    rows = len(memory) * samples
    reports = _generate(decoder, tokenizer, memory, rows, greedy, LogitsProcessorList([noise]))
    return [reports[start : start + samples] for start in range(0, rows, samples)]


class GumbelNoise:
    """Turns greedy search into sampling, by the Gumbel-max trick.

    Every study gets the same seeded noise. `generate`'s own sampling would tie a study's reports to
    its place in the batch, and `tadect predict` could then not repeat the workflow's.
    """

    def __init__(self, samples: int) -> None:
        self.temperatures = torch.linspace(*TEMPERATURES, samples)[:, None]
        self.generator = torch.Generator().manual_seed(0)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        return self.add_to(scores, torch.arange(len(scores)))

    def add_to(self, scores: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        """Add the next position's noise. `rows` count on through each study's samples in turn."""
        uniform = torch.rand(len(self.temperatures), scores.shape[1], generator=self.generator)
        noise = -(-uniform.log()).log() * self.temperatures
        unlikely = (scores - scores.amax(dim=1, keepdim=True)).exp() < MIN_P
        noisy = scores + noise.to(scores)[rows % len(noise)]
        return noisy.masked_fill(unlikely, -torch.inf)


@torch.no_grad()
def _generate(
    decoder: ReportDecoder,
    tokenizer: ReportTokenizer,
    memory: torch.Tensor,
    rows: int,
    config: GenerationConfig,
    processors: LogitsProcessorList,
) -> list[str]:
    start = torch.full((rows, 1), tokenizer.bos_id, device=memory.device)
    was_training = decoder.training
    try:
        with decoder.eval().conditioned_on(memory) as language:
            tokens = language.generate(
                input_ids=start,
                attention_mask=torch.ones_like(start),
                generation_config=config,
                logits_processor=processors,
            )
    finally:
        decoder.train(was_training)
    return tokenizer.decode(tokens.tolist())
