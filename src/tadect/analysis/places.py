"""The anatomical regions in which a report locates each finding."""

from itertools import product

import numpy as np
import pandas as pd

from tadect.analysis.answers import Reference
from tadect.analysis.results import Results
from tadect.schema.regions import GLOBAL, REGIONS, SIDES, ZONES, region_named
from tadect.schema.stored_run import StoredRun

LOCAL_REGIONS = tuple(region for region in REGIONS if region != GLOBAL)


def named_regions(reference: Reference, reports: StoredRun) -> np.ndarray:
    """Return a [study, concept, local region] mask. A side or a zone alone names three regions.

    On CT only sides count: a report's zones run from head to foot, and the grid's rows do not.
    """
    tuples, studies = reports.report_tuples(reference.study_ids), reference.studies
    positives = tuples[(tuples["anatomy_region_id"] == GLOBAL) & (tuples["polarity"] == "pos")]
    rows = pd.Index(studies["study_id"]).get_indexer(positives["study_id"])
    columns = pd.Index(reference.concepts).get_indexer(positives["concept"])
    axial = (studies["view"] == "axial").to_numpy()
    mask = np.zeros((*reference.states.shape, len(LOCAL_REGIONS)), bool)
    places = positives[["side", "zone"]].fillna("").to_numpy()
    for row, column, (sides, zones) in zip(rows, columns, places, strict=True):
        zones = "" if axial[row] else zones
        if row >= 0 and column >= 0 and (sides or zones):
            for place in product(_split_or_all(sides, SIDES), _split_or_all(zones, ZONES)):
                mask[row, column, LOCAL_REGIONS.index(region_named(*place))] = True
    return mask


def reference_regions(results: Results, reference: Reference) -> np.ndarray:
    return named_regions(reference, results.references(reference.dataset))


def regional_probabilities(reference: Reference, run: StoredRun) -> np.ndarray:
    """Return the head's probabilities as [study, concept, local region]."""
    slots = [run.probabilities(reference.study_ids, reference.concepts, r) for r in LOCAL_REGIONS]
    return np.stack(slots, axis=-1)


def _split_or_all(joined: str, default: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(joined.split(",")) if joined else default
