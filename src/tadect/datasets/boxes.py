"""Converts bounding boxes in pixels to rows of the `boxes` table, and to tuples."""

import pandas as pd

from tadect.schema.concepts import CONCEPT_IDS
from tadect.schema.mapping import box_tuples
from tadect.schema.regions import region_of_box
from tadect.schema.tables import tuple_frame

CORNERS = ["x0", "y0", "x1", "y1"]


def normalize_boxes(boxes: pd.DataFrame) -> pd.DataFrame:
    """Divide the corners by `width` and `height`, so that a box survives any resize."""
    sizes = boxes[["width", "height", "width", "height"]].to_numpy(float)
    return boxes.assign(**(boxes[CORNERS] / sizes).clip(0, 1))


def with_regions(boxes: pd.DataFrame) -> pd.DataFrame:
    return boxes.assign(
        concept_id=boxes["concept"].map(CONCEPT_IDS),
        anatomy_region_id=[region_of_box(tuple(box)) for box in boxes[CORNERS].to_numpy()],
    ).drop_duplicates(["image_id", "concept", "rater", *CORNERS])


def regional_tuples(boxes: pd.DataFrame, source: str) -> pd.DataFrame:
    """Return a tuple for each box's concept and region (Table 1, row 4)."""
    return tuple_frame(
        (study, source, atom)
        for study, study_boxes in boxes.groupby("study_id")
        for atom in box_tuples(
            ([concept], tuple(box))
            for concept, box in zip(
                study_boxes["concept"], study_boxes[CORNERS].to_numpy(), strict=True
            )
        )
    )
