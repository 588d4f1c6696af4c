"""The papers' claims, as `claims.yaml` states them, and the table of verdicts."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from importlib.resources import files
from itertools import product
from pathlib import Path
from typing import Annotated, Self

import pandas as pd
import yaml
from pydantic import Field, ValidationError, model_validator

from tadect.config.entries import CONSTANT
from tadect.config.section import Section, explain, unknown
from tadect.datasets.catalog import describe
from tadect.evaluation.claims import (
    ALPHA,
    BETWEEN_DATASETS,
    METRICS,
    POLICIES,
    UNDECIDED,
    UNTESTABLE,
    MethodScores,
    ScoreLookup,
    Verdict,
    p_value,
    verdict,
)
from tadect.evaluation.measures import MIN_DISAGREEING_CELLS
from tadect.evaluation.results import Results
from tadect.metrics.bootstrap import Estimate, columns
from tadect.metrics.significance import holm
from tadect.paper.quoted import comparable, quoted
from tadect.paper.tables import write_table
from tadect.schema.errors import InputError

# Loads and validates `claims.yaml`, so that a typo does not pass for a claim that was not run.

FILE = files(__package__) / "claims.yaml"
UNQUOTED_METHODS = ("nadm_memory1", "nadm_memory5", "blank_negative", "no_dual_blank_negative")
"""The methods that no quoted table names: those of a paper's figure, and our controls."""
Names = Annotated[tuple[str, ...], Field(min_length=1)]


class ClaimEntry(Section):
    section: str
    analysis: str
    methods: Names
    against: Names | None = None
    where: Names
    higher: tuple[str, ...] = ()
    lower: tuple[str, ...] = ()
    needs_disagreement: bool = False
    """Whether the claim says nothing unless the labelers often differ."""
    note: str | None = None
    """How to read the verdict, if it can mislead."""

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        _require_known("analysis", self.analysis, METRICS)
        if not self.higher + self.lower:
            raise ValueError("it names no metric. List some under `higher` or `lower`.")
        for metric in self.higher + self.lower:
            _require_known("metric", metric, METRICS[self.analysis])
        is_transfer = self.analysis in BETWEEN_DATASETS
        for where in self.where:
            if len(datasets := where.split(" to ")) != (2 if is_transfer else 1):
                form = "mimic to vindr" if is_transfer else "mimic"
                raise ValueError(
                    f"where: '{where}' does not fit the analysis. Write it as '{form}'."
                )
            for dataset in datasets:
                describe(dataset)
        return self

    def check_methods(self, known: Collection[str] | None) -> None:
        """Refuse a name that the analysis can't look up. None lets any method's name pass."""
        for name in (*self.methods, *(self.against or ())):
            if self.analysis == "gaming":
                _require_known("policy", name, POLICIES)
            elif self.analysis == "thresholds":
                if not re.fullmatch(r"threshold (0?\.\d+|[01](\.0*)?)", name):
                    raise ValueError(f"'{name}' is no threshold. Write it as 'threshold 0.7'.")
            elif known is not None and not name.startswith(CONSTANT):
                _require_known("method", name, known)


def claim_entries(methods: Collection[str] | None = None) -> Iterator[ClaimEntry]:
    """Yield the file's entries. `methods` are those that the config defines, whether run or not."""
    try:
        raw_entries = yaml.safe_load(FILE.read_text("utf-8"))
    except yaml.YAMLError as error:
        raise InputError(f"{FILE} is not YAML: {' '.join(str(error).split())}") from error
    if not isinstance(raw_entries, list):
        raise InputError(f"{FILE} holds no list of claims. Start each entry with `- section:`.")
    known = None if methods is None else sorted({*methods, *_papers_methods()})
    for number, raw in enumerate(raw_entries, start=1):
        try:
            if isinstance(raw, dict) and isinstance(raw.get("section"), int | float):
                raw["section"] = str(raw["section"])
            entry = ClaimEntry.model_validate(raw)
            entry.check_methods(known)
        except ValueError as error:
            raise InputError(f"{FILE}, entry {number}: {_error_message(error)}") from None
        yield entry


def _papers_methods() -> set[str]:
    """Return the papers' own methods, which a config may leave out without editing the claims."""
    tables = (methods for analysis in METRICS for methods in quoted(analysis).values())
    return {*UNQUOTED_METHODS, *(method for methods in tables for method in methods)}


