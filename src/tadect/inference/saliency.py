"""Gradient saliency, and how well it finds a finding's boxes (section 4.7)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from tadect.inference.classifier import Inference
from tadect.schema.regions import GLOBAL_INDEX, Box, pixels_of

IOU_THRESHOLD = 0.1
CENTRE_WIDTH = 1 / 6
"""The standard deviation of the centre-of-image baseline's heat, as a share of the image."""
TIE = 1e-5


def localise(inference: Inference, findings: pd.DataFrame) -> pd.DataFrame:
    """Return a row of localisation scores for each finding, whose `box` lists its boxes."""
    rows = []
    for batch, images in inference.batches(findings):
        concepts = [inference.concepts.index(concept) for concept in batch["concept"]]
        for patches, boxes in zip(saliency(inference, images, concepts), batch["box"], strict=True):
            roi = roi_mask(boxes, images.shape[-1])
            centre = localisation(_centre(*patches.shape), roi)
            rows.append(
                localisation(patches, roi)
                | {f"centre_{name}": score for name, score in centre.items()}
                | {f"chance_{k}": v for k, v in localisation(torch.ones_like(patches), roi).items()}
            )
    return pd.DataFrame(rows)


def saliency(inference: Inference, images: torch.Tensor, concepts: Sequence[int]) -> torch.Tensor:
    """Return the mean absolute gradient at the final patch tokens, [B, rows, columns].

    It is the gradient of the concept's global logit, since a regional logit would leak the
    location.
    """
    tokens = inference.classify(images).tokens.float().requires_grad_()
    with torch.enable_grad():
        logits = inference.classifier.head(tokens)[range(len(tokens)), concepts, GLOBAL_INDEX]
        (gradient,) = torch.autograd.grad(logits.sum(), tokens)
    return gradient.abs().mean(dim=-1).cpu()


def localisation(patches: torch.Tensor, roi: torch.Tensor) -> dict[str, float]:
    """Score a [rows, columns] map. Tied peaks share the point, so a flat map scores chance."""
    spread = patches.max() - patches.min()
    flat = spread <= TIE * patches.max()
    patches = torch.ones_like(patches) if flat else (patches - patches.min()) / spread
    heat = functional.interpolate(patches[None, None], roi.shape, mode="bilinear")[0, 0]
    marked = heat >= IOU_THRESHOLD
    touched = functional.adaptive_max_pool2d(roi[None].float(), patches.shape)[0]
    return {
        "pga": roi[heat >= heat.max() - TIE].float().mean().item(),
        "iou": ((marked & roi).sum() / (marked | roi).sum()).item(),
        "peak_patch": touched[patches >= 1 - TIE].mean().item(),
    }


def roi_mask(boxes: Sequence[Box], size: int) -> torch.Tensor:
    mask = torch.zeros(size, size, dtype=torch.bool)
    for box in boxes:
        mask[pixels_of(box, size, size)] = True
    return mask


def _centre(rows: int, columns: int) -> torch.Tensor:
    down, across = ((np.arange(n) + 0.5) / n - 0.5 for n in (rows, columns))
    distances = np.hypot(down[:, None], across) / CENTRE_WIDTH
    return torch.from_numpy(np.exp(-(distances**2) / 2)).float()
