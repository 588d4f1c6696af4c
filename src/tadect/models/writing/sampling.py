"""Sampling that gives a study the same reports in any batch."""

import torch

MIN_P = 0.003
"""A token is never drawn if it has less than this share of the likeliest one's probability."""


class GumbelNoise:
    """Turns greedy search into sampling, by the Gumbel-max trick. It is a logits processor.

    Every study gets the same seeded noise. `generate`'s own sampling would tie a study's reports to
    its place in the batch, and `tadect predict` could then not repeat the workflow's.
    """

    def __init__(self, samples: int) -> None:
        self.samples, self.generator = samples, torch.Generator().manual_seed(0)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        return self.add_to(scores, torch.arange(len(scores)))

    def add_to(self, scores: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        """Add the next position's noise. `rows` count on through each study's samples in turn."""
        uniform = torch.rand(self.samples, scores.shape[1], generator=self.generator)
        noise = -(-uniform.log()).log()
        unlikely = (scores - scores.amax(dim=1, keepdim=True)).exp() < MIN_P
        noisy = scores + noise.to(scores)[rows % self.samples]
        return noisy.masked_fill(unlikely, -torch.inf)


def by_study(reports: list[str], samples: int) -> list[list[str]]:
    return [reports[start : start + samples] for start in range(0, len(reports), samples)]
