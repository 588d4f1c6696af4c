"""Open-i's MeSH codes (`Heading/qualifier/...`) as tuples, by the table in `iu_mesh.csv`."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from itertools import product

import pandas as pd

from tadect.schema.concepts import in_inventory_order
from tadect.schema.regions import GLOBAL, join_locations, region_named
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

Location = tuple[str | None, str | None]


def _terms(code: str) -> list[str]:
    return [" ".join(term.lower().split()) for term in code.split("/")]


def is_indexed(codes: Iterable[str]) -> bool:
    """Return whether the study was coded. `No Indexing` does not mean that it is normal."""
    return any(_terms(code)[0] not in ("", "no indexing") for code in codes)


def _locations(codes: Iterable[str]) -> dict[str, set[Location]]:
    """Return the (side, zone) pairs of each coded concept; either may be None."""
    locations: dict[str, set[Location]] = defaultdict(set)
    for heading, *qualifiers in map(_terms, codes):
        sides = {side for term in qualifiers for side in SIDES_OF.get(term, ())}
        zones = {ZONE_OF[term] for term in qualifiers if term in ZONE_OF}
        for rule in RULES:
            needed = rule["with_any_of"]
            qualified = not needed or set(needed.split("|")) & set(qualifiers)
            if rule["heading"].lower() == heading and qualified:
                locations[rule["concept"]] |= set(product(sides or [None], zones or [None]))
    return locations


def mesh_tuples(codes_by_study: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Return each concept's global tuple, with its sides and zones, and its regional tuples."""
    rows, sides, zones = [], [], []
    for study, codes in codes_by_study.items():
        coded = _locations(codes)
        for concept in CONCEPTS if is_indexed(codes) else ():
            locations = coded.get(concept, set())
            fields = STATE_FIELDS[State.POSITIVE if locations else State.NEGATIVE]
            by_region = {region_named(*location): {location} for location in locations} | {
                GLOBAL: locations
            }
            for region, region_locations in by_region.items():
                rows.append((study, SOURCE, AtomicTuple(concept, region, *fields)))
                side, zone = join_locations(region_locations)
                sides.append(side)
                zones.append(zone)
    return tuple_frame(rows).assign(side=sides, zone=zones)
