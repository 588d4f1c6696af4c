"""TA-DECT's training examples, as the micro-batches of each step."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch.utils.data import Dataset

from tadect.config.run import RunSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.methods.tadect.augmented_reports import augment_report
from tadect.methods.tadect.decisions import ReferenceDecisions
from tadect.metrics.classification import is_finding
from tadect.models.language import ReportTokenizer
from tadect.models.tokens import IGNORE_INDEX
from tadect.objective.total import Batch
from tadect.schema.regions import grid_cells
from tadect.schema.tuples import State
from tadect.training.augmentation import augment
from tadect.training.distributed import Ranks
from tadect.training.sampler import batch_indices


def oversample_abnormal(states: np.ndarray, concepts: Sequence[str], repeats: int) -> np.ndarray:
    """Return an epoch's examples, with `repeats` copies of each that has a positive finding."""
    abnormal = (states[:, is_finding(concepts)] == State.POSITIVE).any(axis=1)
    return np.arange(len(states)).repeat(np.where(abnormal, repeats, 1))


@dataclass
class MicroBatches(Dataset[Batch]):
    """Item i is this rank's micro-batch `i % accum_steps` of step `i // accum_steps`.

    An example is the same for any micro-batch size and any number of ranks.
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
    def accum_steps(self) -> int:
        return self.settings.training.micro_batches(self.ranks.world_size)

    @property
    def local_batch_size(self) -> int:
        splits = np.array_split(
            range(self.settings.training.batch), self.accum_steps * self.ranks.world_size
        )
        return sum(map(len, splits[self.ranks.rank :: self.ranks.world_size]))

    def __len__(self) -> int:
        return self.settings.training.steps * self.accum_steps

    def __getitem__(self, index: int) -> Batch:
        training, counterfactual = self.settings.training, self.settings.objective.counterfactual
        step, micro_step = divmod(index, self.accum_steps)
        indices = self.epoch[batch_indices(step, training.batch, len(self.epoch), self.seed)]
        texts = [self.texts[example] for example in indices]
        if training.findings_first or training.finding_dropout:
            dropout_rng = np.random.default_rng([self.seed, 2, step])
            arguments = training.findings_first, training.finding_dropout, dropout_rng
            texts = [text and augment_report(text, *arguments) for text in texts]
        inputs, targets = self.tokenizer.encode(
            self.settings.labels.cased(texts), training.report_tokens
        )
        lengths = (targets != IGNORE_INDEX).sum(dim=1).numpy()
        # Reports of similar length share a micro-batch, which saves most of the padding.
        splits = np.array_split(
            lengths.argsort(kind="stable"), self.accum_steps * self.ranks.world_size
        )
        rows = splits[micro_step * self.ranks.world_size + self.ranks.rank]
        max_length = max(lengths[rows].max(), 1)

        rngs = [np.random.default_rng([self.seed, 1, step, row]) for row in rows]
        loaded = np.stack([*map(self.images.load, self.examples["image_id"].array[indices[rows]])])
        images = augment(torch.from_numpy(loaded), training.augmentation, rngs)
        grids = [grid_cells(int(rng.choice(counterfactual.grids))) for rng in rngs]
        cells = [grid[rng.integers(len(grid))] for grid, rng in zip(grids, rngs, strict=True)]
        with_findings = int((self.states[indices] == State.POSITIVE).any(axis=1).sum())
        decisions = None
        if self.decisions:
            local_texts = [texts[row] for row in rows]
            decisions = torch.from_numpy(self.decisions.of(indices[rows], local_texts))
        return Batch(
            images=images,
            states=torch.from_numpy(self.states[indices[rows]]),
            inputs=inputs[rows, :max_length],
            targets=targets[rows, :max_length],
            cells=cells,
            step_examples=len(indices),
            step_tokens=int(lengths.sum()),
            step_interventions=len(indices)
            if counterfactual.targets == "region"
            else with_findings,
            decisions=decisions,
            examples=tuple(indices[rows].tolist()),
            step=step,
        )
