"""A model on a dataset that it never saw, against itself at home (section 4.9)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tadect.analysis.answers import Reference, Scored
from tadect.analysis.measures import Measured, disagreement, grid_selectivity, quality
from tadect.analysis.results import Results
from tadect.metrics.classification import auroc, ratio
from tadect.schema.errors import InputError
from tadect.schema.paths import on

DRIFTS = {"label": "delta_f1", "evidence": "delta_selectivity", "extractor": "delta_disagreement"}


@dataclass(frozen=True)
class Shift:
    results: Results
    source: str
    target: str
    method: str

    @cached_property
    def home(self) -> Scored:
        return self._scored(self.source, self.target, "")

    @cached_property
    def away(self) -> Scored:
        return self._scored(self.target, self.source, on(self.target))

    @cached_property
    def deltas(self) -> Measured:
        """Away less home. The seeds are paired, and each dataset's patients are drawn apart."""
        home, away = self._measured(self.home), self._measured(self.away)
        return {f"delta_{name}": away[name] - home[name] for name in home}

    def delta_auroc(self) -> float:
        """The mean over the concepts that have both classes on both sides."""
        home, away = (
            auroc(np.asarray(s.probabilities), s.reference.states) for s in (self.home, self.away)
        )
        return float(ratio(np.nansum(away - home), np.isfinite(away - home).sum()))

    def strata(self) -> Measured:
        """The change of F1 from home, for each severity of degradation."""
        reference, runs = self.away.reference, self.away.runs
        stored, found = [run.read("degraded") for run in runs], {}
        for stratum in stored[0].sort_values("severity")["stratum"].unique():
            by_seed = [
                run.matrix(
                    rows[rows["stratum"] == stratum],
                    "probability",
                    reference.study_ids,
                    reference.concepts,
                )
                for run, rows in zip(runs, stored, strict=True)
            ]
            worse = self.results.thresholded(reference, self.method, np.stack(by_seed), runs)
            found[stratum] = quality(self.results, worse)["f1"]
        at_home = quality(self.results, self.home)["f1"]
        return {stratum: f1 - at_home for stratum, f1 in found.items()}

    def _scored(self, dataset: str, other: str, trial: str) -> Scored:
        # Blank is negative on both sides, or the delta would measure the label policy.
        reference = self.results.blanks_negative(dataset)
        reference = reference.only(self.results.reference(other).concepts)
        if not reference.concepts:
            raise InputError(f"{dataset} and {other} share no concept. Change `shifts.pairs`.")
        return self._answers(reference, trial)

    def _answers(self, reference: Reference, trial: str) -> Scored:
        runs = self.results.runs(self.source, self.method, trial)
        return self.results.native(reference, self.method, runs)

    def _measured(self, scored: Scored) -> Measured:
        reports = self.results.parser(scored.reference, self.method, scored.runs)
        native, parsed = quality(self.results, scored), quality(self.results, reports)
        return {
            "f1": native["f1"],
            "findings_f1": native["findings_f1"],
            "parser_f1": parsed["f1"],
            "parser_findings_f1": parsed["findings_f1"],
            "selectivity": grid_selectivity(self.results, scored)["selectivity"],
            **disagreement(self.results, scored.reference, scored.runs),
        }


@dataclass(frozen=True)
class ReportShift(Shift):
    """Of a method without a head, whose F1 is that of its reports."""

    run: str
    """The method itself, or its twin that was not tuned on the target."""

    def delta_auroc(self) -> float:
        return np.nan

    def _answers(self, reference: Reference, trial: str) -> Scored:
        return self.results.parser(
            reference, self.method, self.results.runs(self.source, self.run, trial)
        )

    def _measured(self, scored: Scored) -> Measured:
        parsed = quality(self.results, scored)
        return {
            "f1": parsed["f1"],
            "findings_f1": parsed["findings_f1"],
            "parser_f1": parsed["f1"],
            "parser_findings_f1": parsed["findings_f1"],
            **disagreement(self.results, scored.reference, scored.runs),
        }


def shifts(results: Results) -> Iterator[Shift]:
    for source, target in results.shifts:
        yield from (Shift(results, source, target, m) for m in results.methods.get(source, ()))


def normalised_drifts(deltas: Measured) -> dict[str, tuple[float, np.ndarray]]:
    """Each delta's size in bootstrap standard deviations, and the same of each draw.

    A delta that is 0 in every draw is no drift. Any other without a spread can't be compared, and
    is left out.
    """
    found = {}
    for drift, name in DRIFTS.items():
        delta = deltas.get(name)
        if delta and (delta.standard_error > 1e-12 or delta.point == 0):
            unit = delta.standard_error or 1
            found[drift] = abs(delta.point) / unit, np.abs(delta.replicates) / unit
    return found


def drift_source(deltas: Measured) -> str | None:
    sizes = {drift: size for drift, (size, _) in normalised_drifts(deltas).items() if size}
    return max(sizes, key=sizes.__getitem__, default=None)
