"""Labels and predictions whose true F1 is known, with several like studies for each patient."""

from dataclasses import dataclass

import numpy as np

from tadect.metrics.bootstrap import estimate
from tadect.metrics.classification import outcomes, rates

CONCEPTS, STUDIES_PER_PATIENT = 14, 3
PREVALENCE, RECALL, FALSE_ALARMS = 0.25, 0.6, 0.12
SAME_AS_LAST_TIME, SAME_FOR_ALL_SEEDS = 0.8, 0.8


@dataclass(frozen=True)
class Simulation:
    patients: int
    seeds: int
    seed_spread: float = 0.0
    """The standard deviation of a seed's recall."""

    @property
    def true_f1(self) -> float:
        """Over all patients, as the mean over all seeds."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(15)
        found = PREVALENCE * (RECALL + self.seed_spread * nodes).clip(0, 1)
        f1 = 2 * found / (PREVALENCE + found + (1 - PREVALENCE) * FALSE_ALARMS)
        return float(np.average(f1, weights=weights))

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each study's patient, [study, concept] labels, and [seed, study, concept] answers."""
        extra = rng.integers(self.patients, size=(STUDIES_PER_PATIENT - 1) * self.patients)
        owners = np.concatenate([np.arange(self.patients), extra])

        def mostly(shared: np.ndarray, share: float, shape: tuple[int, ...]) -> np.ndarray:
            return np.where(rng.random(shape) < share, shared, rng.random(shape))

        def by_patient() -> np.ndarray:
            usual = rng.random((self.patients, CONCEPTS))[owners]
            return mostly(usual, SAME_AS_LAST_TIME, usual.shape)

        present = by_patient() < PREVALENCE
        luck = mostly(by_patient(), SAME_FOR_ALL_SEEDS, (self.seeds, *present.shape))
        recall = rng.normal(RECALL, self.seed_spread, (self.seeds, 1, 1))
        return owners, present.astype(np.int8), luck < np.where(present, recall, FALSE_ALARMS)


def coverage(simulation: Simulation, trials: int, draws: int) -> float:
    """How often F1's 95% interval holds the truth."""
    rng, truth, covered = np.random.default_rng(0), simulation.true_f1, 0
    for _ in range(trials):
        owners, states, answers = simulation.draw(rng)
        counts = outcomes(answers, states).sum(axis=2)
        low, high = estimate(counts, list(owners.astype(str)), rates, draws, 0)["f1"].interval
        covered += low <= truth <= high
    return covered / trials
