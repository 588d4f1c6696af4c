"""A verdict on each directional claim of the two papers, and on ours about the open data."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pandas as pd

from tadect.analysis.claim_scores import MethodScores, ScoreLookup
from tadect.analysis.results import Results
from tadect.analysis.verdicts import UNDECIDED, verdict
from tadect.metrics.bootstrap import Estimate, columns
from tadect.paper.claims_file import claim_entries
from tadect.paper.quoted import quoted
from tadect.paper.render.writer import write_table

TITLE = (
    "The papers' claims. A difference is the first method's score minus the second's, with its "
    "paired 95% interval; the quoted one is the paper's. The verdict is on the paper's scoring "
    "path, and is decided only if that interval and a t interval over the seeds both exclude 0. "
    "A claim marked as ours is on the open data; neither paper makes it, so it quotes no figure. "
    "Nothing is corrected for the number of claims. {tally}."
)
SIGNS = {"higher": 1, "lower": -1}
OURS = "ours"
"""The section of a claim that neither paper makes."""
PATHS = ("native", "parser")
ONLY_IN_CSV = ["section", "dataset", "metric", "method", "against", "parser_why"]
COLUMNS = [
    *("section", "claim", "where", "dataset", "metric", "method", "against", "quoted_difference"),
    *(f"{path}{end}" for path in PATHS for end in ("", "_low", "_high")),
    *("verdict", "why", "parser_verdict", "parser_why", "seeds", "studies"),
    *("data", "models", "labelers"),
]


@dataclass(frozen=True)
class Claim:
    section: str
    analysis: str
    where: str
    metric: str
    direction: str
    method: str
    against: str | None
    """It is None for a score that is itself a difference."""

    def __str__(self) -> str:
        mark = " (ours, not the paper's)" if self.section == OURS else ""
        if self.against is None:
            sign = ">" if self.direction == "higher" else "<"
            return f"{self.method}: {self.metric} {sign} 0{mark}"
        return f"{self.method}: {self.direction} {self.metric} than {self.against}{mark}"

    @property
    def names(self) -> list[str]:
        return [self.method, *([self.against] if self.against else [])]


def load_claims(methods: Collection[str] | None = None) -> Iterator[Claim]:
    """Yield every claim. Given the `methods` that the config defines, it refuses any other."""
    for entry in list(claim_entries(methods)):
        metrics = [
            (metric, direction) for direction in SIGNS for metric in getattr(entry, direction)
        ]
        combinations = product(entry.methods, entry.against or (None,), metrics, entry.where)
        for method, against, (metric, direction), where in combinations:
            yield Claim(entry.section, entry.analysis, where, metric, direction, method, against)


def claims(
    results: Results, shrinkage: float, methods: Collection[str] | None = None
) -> pd.DataFrame:
    scores = ScoreLookup(results, shrinkage)
    rows = [_claim_cells(claim) | _verdict_cells(claim, scores) for claim in load_claims(methods)]
    table = pd.DataFrame(rows, columns=[*COLUMNS, "caveat"] if results.caveat else COLUMNS)
    return table.astype({"seeds": "Int64", "studies": "Int64"})


def write(
    results: Results, path: Path, shrinkage: float, methods: Collection[str] | None = None
) -> None:
    table = claims(results, shrinkage, methods)
    counts = (
        f"{kind} {(table['verdict'] == kind).sum()}" for kind in ("holds", "reversed", UNDECIDED)
    )
    write_table(table, path, TITLE.format(tally=f"In all: {', '.join(counts)}"), ONLY_IN_CSV)


def quoted_difference(claim: Claim) -> float | None:
    quoted_scores = quoted(claim.analysis).get(claim.where, {})
    first, *second = (quoted_scores.get(name, {}).get(claim.metric) for name in claim.names)
    return None if first is None else round(first - sum(second), 3)


def _claim_cells(claim: Claim) -> dict[str, object]:
    fields = {name: getattr(claim, name) for name in ("section", "where", "metric", "method")}
    return fields | {
        "claim": str(claim),
        "dataset": claim.where.split()[-1],
        "against": claim.against,
        "quoted_difference": quoted_difference(claim),
    }


def _verdict_cells(claim: Claim, scores: ScoreLookup) -> dict[str, object]:
    operands = [scores.find(claim.analysis, claim.where, name) for name in claim.names]
    present = [operand for operand in operands if operand]
    differences = _differences(claim.metric, present) if len(present) == len(operands) else {}
    if not differences:
        return {"verdict": UNDECIDED, "why": "not run with this config"}
    verdicts = {
        path: verdict(difference, SIGNS[claim.direction])
        for path, difference in differences.items()
    }
    # As in the paper, the native path decides wherever there is one.
    primary_path = next(iter(differences))
    row: dict[str, object] = dict(zip(("verdict", "why"), verdicts[primary_path], strict=True))
    if "parser" in verdicts:
        row |= dict(zip(("parser_verdict", "parser_why"), verdicts["parser"], strict=True))
    runs = [run for operand in present for run in operand.runs]
    return {
        **row,
        **columns(differences),
        "seeds": len(differences[primary_path].by_seed),
        "studies": differences[primary_path].studies,
        **scores.results.provenance(claim.where.split()[-1], runs, parsed="parser" in verdicts),
    }


def _differences(metric: str, scores: list[MethodScores]) -> dict[str, Estimate]:
    differences = {}
    for path in PATHS:
        if all(metric in operand.paths.get(path, {}) for operand in scores):
            first, *second = (operand.paths[path][metric] for operand in scores)
            differences[path] = first - second[0] if second else first
    return differences
