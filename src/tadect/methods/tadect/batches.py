"""TA-DECT's training examples, as the micro-batches of each step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch.utils.data import Dataset

from tadect.config.run import RunSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.methods.tadect.augmented_reports import rearranged
from tadect.methods.tadect.decisions import ReferenceDecisions
from tadect.metrics.classification import is_finding
from tadect.models.language import ReportTokenizer
from tadect.models.tokens import IGNORED
from tadect.objective.total import Batch
from tadect.schema.regions import grid_cells
from tadect.schema.tuples import State
from tadect.training.augmentation import augment
from tadect.training.order import examples_of_step
from tadect.training.ranks import Ranks


def with_abnormal_repeated(states: np.ndarray, concepts: Sequence[str], repeats: int) -> np.ndarray:
    """Return an epoch's examples, with `repeats` copies of each that has a positive finding."""
    abnormal = (states[:, is_finding(concepts)] == State.POSITIVE).any(axis=1)
    return np.arange(len(states)).repeat(np.where(abnormal, repeats, 1))


@dataclass
class MicroBatches(Dataset[Batch]):
    """Item i is this rank's part `i % parts` of step `i // parts`.

    Neither the size of a part nor the number of ranks changes any example.
    """

    examples: pd.DataFrame
    states: np.ndarray
    texts: list[str | None]
    images: ImageCache
    tokenizer: ReportTokenizer
    settings: RunSettings
    seed: int
    ranks: Ranks
    epoch: np.ndarray
    """The examples of one epoch. An example may be listed several times."""
    decisions: ReferenceDecisions | None

    @property
    def parts(self) -> int:
        return self.settings.training.micro_batches(self.ranks.size)

    @property
    def examples_of_rank(self) -> int:
        every = np.array_split(range(self.settings.training.batch), self.parts * self.ranks.size)
        return sum(map(len, every[self.ranks.rank :: self.ranks.size]))

    def __len__(self) -> int:
        return self.settings.training.steps * self.parts

    def __getitem__(self, index: int) -> Batch:
        training, counterfactual = self.settings.training, self.settings.objective.counterfactual
        step, part = divmod(index, self.parts)
        chosen = self.epoch[examples_of_step(step, training.batch, len(self.epoch), self.seed)]
        texts = [self.texts[example] for example in chosen]
        if training.findings_first or training.finding_dropout:
            dropping = np.random.default_rng([self.seed, 2, step])
            how = training.findings_first, training.finding_dropout, dropping
            texts = [text and rearranged(text, *how) for text in texts]
        inputs, targets = self.tokenizer.encode(texts, training.report_tokens)
        lengths = (targets != IGNORED).sum(dim=1).numpy()
        # Reports of like length share a part, which saves most of the padding.
        every = np.array_split(lengths.argsort(kind="stable"), self.parts * self.ranks.size)
        places = every[part * self.ranks.size + self.ranks.rank]
        longest = max(lengths[places].max(), 1)

        rngs = [np.random.default_rng([self.seed, 1, step, place]) for place in places]
        loaded = np.stack([*map(self.images.load, self.examples["image_id"].array[chosen[places]])])
        images = augment(torch.from_numpy(loaded), training.augmentation, rngs)
        grids = [grid_cells(int(rng.choice(counterfactual.grids))) for rng in rngs]
        cells = [grid[rng.integers(len(grid))] for grid, rng in zip(grids, rngs, strict=True)]
        with_findings = int((self.states[chosen] == State.POSITIVE).any(axis=1).sum())
        decisions = None
        if self.decisions:
            own = [texts[place] for place in places]
            decisions = torch.from_numpy(self.decisions.of(chosen[places], own))
        return Batch(
            images=images,
            states=torch.from_numpy(self.states[chosen[places]]),
            inputs=inputs[places, :longest],
            targets=targets[places, :longest],
            cells=cells,
            step_examples=len(chosen),
            step_tokens=int(lengths.sum()),
            step_interventions=len(chosen) if counterfactual.targets == "region" else with_findings,
            decisions=decisions,
        )
