"""ChestX-ray14: a few rows typed as they are released, the phantoms, and the real sample."""

import json

import pytest

from tadect.cli import main
from tadect.config.run import ImageSettings
from tadect.config.workflow import PhantomSettings
from tadect.datasets.phantoms import write_phantoms
from tadect.datasets.phantoms.nih import studies
from tadect.datasets.splits import write_splits
from tadect.files.images.loading import load_original
from tadect.schema.errors import InputError
from tadect.schema.storage import read_table

LABELS, BOXES = "Data_Entry_2017_v2020.csv", "BBox_List_2017.csv"
# Typed out, so that the reader and the phantoms can't agree on a wrong format.
FILES = {
    LABELS: (
        "Image Index,Finding Labels,Follow-up #,Patient ID,Patient Age,Patient Gender,"
        "View Position,OriginalImage[Width,Height],OriginalImagePixelSpacing[x,y]\n"
        "00000001_000.png,Infiltration|Mass|Nodule,0,1,57,M,PA,2682,2749,0.143,0.143\n"
        "00000001_001.png,No Finding,1,1,58,M,AP,2500,2048,0.168,0.168\n"
        "00000002_000.png,Effusion|Pleural_Thickening,0,2,80,F,PA,2500,2048,0.171,0.171\n"
        "00000003_000.png,Hernia,0,3,74,F,PA,2500,2048,0.168,0.168\n"
    ),
    BOXES: (
        "Image Index,Finding Label,Bbox [x,y,w,h],,,\n"
        "00000001_000.png,Infiltrate,128,256,128,64\n"
        "00000001_000.png,Nodule,768,704,32,32\n"
    ),
    "test_list.txt": "00000001_000.png\n00000001_001.png\n00000002_000.png",
    "train_val_list.txt": "00000003_000.png\n",
}


@pytest.fixture
def root(tmp_path):
    (tmp_path / "nih").mkdir()
    for name, text in FILES.items():
        (tmp_path / "nih" / name).write_text(text)
    return tmp_path / "nih"


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def positives(tables):
    found = tables.tuples.query("polarity == 'pos' and anatomy_region_id == 'global'")
    return {study: set(rows.concept) for study, rows in found.groupby("study_id")}


def left_out(folder):
    counts = json.loads((folder / "conversion.json").read_text())
    return {what: n for what, n in counts.items() if n and not what.startswith("tadect")}


def test_labels_boxes_and_the_official_split_are_read(root, tables_of):
    tables = tables_of("nih", root)
    assert positives(tables) == {
        "00000001_000": {"lung_opacity", "lung_lesion"},
        "00000001_001": {"no_finding"},
        "00000002_000": {"pleural_effusion", "pleural_other"},
        "00000003_000": {"hiatal_hernia"},
    }
    # No Finding and 14 findings, of which Mass and Nodule are one concept.
    assert (tables.tuples.anatomy_region_id == "global").sum() == 4 * 14
    assert list(tables.studies.split) == ["test", "test", "test", "train"]
    assert list(tables.studies.patient_id) == ["1", "1", "2", "3"]
    assert tables.images.path[0] == "images/00000001_000.png"
    assert tables.boxes[
        ["concept", "anatomy_region_id", "x0", "y0", "x1", "y1"]
    ].values.tolist() == [
        ["lung_lesion", "left_lower", 24 / 32, 22 / 32, 25 / 32, 23 / 32],
        ["lung_opacity", "right_upper", 2 / 16, 4 / 16, 4 / 16, 5 / 16],
    ]


def test_without_the_training_list_every_other_image_is_for_training(root, tables_of):
    (root / "train_val_list.txt").unlink()
    assert list(tables_of("nih", root).studies.split) == ["test", "test", "test", "train"]


def test_an_image_in_neither_list_is_left_out_and_counted_with_its_boxes(root, tables_of, tmp_path):
    replace_in(root / "test_list.txt", "00000001_000.png\n", "")
    assert len(tables_of("nih", root).images) == 3
    assert left_out(tmp_path / "converted") == {
        "images_in_neither_list": 1,
        "boxes_in_neither_list": 2,
    }


def test_a_box_outweighs_a_label_that_disagrees(root, tables_of, caplog):
    replace_in(root / BOXES, "00000001_000.png,Nodule", "00000001_001.png,Pneumothorax")
    assert positives(tables_of("nih", root))["00000001_001"] == {"pneumothorax"}
    assert "1 boxed findings are not among their labels" in caplog.text


def test_a_box_on_a_training_image_is_kept_with_a_warning(root, tables_of, caplog):
    replace_in(root / BOXES, "00000001_000.png,Nodule", "00000003_000.png,Nodule")
    assert len(tables_of("nih", root).boxes) == 2
    assert "1 boxes are outside test_list.txt" in caplog.text


