import shutil
from zipfile import ZipFile

import pandas as pd
import pytest

from tadect.config.workflow import DatasetSettings
from tadect.datasets import mimic
from tadect.datasets.cohort import Cohort
from tadect.datasets.phantoms.mimic import studies as planted_studies
from tadect.schema.errors import InputError
from tadect.schema.storage import read_table
from tadect.schema.tuples import State

CURATED = "mimic-cxr-2.1.0-test-set-labeled.csv"
# Typed out, so that the reader and the phantoms can't agree on a wrong name.
CURATED_HEADER = (
    "study_id,No Finding,Enlarged Cardiomediastinum,Cardiomegaly,Lung Lesion,Airspace Opacity,"
    "Edema,Consolidation,Pneumonia,Atelectasis,Pneumothorax,Pleural Effusion,Pleural Other,"
    "Fracture,Support Devices\n"
)


@pytest.fixture
def root(phantoms, tmp_path):
    return shutil.copytree(phantoms / "raw/mimic", tmp_path / "mimic")


def test_impressions_name_what_was_planted_and_never_the_referral(phantoms, phantom_settings):
    studies = read_table(phantoms / "data/mimic", "studies").set_index("study_id")
    for truth in planted_studies(phantom_settings):
        study = studies.loc[truth.ids["study_id"]]
        if truth.number % 100 == 10:
            assert study[["findings", "impression"]].isna().all()
            assert study.label_sources == "chexpert,negbio"
            continue
        text = study.impression if pd.notna(study.impression) else study.findings
        sides = [f.side for f in truth.planted if f.concept == "pleural_effusion"]
        named = [s for s in ("left", "right") if f"{s} pleural effusion" in text.lower()]
        assert named == sides
        assert "pneumonia" not in f"{study.findings} {study.impression}"


def test_curated_labels_keep_all_four_values_and_only_test_studies(root):
    rows = ["50000016,,,1.0,,-1.0,0.0,,,,,,,,", "50000017" + "," * 14, "50000000,1.0" + "," * 13]
    (root / CURATED).write_text(CURATED_HEADER + "\n".join(rows))
    release = mimic.read(root, DatasetSettings())
    curated = release.tuples[release.tuples.source == "curated"]
    assert release.left_out["curated_studies_outside_the_test_split"] == 1
    assert curated[["study_id", "concept", "polarity", "uncertainty"]].to_numpy().tolist() == [
        ["50000016", "cardiomegaly", "pos", "certain"],
        ["50000016", "lung_opacity", "pos", "uncertain"],
        ["50000016", "edema", "neg", "certain"],
    ]
    # A row of blanks is all negative, but a study with no row is unknown.
    studies = release.studies.set_index("study_id").loc[["50000017", "50000018"]].reset_index()
    states = Cohort("mimic", studies, release.tuples).states(
        studies, ["edema"], ["curated"], "negative", "pos>uncertain>neg"
    )
    assert states[:, 0].tolist() == [State.NEGATIVE, State.BLANK]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("50000017,yes" + "," * 13, "row 3: No Finding is 'yes', but should be 1, 0, -1 or blank"),
        ("50000016" + "," * 14, "row 3: study_id is '50000016', but should be listed only once"),
        ("5.0E7" + "," * 14, "row 3: study_id is '5.0E7'.*rounds a long number"),
        ("50000017,1.0", "row 3: has 2 cells"),
    ],
)
def test_a_bad_label_row_is_named(root, row, message):
    (root / CURATED).write_text(f"{CURATED_HEADER}50000016{',' * 14}\n{row}\n")
    with pytest.raises(InputError, match=f"{CURATED}, {message}"):
        mimic.read(root, DatasetSettings())


def test_reports_read_the_same_from_a_folder_elsewhere(root, tmp_path):
    expected = mimic.read(root, DatasetSettings()).studies
    with ZipFile(root / "mimic-cxr-reports.zip") as archive:
        archive.extractall(tmp_path / "reports")
    (root / "mimic-cxr-reports.zip").unlink()
    found = mimic.read(root, DatasetSettings(reports=tmp_path / "reports")).studies
    pd.testing.assert_frame_equal(found, expected)
    with pytest.raises(InputError, match=r"datasets\.mimic\.reports"):
        mimic.read(root, DatasetSettings())


def test_a_few_missing_reports_leave_their_studies_without_text(root, tables_of, caplog):
    with ZipFile(root / "mimic-cxr-reports.zip") as archive:
        archive.extractall(root, archive.namelist()[1:])
    (root / "mimic-cxr-reports.zip").unlink()
    first = tables_of("mimic", root).studies.iloc[0]
    assert first[["findings", "impression"]].isna().all()
    assert "lacks 1 of 120 reports" in caplog.text


def test_ids_lack_the_letters_that_paths_have_and_validate_is_spelt_out(phantoms):
    image = read_table(phantoms / "data/mimic", "images").iloc[0]
    assert image.study_id == "50000000"
    assert image.path == f"files/p10/p10000000/s50000000/{image.image_id}.jpg"
    assert set(read_table(phantoms / "data/mimic", "studies").split) == {
        "train",
        "validate",
        "test",
    }


def test_a_blank_view_position_falls_back_on_the_coded_view_and_then_on_unknown(root, tables_of):
    def view():
        return tables_of("mimic", root).images.set_index("study_id").view["50000003"]

    assert view() == "frontal"
    path = root / "mimic-cxr-2.0.0-metadata.csv.gz"
    pd.read_csv(path).assign(ViewCodeSequence_CodeMeaning="").to_csv(path, index=False)
    assert view() == "unknown"


def test_a_study_that_the_label_files_lack_is_kept_and_has_no_source(phantoms):
    studies = read_table(phantoms / "data/mimic", "studies").set_index("study_id")
    assert studies.label_sources["50000002"] == ""
    assert "50000002" not in set(read_table(phantoms / "data/mimic", "tuples").study_id)


def test_without_the_curated_file_of_2_1_0_the_machine_labels_are_the_anchor(
    root, tables_of, caplog
):
    (root / CURATED).unlink()
    tables = tables_of("mimic", root)
    anchors = Cohort("mimic", tables.studies, tables.tuples).anchors()
    assert [anchor.name for anchor in anchors] == ["machine labels"]
    assert "came with 2.1.0" in caplog.text


@pytest.mark.parametrize(
    ("row", "message"),
    [(1, "row 3: study_id is '50000000'"), (2, r"such as 10000000 \(test and train\)")],
)
def test_a_study_or_a_patient_in_two_splits_stops_the_conversion(root, tables_of, row, message):
    path = root / "mimic-cxr-2.0.0-split.csv.gz"
    table = pd.read_csv(path)
    table.loc[row, "split"] = "test"
    table.to_csv(path, index=False)
    with pytest.raises(InputError, match=message):
        tables_of("mimic", root)


def test_every_faulty_table_is_named_at_once(root, tables_of):
    (root / "mimic-cxr-2.0.0-negbio.csv.gz").unlink()
    (root / "mimic-cxr-2.0.0-metadata.csv.gz").write_text("<!DOCTYPE html><p>Sign in")
    with pytest.raises(
        InputError, match=r"metadata.csv.gz is a web page.*\n.*negbio.csv is missing"
    ):
        tables_of("mimic", root)
