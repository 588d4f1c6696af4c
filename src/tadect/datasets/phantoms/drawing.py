"""Phantom radiographs and CT volumes, as they are viewed: the patient's right on the left."""

from collections.abc import Sequence

import numpy as np

from tadect.datasets.phantoms.findings import Planted
from tadect.schema.regions import Box

BODY: Box = (0.02, -0.1, 0.98, 1.2)
LUNGS: tuple[Box, ...] = ((0.08, 0.1, 0.44, 0.88), (0.56, 0.1, 0.92, 0.88))
HEART: Box = (0.42, 0.5, 0.64, 0.72)
TISSUE, LUNG = 0.62, 0.28
# Each hospital's gamma and noise, so that a shift between phantom datasets is a real one.
SITE_STYLES = {
    "mimic": (1.0, 0.025),
    "chexpert": (0.8, 0.04),
    "vindr": (1.25, 0.015),
    "iu": (1.1, 0.02),
}
SITE_STYLES |= {"nih": (0.9, 0.03)}
DENSITY = {
    "cardiomegaly": 0.8,
    "pleural_effusion": 0.75,
    "pneumothorax": 0.02,
    "consolidation": 0.58,
    "atelectasis": 0.8,
    "lung_lesion": 0.95,
    "lung_nodule": 0.95,
}


def _chest(findings: Sequence[Planted], shape: tuple[int, int], jitter: np.ndarray) -> np.ndarray:
    y, x = np.meshgrid(*((np.arange(n) + 0.5) / n for n in shape), indexing="ij")
    canvas = np.zeros(shape)

    def paint(box: np.ndarray | Box, density: float) -> None:
        x0, y0, x1, y1 = box
        radius = np.hypot((2 * x - x0 - x1) / (x1 - x0), (2 * y - y0 - y1) / (y1 - y0))
        canvas[:] += ((1 - radius) * 8).clip(0, 1) * (density - canvas)

    paint(BODY + jitter, TISSUE)
    for lung in LUNGS:
        paint(lung + jitter, LUNG)
    paint(HEART + jitter, DENSITY["cardiomegaly"])
    for finding in findings:
        if finding.concept == "pneumothorax":
            # The pleural line, without which it would look like the air outside the body.
            paint(finding.box + np.array([0, 0.035, 0, 0.035]), TISSUE)
        paint(finding.box, DENSITY[finding.concept])
    return canvas


def radiograph(
    findings: Sequence[Planted], shape: tuple[int, int], rng: np.random.Generator, dataset: str
) -> np.ndarray:
    """Return an 8-bit [row, column] radiograph, with ribs, random exposure and noise."""
    gamma, noise = SITE_STYLES[dataset]
    chest = _chest(findings, shape, rng.uniform(-0.015, 0.015, 4))
    ribs = 0.025 * np.sin(np.linspace(0, 50, shape[0]) + rng.uniform(0, 6))[:, None]
    exposed = (chest + ribs) * rng.uniform(0.88, 1.05) + rng.normal(0, noise, shape)
    return (255 * exposed.clip(0, 1) ** gamma).astype(np.uint8)


def volume(
    findings: Sequence[Planted], size: int, slices: int, rng: np.random.Generator
) -> np.ndarray:
    """Return a [slice, row, column] volume in HU. Each finding spans half of the slices."""
    jitter = rng.uniform(-0.015, 0.015, 4)
    starts = rng.integers(0, slices // 2 + 1, len(findings))
    images = []
    for index in range(slices):
        visible = [f for f, s in zip(findings, starts, strict=True) if s <= index < s + slices // 2]
        images.append(_chest(visible, (size, size), jitter))
    hounsfield = np.interp(images, [0, LUNG, TISSUE, 1], [-1000, -820, 30, 350])
    return (hounsfield + rng.normal(0, 20, hounsfield.shape)).astype(np.int16)
