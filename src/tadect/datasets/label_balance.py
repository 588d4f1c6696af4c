"""Findings whose labels are all on one side, so that their scores mean nothing."""

import logging
from collections.abc import Sequence

import numpy as np

from tadect.datasets.cohort import Cohort
from tadect.schema.errors import InputError
from tadect.schema.mapping import PAPER_PRECEDENCE
from tadect.schema.tuples import State

log = logging.getLogger(__name__)


def check_labels(cohort: Cohort) -> str:
    """Refuse one-sided labels. The released datasets have theirs by the paper's protocol."""
    concepts, problems, dataset = cohort.concepts(), [], cohort.dataset
    for split in ("train", "test"):
        studies = cohort.split(split).drop_duplicates("study_id")
        sources = cohort.training_sources
        states = cohort.states(studies, concepts, sources, "excluded", PAPER_PRECEDENCE)
        if counts := never_negative(states, concepts):
            problems.append(one_sided_message(counts, f"The labels of the {split} split"))
        if unseen := never_positive(states, concepts):
            log.warning("No study of the %s split is positive for %s.", split, ", ".join(unseen))
    if problems:
        cure = (
            "Add studies, or use the column `split` so that each split has some without these."
            if cohort.is_machine_labelled
            else f"If a blank means absent, set `datasets.{dataset}.blanks: negative`. Otherwise "
            "enter 0 where a finding is absent, or remove its column."
        )
        raise InputError("\n".join([*problems, cure]))
    origin = "that the labelers read from the reports" if cohort.is_machine_labelled else "as given"
    return f"{len(concepts)} labels {origin}"


def never_negative(states: np.ndarray, concepts: Sequence[str]) -> dict[str, int]:
    """Return the count of positives for each concept that has some, and has no negative."""
    positives, negatives = ((states == s).sum(axis=0) for s in (State.POSITIVE, State.NEGATIVE))
    counts = zip(concepts, positives, negatives, strict=True)
    return {concept: int(yes) for concept, yes, no in counts if yes and not no}


def never_positive(states: np.ndarray, concepts: Sequence[str]) -> list[str]:
    seen = (states == State.POSITIVE).any(axis=0)
    return [concept for concept, is_seen in zip(concepts, seen, strict=True) if not is_seen]


def one_sided_message(counts: dict[str, int], labels: str) -> str:
    """Describe the result of `never_negative`. `labels` names the labels that were counted."""
    listed = ", ".join(f"{concept} ({count:,})" for concept, count in counts.items())
    return (
        f"{labels} are one-sided. These findings have positives and no negative: {listed}. "
        "Asserting them for everyone gets a precision of 1."
    )
