"""Draws a study's image with a heat map for each finding."""

import textwrap
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from tadect.methods.predictor import Prediction
from tadect.schema.storage import atomic

MAX_PANELS = 4
SIDE, MARGIN, TITLE, LINE = 372, 9, 34, 18
"""In pixels: a panel, the space on each side of it, its title, and a line of the notices."""
COLD, WARM, HOT, OPACITY = "#000004", "#bc3754", "#fcffa4", 0.45


def save_overlay(prediction: Prediction, path: Path) -> None:
    """Save the model's input, or a volume's middle slice, beside a panel for each heat map."""
    image = _enlarged(prediction.middle_slice).convert("RGB")
    panels = {"as the model saw it": image}
    for name, heat in [*prediction.heatmaps.items()][:MAX_PANELS]:
        colours = ImageOps.colorize(_enlarged(heat), COLD, HOT, WARM)
        panels[name.replace("_", " ")] = Image.blend(image, colours, OPACITY)

    notices = textwrap.wrap(" ".join(prediction.notices), 50 * len(panels))
    column, notices_top = SIDE + 2 * MARGIN, TITLE + SIDE + MARGIN
    size = column * len(panels), notices_top + LINE * len(notices) + MARGIN
    sheet = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(sheet)
    large, small = ImageFont.load_default(18), ImageFont.load_default(14)
    for index, (name, panel) in enumerate(panels.items()):
        sheet.paste(panel, (index * column + MARGIN, TITLE))
        draw.text(((index + 0.5) * column, TITLE / 2), name, "black", large, anchor="mm")
    for index, line in enumerate(notices):
        draw.text((sheet.width / 2, notices_top + index * LINE), line, "black", small, anchor="ma")
    with atomic(path) as draft:
        sheet.save(draft, compress_level=1)


def _enlarged(values: np.ndarray) -> Image.Image:
    """Return a grey panel of [rows, columns] values from 0 to 1."""
    levels = (255 * np.nan_to_num(values).clip(0, 1)).round().astype(np.uint8)
    return Image.fromarray(levels).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
