"""NADM's four classes of a report's words (its section 3.6)."""

from enum import IntEnum


class WordClass(IntEnum):
    """The classes, in the order of the paper's four loss weights."""

    ABNORMAL_CONCEPT = 0
    ABNORMAL_SENTENCE = 1
    NORMAL_CONCEPT = 2
    NORMAL_SENTENCE = 3
