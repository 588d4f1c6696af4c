"""MS-CXR: boxes on images of MIMIC-CXR-JPG. Paths are relative to that dataset's root."""

from pathlib import Path

import pandas as pd

from tadect.config.workflow import DatasetSettings
from tadect.datasets.csv_files import CsvFile
from tadect.datasets.release import Release
from tadect.schema.concepts import CONCEPT_IDS, released_names
from tadect.schema.mapping import box_tuples, label_tuple
from tadect.schema.regions import region_of_box
from tadect.schema.tables import tuple_frame
from tadect.schema.tuples import State

CATEGORIES = released_names("chexpert")
CORNERS = ["x0", "y0", "x1", "y1"]
IMAGE_PATH = r"files/p\d+/p(?P<patient_id>\d+)/s(?P<study_id>\d+)/[^/]+\.jpg"
SOURCE = "boxes"


def read(root: Path, source: DatasetSettings) -> Release:
    newest = max(root.glob("MS_CXR_Local_Alignment_v*.csv"))
    geometry = ["x", "y", "w", "h", "image_width", "image_height"]
    table = CsvFile(newest, ["dicom_id", "category_name", "path", *geometry])
    table.check_pattern("path", IMAGE_PATH, "like files/p10/p10000001/s50000001/<dicom_id>.jpg")
    table.check("category_name", table.rows["category_name"].isin(CATEGORIES), "a CheXpert label")
    x, y, w, h, width, height = (table.numbers(column) for column in geometry)
    for column in geometry[2:]:
        table.check(column, table.numbers(column) > 0, "above 0")
    table.check("x", (x < width) & (x + w > 0), "inside the image")
    table.check("y", (y < height) & (y + h > 0), "inside the image")

    boxes = table.rows["path"].str.extract(IMAGE_PATH)
    boxes[CORNERS] = pd.concat(
        [x / width, y / height, (x + w) / width, (y + h) / height], axis=1, keys=CORNERS
    ).clip(0, 1)
    boxes = boxes.assign(
        image_id=table.rows["dicom_id"],
        path=table.rows["path"],
        height=height,
        width=width,
        concept=table.rows["category_name"].map(CATEGORIES),
        concept_id=lambda frame: frame["concept"].map(CONCEPT_IDS),
        anatomy_region_id=[region_of_box(tuple(box)) for box in boxes[CORNERS].to_numpy()],
        rater="released",
    ).drop_duplicates(["image_id", "concept", *CORNERS])
    # All of MS-CXR is held out, whatever its own split says.
    studies = boxes.drop_duplicates("study_id").assign(split="test", label_sources=SOURCE)
    images = boxes.drop_duplicates("image_id").assign(view="frontal")
    return Release(studies, images, _tuples(boxes), boxes)


def _tuples(boxes: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for study, drawn in boxes.groupby("study_id"):
        located = box_tuples(([b.concept], (b.x0, b.y0, b.x1, b.y1)) for b in drawn.itertuples())
        overall = {label_tuple(concept, State.POSITIVE) for concept in drawn["concept"]}
        rows += [(study, SOURCE, atom) for atom in located | overall if atom]
    return tuple_frame(rows)
