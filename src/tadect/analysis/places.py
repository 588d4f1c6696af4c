"""The regions in which a report puts each finding."""

from itertools import product

import numpy as np
import pandas as pd

from tadect.analysis.answers import Reference
from tadect.analysis.results import Results
from tadect.schema.regions import GLOBAL, REGIONS, SIDES, ZONES, region_named
from tadect.schema.stored_run import StoredRun

LOCAL = tuple(region for region in REGIONS if region != GLOBAL)


def named_regions(reference: Reference, reports: StoredRun) -> np.ndarray:
    """[study, concept, region of LOCAL]. A side alone names its three regions, as does a zone.

    On CT only sides count: a report's zones run from head to foot, and the grid's rows do not.
    """
    tuples, studies = reports.report_tuples(reference.study_ids), reference.studies
    said = tuples[(tuples["anatomy_region_id"] == GLOBAL) & (tuples["polarity"] == "pos")]
    rows = pd.Index(studies["study_id"]).get_indexer(said["study_id"])
    columns = pd.Index(reference.concepts).get_indexer(said["concept"])
    axial = (studies["view"] == "axial").to_numpy()
    named = np.zeros((*reference.states.shape, len(LOCAL)), bool)
    places = said[["side", "zone"]].fillna("").to_numpy()
    for row, column, (sides, zones) in zip(rows, columns, places, strict=True):
        zones = "" if axial[row] else zones
        if row >= 0 and column >= 0 and (sides or zones):
            for place in product(_or_all(sides, SIDES), _or_all(zones, ZONES)):
                named[row, column, LOCAL.index(region_named(*place))] = True
    return named


def reference_regions(results: Results, reference: Reference) -> np.ndarray:
    return named_regions(reference, results.references(reference.dataset))


def regional_probabilities(reference: Reference, run: StoredRun) -> np.ndarray:
    """[study, concept, region of LOCAL]"""
    slots = [run.probabilities(reference.study_ids, reference.concepts, r) for r in LOCAL]
    return np.stack(slots, axis=-1)


def _or_all(listed: str, every: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(listed.split(",")) if listed else every
