"""The columns of the parquet tables, and tuples as rows and as arrays."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from tadect.schema.concepts import concept_id
from tadect.schema.mapping import PAPER_PRECEDENCE, STRONGEST_FIRST, Precedence
from tadect.schema.regions import GLOBAL
from tadect.schema.tuples import STATE_FIELDS, AtomicTuple, State

SPLITS = ("train", "validate", "test")


def _typed(dtype: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), dtype)


COLUMNS = {
    "studies": _typed("str", "study_id patient_id split findings impression label_sources"),
    "images": _typed("str", "image_id study_id path view")
    | _typed("Int64", "height width")
    | _typed("float64", "rescale_slope rescale_intercept")
    | _typed("str", "axes fault"),
    "tuples": _typed("str", "study_id source concept concept_id anatomy_region_id")
    | _typed("str", "polarity uncertainty side zone"),
    "boxes": _typed("str", "image_id concept concept_id anatomy_region_id")
    | _typed("float64", "x0 y0 x1 y1")
    | _typed("str", "rater"),
}


def conform(frame: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Return the frame with the table's columns and dtypes, sorted into a canonical order."""
    columns = COLUMNS[kind]
    typed = frame.reindex(columns=list(columns)).astype(columns)
    return typed.sort_values(list(columns), ignore_index=True)


def is_in(ids: pd.Series, others: pd.Series) -> pd.Series:
    """Return `ids.isin(others)`, which in pandas takes seconds on MIMIC's string ids."""
    mask = pd.Index(others, dtype="str").unique().get_indexer(ids) >= 0
    return pd.Series(mask, ids.index)


def tuple_frame(rows: Iterable[tuple[str, str, AtomicTuple]]) -> pd.DataFrame:
    """Return rows of (study id, source, tuple) as a `tuples` table."""
    return pd.DataFrame(
        [
            (study, source, a.concept, concept_id(a.concept), a.region, a.polarity, a.uncertainty)
            for study, source, a in rows
        ],
        columns=list(COLUMNS["tuples"])[:7],
        dtype="str",
    )


def label_tuples(states: pd.DataFrame, study_ids: pd.Series, source: str) -> pd.DataFrame:
    """Return the [row, concept] states of the rows in `study_ids` as global tuples (Table 1)."""
    frames = [tuple_frame([])]
    for concept, column in states.loc[study_ids.index].items():
        for state, (polarity, uncertainty) in STATE_FIELDS.items():
            fields = (source, concept, concept_id(concept), GLOBAL, polarity, uncertainty)
            rows = dict(zip(frames[0].columns, (study_ids[column == state], *fields), strict=True))
            frames.append(pd.DataFrame(rows, dtype="str"))
    return pd.concat(frames, ignore_index=True)


def state_matrix(
    tuples: pd.DataFrame,
    study_ids: Sequence[str],
    concepts: Sequence[str],
    precedence: Precedence = PAPER_PRECEDENCE,
) -> np.ndarray:
    """Return [study, concept] states of the global slots, with sources merged by precedence."""
    studies = pd.Index(study_ids).unique()
    rows = studies.get_indexer(tuples["study_id"])
    columns = pd.Index(concepts).get_indexer(tuples["concept"])
    in_scope = (rows >= 0) & (columns >= 0) & (tuples["anatomy_region_id"] == GLOBAL).to_numpy()
    states = np.full((len(studies), len(concepts)), State.BLANK, dtype=np.int8)
    for state in reversed(STRONGEST_FIRST[precedence]):
        polarity, uncertainty = STATE_FIELDS[state]
        has_state = (tuples["polarity"] == polarity) & (tuples["uncertainty"] == uncertainty)
        chosen = in_scope & has_state.to_numpy()
        states[rows[chosen], columns[chosen]] = state
    return states[studies.get_indexer(study_ids)]
