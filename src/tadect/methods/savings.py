"""The fast path's savings that `tadect plan --savings` counts one by one."""

from typing import NamedTuple


class Savings(NamedTuple):
    occludes_once: bool = True
    keeps_what_fits: bool = True
    drafts: bool = True


CUMULATIVE = {
    "none: every image is recomputed, and a pass adds one token": Savings(False, False, False),
    "occluded images are never recomputed": Savings(True, False, False),
    "nor are the clean ones that fit in memory": Savings(True, True, False),
    "speculative decoding": Savings(),
}
