"""Decisions: for each concept, whether it is asserted, and on which sides and in which zones.

They are boolean arrays of [..., concept, field], made from a report or from the head's output.
"""

from tadect.schema.regions import ZONES

LATERAL_SIDES = ("right", "left")
FIELDS = ("asserted", "uncertain", *LATERAL_SIDES, *ZONES)
ASSERTED, UNCERTAIN = 0, 1
SIDE_FIELDS, ZONE_FIELDS = slice(2, 4), slice(4, 7)
