"""Counterfactual selectivity (Eqs. 12 and 13), and the control box of the box contrast."""

import numpy as np

from tadect.schema.regions import Box

TRAINING_GRID = 3


def grid_components(clean: np.ndarray, occluded: np.ndarray, targeted: np.ndarray) -> np.ndarray:
    """Return the [B, concept, 2] targeted drop and untargeted change, from [B, concept, region].

    A grid cell targets one slot of every concept, so the mean over concepts is Eqs. 12 and 13.
    """
    drop = clean - occluded
    targeted_drop = (drop.clip(min=0) * targeted).sum(axis=-1) / targeted.sum(axis=-1)
    untargeted_change = (np.abs(drop) * ~targeted).sum(axis=-1) / (~targeted).sum(axis=-1)
    return np.stack([targeted_drop, untargeted_change], axis=-1)


def roi_components(clean: np.ndarray, occluded: np.ndarray, targeted: np.ndarray) -> np.ndarray:
    """Return the [B, 2] components for a box, which targets one slot and no other."""
    flat = (slots.reshape(len(slots), -1) for slots in (clean, occluded, targeted))
    return grid_components(*flat)


def control_box(box: Box, avoid: list[Box], rng: np.random.Generator) -> Box:
    """Return a random box of the same size that overlaps `avoid` as little as possible."""
    size = np.array(box[2:]) - box[:2]
    corners = rng.uniform(0, 1 - size, (64, 2))
    others = np.array(avoid)[:, None]
    overlap = np.minimum(corners + size, others[..., 2:]) - np.maximum(corners, others[..., :2])
    x, y = corners[overlap.clip(min=0).prod(axis=-1).sum(axis=0).argmin()]
    return x, y, x + size[0], y + size[1]
