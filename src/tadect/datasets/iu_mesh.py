"""Open-i's MeSH codes (`Heading/qualifier/...`) as tuples, by the table in `iu_mesh.csv`."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from itertools import product

import pandas as pd

from tadect.schema.concepts import in_inventory_order
from tadect.schema.regions import GLOBAL, listed, region_named
from tadect.schema.tables import tuple_frame
from tadect.schema.tuples import STATE_FIELDS, AtomicTuple, State

SOURCE = "mesh"
RULES = list(csv.DictReader((files(__package__) / "iu_mesh.csv").read_text("utf-8").splitlines()))
CONCEPTS = in_inventory_order(rule["concept"] for rule in RULES)
SIDES_OF = {
    "right": {"right"},
    "left": {"left"},
    "bilateral": {"right", "left"},
    "lingula": {"left"},
}
ZONE_OF = {
    "apex": "upper",
    "upper lobe": "upper",
    "middle lobe": "middle",
    "lingula": "middle",
    "hilum": "middle",
    "lower lobe": "lower",
    "base": "lower",
    "costophrenic angle": "lower",
    "retrocardiac": "lower",
}

Place = tuple[str | None, str | None]


def _terms(code: str) -> list[str]:
    return [" ".join(term.lower().split()) for term in code.split("/")]


def is_indexed(codes: Iterable[str]) -> bool:
    """`No Indexing` means that nobody coded the study, not that it is normal."""
    return any(_terms(code)[0] not in ("", "no indexing") for code in codes)


def _places(codes: Iterable[str]) -> dict[str, set[Place]]:
    """The (side, zone) pairs of each coded concept; either may be None."""
    places: dict[str, set[Place]] = defaultdict(set)
    for heading, *qualifiers in map(_terms, codes):
        sides = {side for term in qualifiers for side in SIDES_OF.get(term, ())}
        zones = {ZONE_OF[term] for term in qualifiers if term in ZONE_OF}
        for rule in RULES:
            needed = rule["with_any_of"]
            qualified = not needed or set(needed.split("|")) & set(qualifiers)
            if rule["heading"].lower() == heading and qualified:
                places[rule["concept"]] |= set(product(sides or [None], zones or [None]))
    return places


def mesh_tuples(codes_by_study: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """A global row for each concept, naming every coded side and zone, and one for each region."""
    rows, sides, zones = [], [], []
    for study, codes in codes_by_study.items():
        coded = _places(codes)
        for concept in CONCEPTS if is_indexed(codes) else ():
            places = coded.get(concept, set())
            fields = STATE_FIELDS[State.POSITIVE if places else State.NEGATIVE]
            by_region = {region_named(*place): {place} for place in places} | {GLOBAL: places}
            for region, named in by_region.items():
                rows.append((study, SOURCE, AtomicTuple(concept, region, *fields)))
                side, zone = listed(named)
                sides.append(side)
                zones.append(zone)
    return tuple_frame(rows).assign(side=sides, zone=zones)
