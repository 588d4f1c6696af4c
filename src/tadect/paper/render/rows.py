"""The cells that every row of runs has: what it is of, how much it rests on, and what made it."""

from collections.abc import Mapping

from tadect.analysis.answers import Scored
from tadect.analysis.results import Results


def scored_row(
    results: Results, scored: Scored, cells: Mapping[str, object], parsed: bool = False
) -> dict[str, object]:
    """`parsed` says that some cell reads the reports, even though the path is native."""
    reference, runs = scored.reference, scored.runs
    return {
        "dataset": reference.dataset,
        "method": scored.method,
        **({"origin": origin} if (origin := results.origin(scored.method)) else {}),
        **cells,
        "seeds": len(runs) or None,
        "studies": len(reference.studies),
        "concepts": len(reference.concepts),
        **results.provenance(reference.dataset, runs, parsed or scored.path == "parser"),
    }


def bounds(*names: str) -> list[str]:
    """The columns of these intervals, to leave them out of the printed table."""
    return [f"{name}_{end}" for name in names for end in ("low", "high")]


def with_bounds(*names: str) -> list[str]:
    return [*names, *bounds(*names)]
