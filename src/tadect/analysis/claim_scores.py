"""The scores that a claim compares, looked up by its analysis, its place and a name."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from tadect.analysis.answers import Scored
from tadect.analysis.box_measures import LOCALISATION, box_tests
from tadect.analysis.gaming_measures import gamed_scores
from tadect.analysis.measures import (
    COMPONENTS,
    Measured,
    calibration,
    disagreement,
    grid_selectivity,
    quality,
)
from tadect.analysis.rescoring import at_threshold
from tadect.analysis.results import Results
from tadect.analysis.scorer_measures import scored_by
from tadect.analysis.shifts import shifts
from tadect.analysis.text_scoring import text_scored
from tadect.metrics.text.clinical import CLINICAL_WIDTH, clinical
from tadect.metrics.text.scores import TEXT_METRICS
from tadect.schema.stored_run import StoredRun

OWN_METHOD = "tadect"
"""Whose thresholds and gaming the paper speaks of."""
POLICIES = ("truncated", "hedged", "hedged, uncertain is 0", "shrunk")
BETWEEN_DATASETS = ("boxes", "shifts")
"""The analyses whose places are `a to b`."""
_QUALITY = ("f1", "precision", "recall", "miss", "unsupported", "findings_f1")
_SELECTIVITY = (*COMPONENTS, "selectivity")
_SHIFTED = ("f1", "findings_f1", "parser_f1", "parser_findings_f1", "selectivity", "disagreement")
_TEXT = (*TEXT_METRICS, *clinical(np.ones(CLINICAL_WIDTH)))
METRICS: dict[str, tuple[str, ...]] = {
    "anchors": (*_QUALITY, *_SELECTIVITY, "ece", "disagreement"),
    "thresholds": _QUALITY,
    "boxes": (*LOCALISATION, *_SELECTIVITY, "box_drop", "control_drop", "box_contrast", "support"),
    "shifts": tuple(f"delta_{name}" for name in _SHIFTED),
    "gaming": tuple(f"delta_{name}" for name in (*_QUALITY, *_SELECTIVITY)),
    "outside": _QUALITY,
    **{f"nadm_table{number}": _TEXT for number in range(1, 9)},
    "nadm_table9": (*_TEXT, "radgraph_f1"),
    "nadm_figure3": _TEXT,
}
"""Each analysis that a claim can name, with the metrics that it gives."""


class Side(NamedTuple):
    paths: Mapping[str, Measured]
    runs: Sequence[StoredRun]


class Sides:
    """A place is a dataset, or `a to b` for a's runs on b."""

    def __init__(self, results: Results, shrinkage: float) -> None:
        self.results, self.shrinkage = results, shrinkage
        self.find = cache(self._find)

    def _find(self, analysis: str, where: str, name: str) -> Side | None:
        """None where the config has no such run."""
        return {
            "anchors": self._on_anchor,
            "thresholds": self._at_threshold,
            "boxes": self._on_boxes,
            "shifts": self._shifted,
            "gaming": self._gamed,
            "outside": self._by_reports,
        }.get(analysis, partial(self._by_text, analysis))(where, name)

    def _by_reports(self, dataset: str, method: str) -> Side | None:
        """An outside method has only its reports, so that path is TA-DECT's too."""
        results = self.results
        outside = results.analyses.get("compared", {}).get(dataset, ())
        if dataset not in results.methods or method not in (*results.methods[dataset], *outside):
            return None
        parsed = results.parser(results.reference(dataset), method)
        return Side({"parser": quality(results, parsed)}, parsed.runs)

    def _by_text(self, target: str, dataset: str, method: str) -> Side | None:
        """For NADM's claims, each of which is on the rows of one of its targets."""
        if method not in self.results.analyses.get(target, {}).get(dataset, ()):
            return None
        scored = text_scored(self.results, dataset, method)
        studies = self.results.cohort(dataset).written("test", scored.runs[0].section)
        wanted = target == "nadm_table9"
        graph = scored_by(self.results, scored.runs, studies, "radgraph")[0] if wanted else {}
        return Side({"native": scored.scores | graph}, scored.runs)

    def _on_anchor(self, dataset: str, method: str) -> Side | None:
        results = self.results
        if not (native := _native(results, dataset, method)):
            return None
        head = quality(results, native) | calibration(results, native)
        reports = quality(results, results.parser(native.reference, method))
        paths = {
            "native": head | grid_selectivity(results, native),
            "parser": reports | disagreement(results, native.reference, native.runs),
        }
        return Side(paths, native.runs)

    def _at_threshold(self, dataset: str, name: str) -> Side | None:
        if not (native := _native(self.results, dataset, OWN_METHOD)):
            return None
        rescored = at_threshold(native, float(name.removeprefix("threshold ")))
        return Side({"native": quality(self.results, rescored)}, native.runs)

    def _on_boxes(self, where: str, method: str) -> Side | None:
        for test in box_tests(self.results.of("evidence")):
            if (f"{test.trained_on} to {test.dataset}", test.method) == (where, method):
                return Side({"native": test.measured()}, test.runs)
        return None

    def _shifted(self, where: str, method: str) -> Side | None:
        for shift in shifts(self.results.of("shifts")):
            if (f"{shift.source} to {shift.target}", shift.method) == (where, method):
                parsed = {
                    f"delta_{name}": shift.deltas[f"delta_parser_{name}"]
                    for name in ("f1", "findings_f1")
                }
                return Side({"native": shift.deltas, "parser": parsed}, shift.away.runs)
        return None

    def _gamed(self, dataset: str, policy: str) -> Side | None:
        if not (native := _native(self.results.of("gaming"), dataset, OWN_METHOD)):
            return None
        gamed = next(
            g for g in gamed_scores(self.results, native, self.shrinkage) if g[0] == policy
        )
        changes = {f"delta_{name}": change for name, change in gamed.changes.items()}
        return Side({gamed.scored.path: changes}, gamed.scored.runs)


def _native(results: Results, dataset: str, method: str) -> Scored | None:
    trained = method in results.methods.get(dataset, ())
    return results.native(results.reference(dataset), method) if trained else None
