"""What a reader should know before trusting a system's scores."""

import logging
from collections.abc import Iterator
from math import isnan

from tadect.comparison.systems import Comparison
from tadect.config.entries import CONSTANT
from tadect.labelers.statements import mostly_unreadable

log = logging.getLogger(__name__)

MIN_DISTINCT_SHARE = 0.05
MAX_COMMONEST_SHARE = 0.8


def log_cautions(comparison: Comparison) -> None:
    for caution in cautions(comparison):
        log.warning("Warning: %s", caution)


def cautions(comparison: Comparison) -> Iterator[str]:
    references, named = comparison.pairs.references, len(comparison.pairs.systems) > 1
    total = len(references)
    if count := comparison.systems[CONSTANT].rules["unreadable_references"]:
        yield f"{count} of the {total} references don't read as English chest reports. " + (
            "So there are no clinical scores."
            if mostly_unreadable(references)
            else "The clinical scores leave out any that are not in English."
        )
    for name, system in comparison.systems.items():
        if name == CONSTANT:
            continue
        outputs = f"the {total} outputs" + f" of {name}" * named
        sides = zip(system.reports, references, strict=True)
        if (count := sum(ours.split() == theirs.split() for ours, theirs in sides)) > total / 2:
            yield f"{count} of {outputs} equal their references. Check the columns."
        if count := system.rules["unreadable_reports"]:
            yield f"{count} of {outputs} don't read as English chest reports."
        yield from _not_better_than_constant(comparison, name)
        commonest = round(system.rules["commonest_share"] * total)
        if commonest > max(MAX_COMMONEST_SHARE * total, 1) or (
            system.rules["distinct_share"] < MIN_DISTINCT_SHARE
        ):
            distinct = round(system.rules["distinct_share"] * total)
            yield (
                f"{name} writes nearly the same for everyone: {distinct} of its {total} reports "
                f"are distinct, and the commonest is written {commonest} times."
            )


def _not_better_than_constant(comparison: Comparison, name: str) -> Iterator[str]:
    gap = comparison.difference(name, CONSTANT, "findings_f1")
    low, high = gap.interval
    if not isnan(gap.point) and not low > 0:
        yield (
            f"{name} does not beat the constant report, which never sees the image, on findings: "
            f"the difference in findings F1 is {gap.point:z.3f} [{low:z.3f}, {high:z.3f}]."
        )
