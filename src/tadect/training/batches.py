"""TA-DECT's training examples, as the micro-batches of each step."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch.utils.data import Dataset

from tadect.config.run import RunSettings
from tadect.datasets.cache.reading import ImageCache
from tadect.models.language import IGNORED, ReportTokenizer
from tadect.objective.total import Batch
from tadect.schema.regions import grid_cells
from tadect.schema.tuples import State
from tadect.training.augmentation import augment
from tadect.training.order import examples_of_step
from tadect.training.ranks import Ranks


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

    @property
    def parts(self) -> int:
        return self.settings.training.parts(self.ranks.size)

    def __len__(self) -> int:
        return self.settings.training.steps * self.parts

    def __getitem__(self, index: int) -> Batch:
        training, counterfactual = self.settings.training, self.settings.objective.counterfactual
        step, part = divmod(index, self.parts)
        chosen = examples_of_step(step, training.batch, len(self.examples), self.seed)
        inputs, targets = self.tokenizer.encode(
            [self.texts[example] for example in chosen], training.report_tokens
        )
        lengths = (targets != IGNORED).sum(dim=1).numpy()
        # Reports of like length share a part, which saves most of the padding.
        every = np.array_split(lengths.argsort(kind="stable"), self.parts * self.ranks.size)
        places = every[part * self.ranks.size + self.ranks.rank]
        longest = max(lengths[places].max(), 1)

        images, cells = [], []
        for place in places:
            rng = np.random.default_rng([self.seed, 1, step, place])
            image = torch.from_numpy(self.images.load(self.examples["image_id"].iat[chosen[place]]))
            images.append(augment(image, training.augmentation, rng))
            grid = grid_cells(int(rng.choice(counterfactual.grids)))
            cells.append(grid[rng.integers(len(grid))])
        with_findings = int((self.states[chosen] == State.POSITIVE).any(axis=1).sum())
        return Batch(
            images=torch.stack(images),
            states=torch.from_numpy(self.states[chosen[places]]),
            inputs=inputs[places, :longest],
            targets=targets[places, :longest],
            cells=cells,
            step_examples=len(chosen),
            step_tokens=int(lengths.sum()),
            step_interventions=len(chosen) if counterfactual.targets == "region" else with_findings,
        )
