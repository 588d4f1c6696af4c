import json
import shutil

import pandas as pd
import pytest

from tadect.config.workflow import DatasetSettings
from tadect.datasets import mscxr
from tadect.datasets.phantoms.mimic import studies
from tadect.schema.errors import InputError
from tadect.schema.storage import read_table


def test_a_box_is_its_corner_and_size_in_pixels(tmp_path):
    (tmp_path / "MS_CXR_Local_Alignment_v1.0.0.csv").write_text(
        "dicom_id,category_name,label_text,path,x,y,w,h,image_width,image_height\n"
        'a,Pneumothorax,"tiny, top",files/p19/p19999999/s59999999/a.jpg,200,300,400,600,2000,3000'
    )
    release = mscxr.read(tmp_path, DatasetSettings())
    box = release.boxes.iloc[0]
    assert [box.x0, box.y0, box.x1, box.y1] == pytest.approx([0.1, 0.1, 0.3, 0.3])
    assert (box.concept_id, box.study_id, box.patient_id) == ("RID5352", "59999999", "19999999")
    assert set(release.tuples.anatomy_region_id) == {"right_upper", "global"}
    assert list(release.studies.split) == ["test"]


def test_planted_findings_come_out_in_their_own_region(phantoms, phantom_settings):
    planted = {
        (study.dicom_id(0), finding.concept): f"{finding.side}_{finding.zone}"
        for study in studies(phantom_settings)
        for finding in study.planted
    }
    boxes = read_table(phantoms / "data/mscxr", "boxes")
    assert len(boxes) > 5
    for box in boxes.itertuples():
        assert box.anatomy_region_id == planted[box.image_id, box.concept]


def test_the_coco_file_gives_the_tables_of_the_csv(phantoms, tmp_path, tables_of):
    shutil.copy(phantoms / "raw/mscxr/MS_CXR_Local_Alignment_v1.1.0.json", tmp_path)
    for kind, table in vars(tables_of("mscxr", tmp_path)).items():
        pd.testing.assert_frame_equal(table, read_table(phantoms / "data/mscxr", kind))


def test_a_phrase_keeps_each_of_its_boxes_and_a_repeated_box_counts_once(tmp_path, tables_of):
    boxes = [[100, 100, 200, 200], [700, 100, 200, 200], [700, 100, 200, 200]]
    coco = {
        "categories": [{"id": 7, "name": "Lung Opacity"}],
        "images": [{"id": 3, "path": "files/p19/p191/s51/a.jpg", "width": 1000, "height": 2000}],
        "annotations": [{"image_id": 3, "category_id": 7, "bbox": box} for box in boxes],
    }
    path = tmp_path / "MS_CXR_Local_Alignment_v1.1.0.json"
    path.write_text(json.dumps(coco))
    (tmp_path / "MS_CXR_Local_Alignment_v1.0.0.csv").write_text("older, and so not read")
    found = tables_of("mscxr", tmp_path).boxes
    assert list(found.anatomy_region_id) == ["left_upper", "right_upper"]

    boxes[1][2] = 0
    path.write_text(json.dumps(coco))
    with pytest.raises(InputError, match="annotation 2: w is 0"):
        tables_of("mscxr", tmp_path)