def test_kaggles_folders_are_searched_and_an_image_in_none_has_a_fault(root, tables_of):
    (root / LABELS).unlink()
    (root / "Data_Entry_2017.csv").write_text(FILES[LABELS].replace("[x,y]\n", "[x,y],\n"))
    paths = ["images_001/images/00000001_000.png", "images_012/images/00000001_001.png"]
    for path in paths:
        (root / path).parent.mkdir(parents=True)
        (root / path).touch()
    images = tables_of("nih", root).images
    assert list(images.path[:2]) == paths
    assert list(images.fault.notna()) == [False, False, True, True]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (LABELS, "Hernia", "Hernai", "row 5: Finding Labels is 'Hernai', but should be one or"),
        (LABELS, "Hernia", "", "row 5: Finding Labels is ''"),
        (LABELS, "Hernia", "Hernia|No Finding", "row 5: .*not both"),
        (LABELS, "00000003_000", "00000002_000", "row 5: Image Index .*listed only once"),
        (LABELS, "00000003_000", "../3", "row 5: Image Index .*a file name"),
        (LABELS, "Hernia,0,3", "Hernia,0,", "row 5: Patient ID is ''"),
        (LABELS, "Patient ID", "Patient", "row 1: no column Patient ID"),
        (BOXES, "Nodule", "No Finding", "row 3: Finding Label is 'No Finding'"),
        (BOXES, "00000001_000.png,Nodule", "9.png,Nodule", "row 3: Image Index is '9.png'"),
        (BOXES, "704,32,32", "704,0,32", "row 3: w is '0', but should be above 0"),
        (BOXES, "768,704", "768,2000", "row 3: y is '2000', but should be within"),
        (BOXES, "704,32,32", "704,800,32", "row 3: w is '800', but should be an extent within"),
        (BOXES, "704,32,32", "704,32", "row 3: has 5 cells, not 6"),
        ("test_list.txt", "00000002_000", "00000009_000", "row 3: '00000009_000.png' is no image"),
        ("train_val_list.txt", "00000003", "00000002", "row 1: .* is in test_list.txt too"),
    ],
)
def test_a_fault_is_named_by_file_row_and_cure(root, tables_of, name, old, new, message):
    replace_in(root / name, old, new)
    with pytest.raises(InputError, match=f"{name}, {message}.*restore the file"):
        tables_of("nih", root)


def test_missing_files_are_named_together(root, tables_of):
    (root / BOXES).unlink()
    (root / "test_list.txt").unlink()
    with pytest.raises(InputError, match=r"test_list.txt is missing.*\n.*2017.csv is missing"):
        tables_of("nih", root)


def test_a_patient_in_both_lists_is_refused(root, tables_of):
    replace_in(root / LABELS, "Hernia,0,3", "Hernia,0,2")
    with pytest.raises(InputError, match="1 patients are in more than one split"):
        tables_of("nih", root)


@pytest.mark.parametrize("edition", [None, "kaggle"])
def test_phantoms_come_back_with_what_was_planted(tmp_path, tables_of, edition):
    settings = PhantomSettings(studies=60, size=32, edition=edition)
    write_phantoms("nih", tmp_path / "raw", settings)
    tables, drawn = tables_of("nih", tmp_path / "raw"), list(studies(settings))
    assert any(study.planted and study.labels == "No Finding" for study in drawn)
    assert positives(tables) == {
        study.name[:-4]: {f.concept for f in study.planted} or {"no_finding"} for study in drawn
    }
    planted = sorted((study.name, f.concept, f.box) for study in drawn for f in study.boxed)
    corners = tables.boxes[["x0", "y0", "x1", "y1"]].values.tolist()
    assert corners == [pytest.approx(box) for *_, box in planted]
    for image in tables.images.to_dict("records"):
        assert load_original(tmp_path / "raw", image, ImageSettings(size=8)).shape == (1, 8, 8)
    write_splits("nih", tmp_path / "converted")
    tested = read_table(tmp_path / "converted", "splits")
    assert set(tested.image_id) == {study.name[:-4] for study in drawn if study.is_test}


def test_unboxed_images_limits_only_the_test_images_without_a_box(tmp_path, tables_of):
    settings = PhantomSettings(studies=60, size=32)
    write_phantoms("nih", tmp_path / "raw", settings)
    unboxed = {s.name[:-4] for s in studies(settings) if s.is_test and not s.boxed}
    kept = {}
    for most in (1000, 8, 3):
        tables = tables_of("nih", tmp_path / "raw", unboxed_images=most)
        kept[most] = set(tables.images.image_id)
        assert set(tables.tuples.study_id) == kept[most]
    assert len(kept[1000]) == 60 and kept[3] < kept[8]
    assert kept[1000] - kept[3] < unboxed and len(kept[3] & unboxed) == 3
    assert left_out(tmp_path / "converted") == {"unboxed_test_images": len(unboxed) - 3}


def test_the_command_takes_the_limit_for_nih_alone(root, tmp_path):
    options = [str(root), "--out", str(tmp_path / "out"), "--unboxed-images"]
    main(["convert", "nih", *options, "1"])
    assert left_out(tmp_path / "out") == {"unboxed_test_images": 1}
    with pytest.raises(SystemExit, match="at least 1"):
        main(["convert", "nih", *options, "0"])
    with pytest.raises(SystemExit, match="only for nih"):
        main(["convert", "iu", *options, "1"])


def test_the_real_sample_keeps_all_of_its_boxes(real_data, tables_of):
    tables = tables_of("nih", real_data / "chestxray14")
    assert (len(tables.images), tables.boxes.image_id.nunique()) == (1287, 586)
    # Counted in the file's second column.
    assert tables.boxes.concept.value_counts().to_dict() == {
        "atelectasis": 127,
        "lung_lesion": 55 + 56,
        "pleural_effusion": 95,
        "cardiomegaly": 91,
        "lung_opacity": 79,
        "pneumonia": 77,
        "pneumothorax": 69,
    }
    assert all((real_data / "chestxray14" / path).is_file() for path in tables.images.path)
