"""The atomic tuple (Eq. 2) and the state that it encodes."""

from dataclasses import dataclass
from enum import IntEnum

from tadect.schema.concepts import CONCEPT_IDS
from tadect.schema.regions import REGIONS


class State(IntEnum):
    """A label's value for a slot. Label arrays hold these integers."""

    BLANK = -2
    UNCERTAIN = -1
    NEGATIVE = 0
    POSITIVE = 1


STATE_FIELDS = {
    State.POSITIVE: ("pos", "certain"),
    State.NEGATIVE: ("neg", "certain"),
    State.UNCERTAIN: ("pos", "uncertain"),
}
"""Each state's polarity and uncertainty (Table 1, row 1). A blank has no tuple."""


@dataclass(frozen=True, order=True)
class AtomicTuple:
    """A finding's concept, region, polarity and uncertainty, all validated (section 3.2)."""

    concept: str
    region: str
    polarity: str
    uncertainty: str

    def __post_init__(self) -> None:
        for value, inventory in (
            (self.concept, CONCEPT_IDS),
            (self.region, REGIONS),
            (self.polarity, ("pos", "neg")),
            (self.uncertainty, ("certain", "uncertain")),
        ):
            if value not in inventory:
                raise ValueError(f"{value!r} is not one of: {', '.join(inventory)}")

    @property
    def state(self) -> State:
        if self.uncertainty == "uncertain":
            return State.UNCERTAIN
        return State.POSITIVE if self.polarity == "pos" else State.NEGATIVE
