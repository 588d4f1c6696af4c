import shutil

import pandas as pd
import pytest

from tadect.datasets.cohort import target_texts
from tadect.datasets.deoverlap import deoverlap
from tadect.datasets.release import read_table
from tadect.datasets.splits import write_splits
from tadect.schema.errors import InputError
from tadect.schema.storage import read_json, write_parquet

STUDIES = pd.DataFrame(
    [("a", "1", "train"), ("b", "1", "train"), ("c", "2", "validate"), ("d", "3", "test")],
    columns=["study_id", "patient_id", "split"],
)


@pytest.mark.parametrize(
    ("by", "kept", "removed", "overlapping"),
    [("studies", ["b", "d"], 2, 1), ("patients", ["d"], 3, 0)],
)
def test_deoverlap_spares_the_test_split_and_counts(by, kept, removed, overlapping):
    remaining, counts = deoverlap(STUDIES, STUDIES[STUDIES.study_id != "b"], by)
    assert list(remaining.study_id) == kept
    assert list(counts.values()) == [removed, overlapping]


def test_no_boxed_study_and_no_lateral_is_trained_on(phantoms):
    examples = read_table(phantoms / "data/mimic", "splits")
    boxed = examples[
        examples.study_id.isin(read_table(phantoms / "data/mscxr", "studies").study_id)
    ]
    assert set(boxed.split) <= {"test"}
    assert read_json(phantoms / "data/mimic/splits.json", "counts")["studies_removed_by_deoverlap"]
    assert set(examples.view) == {"frontal"}


def test_a_ct_scan_counts_once_by_its_first_reconstruction(phantoms):
    examples = read_table(phantoms / "data/ctrate", "splits")
    assert list(examples.image_id) == [f"{scan}_1" for scan in examples.study_id]
    assert set(examples.split) == {"train", "validate", "test"}


def test_a_missing_image_stops_the_run_before_training(phantoms, tmp_path):
    copy = shutil.copytree(phantoms, tmp_path / "copy")
    (copy / "raw/mimic" / read_table(copy / "data/mimic", "splits").path[3]).write_bytes(b"")
    with pytest.raises(InputError, match="1 of 120 images are missing or empty"):
        write_splits("mimic", copy / "raw/mimic", copy / "data/mimic")


def test_a_patient_in_two_splits_stops_the_run(phantoms, tmp_path):
    folder = shutil.copytree(phantoms / "data/mimic", tmp_path / "mimic")
    studies = read_table(folder, "studies")
    studies.loc[0, "split"] = "test"
    write_parquet(studies, folder / "studies.parquet", "studies")
    with pytest.raises(InputError, match="more than one split, such as 10000000"):
        write_splits("mimic", phantoms / "raw/mimic", folder)


def test_the_target_is_the_impression_else_the_findings_else_nothing():
    rows = pd.DataFrame(
        {"findings": ["f", "f", None], "impression": ["i", None, None]}, dtype="str"
    )
    assert target_texts(rows, "impression") == ["i", "f", None]
