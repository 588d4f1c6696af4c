import pytest

from tadect.config.workflow import DatasetSettings
from tadect.datasets import mscxr
from tadect.datasets.phantoms.mimic import studies
from tadect.datasets.release import read_table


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
