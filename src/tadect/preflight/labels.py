"""Checks that a user's labels can be trained on and scored against."""

import logging

from tadect.datasets.cohort import Cohort
from tadect.datasets.label_balance import never_negative, never_positive, one_sided_message
from tadect.schema.errors import InputError
from tadect.schema.mapping import PAPER_PRECEDENCE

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
            f"If a blank means absent, set `datasets.{dataset}.blanks: negative`. Otherwise enter "
            "0 where a finding is absent, or remove its column."
        )
        raise InputError("\n".join([*problems, cure]))
    origin = "that the labelers read from the reports" if cohort.is_machine_labelled else "as given"
    return f"{len(concepts)} labels {origin}"