def _require_known(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise ValueError(unknown(what, name, known))


def _error_message(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    return "; ".join(
        ": ".join([*map(str, detail["loc"]), explain(detail)]) for detail in error.errors()
    )


# A verdict on each directional claim of the two papers, and on our own.

TITLE = (
    "The papers' claims. A difference is the first method's score minus the second's, with its "
    "paired 95% interval; the quoted one is the paper's. The verdict is on the paper's scoring "
    "path, and is decided only if that interval excludes 0 and there are two seeds or "
    "more. corrected_verdict also allows for the number of claims, by "
    "Holm's method. A claim that rests on the labelers' disagreement is untestable if they differ "
    f"on under {MIN_DISAGREEING_CELLS} cells of a run. Claims marked as ours or as a control are "
    "not the papers', quote no figure, and are corrected and counted apart. {tally}"
)
NOT_RUN = "not run with this config"
SIGNS = {"higher": 1, "lower": -1}
OUR_SECTIONS = {"ours": " (ours, not the paper's)", "control": " (our control)"}
"""The sections of the claims that neither paper makes, each with its mark."""
VERDICTS = ("holds", "reversed", UNDECIDED, UNTESTABLE)
PATHS = ("native", "parser")
ONLY_IN_CSV = [
    *("section", "dataset", "metric", "method", "against", "parser_why"),
    *("p_value", "corrected_p_value", "disagreeing_cells"),
]
COLUMNS = [
    *("section", "claim", "where", "dataset", "metric", "method", "against", "blanks"),
    "quoted_difference",
    *(f"{path}{end}" for path in PATHS for end in ("", "_low", "_high")),
    *("verdict", "corrected_verdict", "why", "note", "parser_verdict", "parser_why"),
    *("p_value", "corrected_p_value", "disagreeing_cells", "seeds", "studies"),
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
    needs_disagreement: bool = False
    note: str | None = None

    def __str__(self) -> str:
        mark = OUR_SECTIONS.get(self.section, "")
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
            compared = where, metric, direction, method, against
            yield Claim(
                entry.section, entry.analysis, *compared, entry.needs_disagreement, entry.note
            )


def claims(
    results: Results, shrinkage: float, methods: Collection[str] | None = None
) -> pd.DataFrame:
    scores = ScoreLookup(results, shrinkage)
    rows = [_claim_cells(claim) | _verdict_cells(claim, scores) for claim in load_claims(methods)]
    table = pd.DataFrame(rows, columns=[*COLUMNS, "caveat"] if results.caveat else COLUMNS)
    families = table["p_value"].astype(float).groupby(table["section"].isin(OUR_SECTIONS))
    table["corrected_p_value"] = families.transform(holm)
    table["corrected_verdict"] = table["verdict"].mask(
        table["corrected_p_value"] >= ALPHA, UNDECIDED
    )
    return table.astype(dict.fromkeys(("disagreeing_cells", "seeds", "studies"), "Int64"))


def write(
    results: Results, path: Path, shrinkage: float, methods: Collection[str] | None = None
) -> None:
    table = claims(results, shrinkage, methods)
    papers = table[~table["section"].isin(OUR_SECTIONS)]
    plain, corrected = (
        ", ".join(f"{kind} {(papers[column] == kind).sum()}" for kind in VERDICTS)
        for column in ("verdict", "corrected_verdict")
    )
    tally = f"Of the papers' {len(papers)}: {plain}. Corrected: {corrected}."
    write_table(table, path, TITLE.format(tally=tally), ONLY_IN_CSV)


def quoted_difference(claim: Claim) -> float | None:
    if claim.section in OUR_SECTIONS or not comparable(claim.analysis, claim.names):
        return None
    quoted_scores = quoted(claim.analysis).get(claim.where, {})
    first, *second = (quoted_scores.get(name, {}).get(claim.metric) for name in claim.names)
    return None if first is None else round(first - sum(second), 3)


def _claim_cells(claim: Claim) -> dict[str, object]:
    names = "section", "where", "metric", "method", "against", "note"
    return {name: getattr(claim, name) for name in names} | {
        "claim": str(claim),
        "dataset": claim.where.split()[-1],
        "quoted_difference": quoted_difference(claim),
    }


def _verdict_cells(claim: Claim, scores: ScoreLookup) -> dict[str, object]:
    operands = [scores.find(claim.analysis, claim.where, name) for name in claim.names]
    present = [operand for operand in operands if operand]
    differences = _differences(claim.metric, present) if len(present) == len(operands) else {}
    if not differences:
        return {"verdict": UNDECIDED, "why": NOT_RUN}
    cells = _disagreeing_cells(claim, present)
    too_few = cells is not None and cells < MIN_DISAGREEING_CELLS
    untestable = Verdict(UNTESTABLE, f"the labelers differ on {cells} cells")
    verdicts = {
        path: untestable if too_few else verdict(difference, SIGNS[claim.direction])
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
        "blanks": present[0].blanks,
        "p_value": None if too_few else p_value(differences[primary_path]),
        "disagreeing_cells": cells,
        "seeds": len(differences[primary_path].by_seed),
        "studies": differences[primary_path].studies,
        **scores.results.provenance(claim.where.split()[-1], runs, parsed="parser" in verdicts),
    }


def _disagreeing_cells(claim: Claim, scores: list[MethodScores]) -> int | None:
    """Return the larger count, since a method may well remove the other's disagreement."""
    counts = [s.disagreeing_cells for s in scores if s.disagreeing_cells is not None]
    return max(counts) if counts and claim.needs_disagreement else None


def _differences(metric: str, scores: list[MethodScores]) -> dict[str, Estimate]:
    differences = {}
    for path in PATHS:
        if all(metric in operand.paths.get(path, {}) for operand in scores):
            first, *second = (operand.paths[path][metric] for operand in scores)
            differences[path] = first - second[0] if second else first
    return differences
