"""The findings that are planted in a phantom, and their locations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tadect.schema.regions import Box

PREVALENCE = 0.18
CENTRE_OF_SIDE = {"right": 0.24, "center": 0.52, "left": 0.76}
CENTRE_OF_ZONE = {"upper": 0.25, "middle": 0.5, "lower": 0.73}
EITHER_SIDE = ("right", "left")

# The sides and zones that a concept can take, and its half width and half height.
SHAPES: dict[str, tuple[tuple[str, ...], tuple[str, ...], tuple[float, float]]] = {
    "cardiomegaly": (("center",), ("middle",), (0.2, 0.15)),
    "pleural_effusion": (EITHER_SIDE, ("lower",), (0.15, 0.1)),
    "pneumothorax": (EITHER_SIDE, ("upper",), (0.11, 0.09)),
    "consolidation": (EITHER_SIDE, ("upper", "middle"), (0.09, 0.08)),
    "atelectasis": (EITHER_SIDE, ("middle", "lower"), (0.11, 0.02)),
    "lung_lesion": (EITHER_SIDE, ("upper", "middle"), (0.035, 0.035)),
    "lung_nodule": (EITHER_SIDE, ("upper", "middle"), (0.035, 0.035)),
}


@dataclass(frozen=True)
class Planted:
    concept: str
    side: str
    zone: str
    box: Box


def plantable_concepts(labels: Mapping[str, str]) -> list[str]:
    return [concept for concept in SHAPES if concept in labels.values()]


def place(concept: str, side: str, zone: str, rng: np.random.Generator) -> Planted:
    x, y = np.array([CENTRE_OF_SIDE[side], CENTRE_OF_ZONE[zone]]) + rng.uniform(-0.02, 0.02, 2)
    half_width, half_height = np.array(SHAPES[concept][2]) * rng.uniform(0.9, 1.1)
    if concept == "cardiomegaly":
        y += 0.1
    box = (x - half_width, y - half_height, x + half_width, y + half_height)
    return Planted(concept, side, zone, box)


def plant(concepts: Sequence[str], rng: np.random.Generator) -> list[Planted]:
    """Draw each concept independently, but never two in one location, where they overlap."""
    planted: list[Planted] = []
    for concept in concepts:
        sides, zones, _ = SHAPES[concept]
        taken = {(finding.side, finding.zone) for finding in planted}
        free = [(side, zone) for side in sides for zone in zones if (side, zone) not in taken]
        if rng.random() < PREVALENCE and free:
            planted.append(place(concept, *free[rng.integers(len(free))], rng))
    return planted
