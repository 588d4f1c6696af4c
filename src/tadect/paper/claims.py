"""For each directional claim of the two papers, and ours on the open data: does it hold?"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pandas as pd

from tadect.analysis.claim_scores import Side, Sides
from tadect.analysis.results import Results
from tadect.analysis.verdicts import UNDECIDED, verdict
from tadect.metrics.bootstrap import Estimate, columns
from tadect.paper.claims_file import claim_entries
from tadect.paper.quoted import quoted
from tadect.paper.render.writer import write_table

TITLE = (
    "The papers' claims. A difference is the first method's score less the second's, with its "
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
    """None for a score that is itself a difference."""

    def __str__(self) -> str:
        mark = " (ours, not the paper's)" if self.section == OURS else ""
        if self.against is None:
            sign = ">" if self.direction == "higher" else "<"
            return f"{self.method}: {self.metric} {sign} 0{mark}"
        return f"{self.method}: {self.direction} {self.metric} than {self.against}{mark}"

    @property
    def names(self) -> list[str]:
        return [self.method, *([self.against] if self.against else [])]


def listed_claims(methods: Collection[str] | None = None) -> Iterator[Claim]:
    """Yield every claim. Given the `methods` that the config defines, it refuses any other."""
    for entry in list(claim_entries(methods)):
        metrics = [(metric, way) for way in SIGNS for metric in getattr(entry, way)]
        lists = product(entry.methods, entry.against or (None,), metrics, entry.where)
        for method, against, (metric, way), where in lists:
            yield Claim(entry.section, entry.analysis, where, metric, way, method, against)


def claims(
    results: Results, shrinkage: float, methods: Collection[str] | None = None
) -> pd.DataFrame:
    sides = Sides(results, shrinkage)
    rows = [_described(claim) | _judged(claim, sides) for claim in listed_claims(methods)]
    table = pd.DataFrame(rows, columns=COLUMNS + ["caveat"] * bool(results.caveat))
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
    figures = quoted(claim.analysis).get(claim.where, {})
    first, *second = (figures.get(name, {}).get(claim.metric) for name in claim.names)
    return None if first is None else round(first - sum(second), 3)


def _described(claim: Claim) -> dict[str, object]:
    named = {name: getattr(claim, name) for name in ("section", "where", "metric", "method")}
    return named | {
        "claim": str(claim),
        "dataset": claim.where.split()[-1],
        "against": claim.against,
        "quoted_difference": quoted_difference(claim),
    }


def _judged(claim: Claim, sides: Sides) -> dict[str, object]:
    found = [sides.find(claim.analysis, claim.where, name) for name in claim.names]
    present = [side for side in found if side]
    differences = _differences(claim.metric, present) if len(present) == len(found) else {}
    if not differences:
        return {"verdict": UNDECIDED, "why": "not run with this config"}
    verdicts = {path: verdict(gap, SIGNS[claim.direction]) for path, gap in differences.items()}
    # Native where there is one, as in the paper.
    leading = next(iter(differences))
    row: dict[str, object] = dict(zip(("verdict", "why"), verdicts[leading], strict=True))
    if "parser" in verdicts:
        row |= dict(zip(("parser_verdict", "parser_why"), verdicts["parser"], strict=True))
    runs = [run for side in present for run in side.runs]
    return {
        **row,
        **columns(differences),
        "seeds": len(differences[leading].by_seed),
        "studies": differences[leading].studies,
        **sides.results.provenance(claim.where.split()[-1], runs, parsed="parser" in verdicts),
    }


def _differences(metric: str, sides: list[Side]) -> dict[str, Estimate]:
    differences = {}
    for path in PATHS:
        if all(metric in side.paths.get(path, {}) for side in sides):
            first, *second = (side.paths[path][metric] for side in sides)
            differences[path] = first - second[0] if second else first
    return differences
