import shutil
from zipfile import ZipFile

import pandas as pd
import pytest

from tadect.config.workflow import DatasetSettings
from tadect.datasets import mimic
from tadect.datasets.cohort import Cohort
from tadect.datasets.phantoms.mimic import studies as planted_studies
from tadect.datasets.release import read_table
from tadect.schema.errors import InputError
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
        sides = [f.side for f in truth.planted if f.concept == "pleural_effusion"]
        named = [
            s for s in ("left", "right") if f"{s} pleural effusion" in study.impression.lower()
        ]
        assert named == sides
        assert "pneumonia" not in f"{study.findings} {study.impression}"


def test_curated_labels_keep_all_four_values_and_only_test_studies(root):
    rows = ["50000016,,,1.0,,-1.0,0.0,,,,,,,,", "50000017" + "," * 14, "50000000,1.0" + "," * 13]
    (root / CURATED).write_text(CURATED_HEADER + "\n".join(rows))
    release = mimic.read(root, DatasetSettings())
    curated = release.tuples[release.tuples.source == "curated"]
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
        ("5.0E7" + "," * 14, "row 3: study_id is '5.0E7'"),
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
