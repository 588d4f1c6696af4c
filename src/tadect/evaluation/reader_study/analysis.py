"""A reader study's tables: errors, paired tests, and the agreement of readers and of metrics."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from tadect.evaluation.comparison.systems import SEED, Measure, check_tests, paired_tests
from tadect.evaluation.reader_study.key import Key
from tadect.evaluation.reader_study.ratings import CATEGORIES, SEVERITIES
from tadect.metrics.bootstrap import Estimate, Statistics, columns, estimate
from tadect.metrics.classification import means_of, ratio

ERRORS = ("significant_errors", "all_errors")
TESTED = (*ERRORS, "rank")
Row = dict[str, Any]


class Analysis:
    """A report's value is its mean over the readers who finished its case."""

    def __init__(self, key: Key, ratings: pd.DataFrame, baseline: str | None, draws: int) -> None:
        self.key, self.draws = key, draws
        self.baseline = key.systems[0] if baseline is None else baseline
        check_tests(key.systems, self.baseline, draws)
        significant, other = (ratings.filter(regex=f"^{s}_").sum(axis=1) for s in SEVERITIES)
        self.ratings = ratings.drop(columns="study_id").assign(
            significant_errors=significant,
            insignificant_errors=other,
            all_errors=significant + other,
            no_significant_error=significant == 0,
        )
        self.means = self.ratings.drop(columns="reader").groupby(["system", "case"]).mean()
        self.cases = sorted(set(ratings["case"]))
        names = list(self.means)
        self.estimates = {
            system: self._estimate(values, self.cases, means_of(*names))
            for system, values in zip(key.systems, self._summable(names), strict=True)
        }

    def errors(self) -> Iterator[Row]:
        shown = ERRORS[0], "insignificant_errors", ERRORS[1], "no_significant_error", "rank"
        for system, estimates in self.estimates.items():
            yield {"system": system} | columns(estimates, *shown)

    def categories(self) -> Iterator[Row]:
        for category in CATEGORIES:
            for system, estimates in self.estimates.items():
                own = {severity: estimates[f"{severity}_{category}"] for severity in SEVERITIES}
                yield {"category": category, "system": system} | columns(own)

    def tests(self) -> Iterator[Row]:
        if len(self.key.systems) < 2:
            return
        measure = Measure(TESTED, self._summable(TESTED), means_of(*TESTED))
        patients = self._patients(self.cases)
        tests, _ = paired_tests([measure], self.key.systems, self.baseline, patients, self.draws)
        for (system, name), p_values in tests.to_dict("index").items():
            gap = self.estimates[system][name] - self.estimates[self.baseline][name]
            row = {"system": system, "baseline": self.baseline, "measure": name}
            yield row | columns({"difference": gap}) | p_values

    def readers(self) -> Iterator[Row]:
        """Yield each two readers' agreement, on the reports that both have rated."""
        by_reader = self.ratings.set_index(["case", "system"]).groupby("reader")[list(TESTED)]
        for (first, ours), (second, theirs) in combinations(by_reader, 2):
            if (shared := ours.index.intersection(theirs.index)).empty:
                continue
            x, y = (side.loc[shared].to_numpy(float) for side in (ours, theirs))
            cases = shared.get_level_values("case")
            values = np.hstack([x, y, x * y, x**2 + y**2, np.ones_like(x)])
            row = {"reader": first, "other_reader": second, "reports": len(x)}
            yield row | columns(self._estimate(values, cases, _quadratic_kappas))

    def metrics(self) -> Iterator[Row]:
        """Yield each metric's agreement with the readers, on the reports where it is defined."""
        for metric, direction in self.key.directions.items():
            scores = [self.key.cases[n - 1].scores[s][metric] for s, n in self.means.index]
            # With this sign, a metric that agrees with the readers has a positive tau.
            rows = self.means.assign(badness=-direction * np.array(scores, float)).dropna()
            row = {"metric": metric, "reports": len(rows)}
            if len(rows):
                # Tau is no sum over studies. Summed, these count the draws of each case.
                codes, cases = pd.factorize(rows.index.get_level_values("case"))
                taus = partial(_kendall_taus, rows, codes)
                row |= columns(self._estimate(np.eye(len(cases)), cases, taus))
            yield row

    def provenance(self) -> str:
        finished = self.ratings.groupby("reader")["case"].nunique()
        return (
            f"Of {len(self.key.cases)} cases, {len(self.cases)} were rated. Readers: "
            f"{len(finished)}, who finished {', '.join(map(str, finished))}. The 95% intervals are "
            f"from {self.draws:,} bootstrap draws of patients, and hold for these readers only. "
            f"{self.key.scoring}"
        ).strip()

    def _summable(self, names: Sequence[str]) -> np.ndarray:
        """Return [system, case, K] values, which end with a count."""
        values = self.means[list(names)].assign(cases=1)
        return np.stack([values.loc[system].to_numpy(float) for system in self.key.systems])

    def _patients(self, cases: Sequence[int]) -> list[str]:
        return [self.key.cases[number - 1].patient_id for number in cases]

    def _estimate(
        self, values: np.ndarray, cases: Sequence[int], statistics: Statistics
    ) -> dict[str, Estimate]:
        return estimate(values[None], self._patients(cases), statistics, self.draws, SEED)


def _quadratic_kappas(sums: np.ndarray) -> dict[str, np.ndarray]:
    """Return Cohen's kappa with quadratic weights, from sums, as the bootstrap needs it."""
    x, y, products, squares, count = np.split(sums, 5, axis=-1)
    kappas = 1 - ratio(squares - 2 * products, squares - 2 * x * y / count)
    return {name: kappas[..., index] for index, name in enumerate(TESTED)}


def _kendall_taus(
    rows: pd.DataFrame, codes: np.ndarray, draws: np.ndarray
) -> dict[str, np.ndarray]:
    """Return tau-b with each kind of error, for [..., case] counts. `codes` are the rows' cases."""
    order = np.argsort(rows["badness"].to_numpy())
    rows, weights = rows.iloc[order], np.moveaxis(draws, -1, 0)[codes[order]]

    def untied(name: str) -> np.ndarray:
        ties = pd.DataFrame(weights.reshape(len(rows), -1)).groupby(rows[name].to_numpy()).sum()
        return ((ties.sum() ** 2 - (ties**2).sum()) / 2).to_numpy().reshape(draws.shape[:-1])

    badness, pairs = rows["badness"].to_numpy(), untied("badness")
    return {
        name: ratio(
            _concordance(badness, rows[name].to_numpy(), weights), np.sqrt(pairs * untied(name))
        )
        for name in ERRORS
    }


def _concordance(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the concordant less the discordant pairs, for sorted `x` and [row, ...] counts.

    `scipy.stats.kendalltau` takes no counts, so it would need a call for each draw. This counts the
    pairs between the lower and the upper values of `y`, and then those within each half.
    """
    if len(levels := np.unique(y)) < 2:
        return np.zeros(weights.shape[1:])
    is_low = y < levels[len(levels) // 2]
    low_x, high_x = x[is_low], x[~is_low]
    low_weights, high_weights = weights[is_low], weights[~is_low]
    cumulative = np.insert(low_weights.cumsum(axis=0), 0, 0, axis=0)
    concordant = cumulative[np.searchsorted(low_x, high_x, "left")]
    discordant = cumulative[-1] - cumulative[np.searchsorted(low_x, high_x, "right")]
    return (
        (high_weights * (concordant - discordant)).sum(axis=0)
        + _concordance(low_x, y[is_low], low_weights)
        + _concordance(high_x, y[~is_low], high_weights)
    )
