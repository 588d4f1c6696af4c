"""Labels that the built-in labelers read from a dataset's reports, where it has none."""

import logging
from pathlib import Path

import pandas as pd

from tadect.labelers import BUILT_IN
from tadect.labelers.statements import reads_as_report
from tadect.schema.concepts import ConceptSet, released_names
from tadect.schema.errors import InputError
from tadect.schema.mapping import resolve
from tadect.schema.tuples import State

log = logging.getLogger(__name__)

MAX_UNREADABLE_SHARE = 0.5


def machine_labels(reports: pd.Series, concept_set: ConceptSet, path: Path) -> pd.DataFrame:
    """Return [row, concept] states, in which a finding that a report leaves out is negative.

    The labelers are merged as on the parser path. An empty or unreadable report gets no row, since
    its silence says nothing of the image.
    """
    written = reports[reports != ""]
    if written.empty:
        raise InputError(
            f"{path} has neither reports nor labels. Add a column `report`, or one for each "
            "label, such as `cardiomegaly`."
        )
    is_readable = written.map({text: reads_as_report(text) for text in written.unique()})
    if not is_readable.all():
        problem = (
            f"{path}: {(~is_readable).sum()} of {len(written)} reports don't read as English "
            f"chest reports, such as that of row {is_readable.idxmin()}."
        )
        if 1 - is_readable.mean() > MAX_UNREADABLE_SHARE:
            raise InputError(
                f"{problem} The labelers can't label them, so add a column for each label, such "
                "as `cardiomegaly`."
            )
        log.warning("%s They get no labels, and no finding is scored on them.", problem)
    codes, texts = pd.factorize(written[is_readable])
    concepts = list(released_names(concept_set).values())
    by_labeler = (labeler.states(list(texts)) for labeler in BUILT_IN[concept_set].values())
    merged = [
        [resolve([State.NEGATIVE, *(s[c] for s in states if c in s)]) for c in concepts]
        for states in zip(*by_labeler, strict=True)
    ]
    return pd.DataFrame(merged, columns=concepts).iloc[codes].set_axis(written.index[is_readable])
