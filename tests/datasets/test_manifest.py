import pytest

from tadect.schema.errors import InputError

HEADER = "path,patient_id,split,report,Cardiomegaly,pleural_effusion"
ROW = "a.png,1,train,Large heart.,1,"


@pytest.fixture
def converted(tmp_path, tables_of):
    def convert(*lines, **source):
        (tmp_path / "mine.csv").write_text("\n".join(lines))
        return tables_of("manifest_site2", tmp_path / "mine.csv", **source)

    return convert


def test_a_row_is_a_study_with_its_sections_and_labels(converted, caplog):
    tables = converted(
        f"{HEADER},age",
        f"{ROW},60",
        r"scans\b.dcm,2.0,Val,History: effusion? Findings: Clear. Impression: Normal.,0,-1,61",
        "c.png,3,test,nan,,,62",
    )
    studies = tables.studies.fillna("").set_index("study_id")
    assert studies[["patient_id", "split", "findings", "impression"]].T.to_dict("list") == {
        "a.png": ["1", "train", "Large heart.", ""],
        "c.png": ["3", "test", "", ""],
        "scans/b.dcm": ["2", "validate", "Clear.", "Normal."],
    }
    assert tables.tuples[["concept", "polarity", "uncertainty"]].to_numpy().tolist() == [
        ["cardiomegaly", "pos", "certain"],
        ["cardiomegaly", "neg", "certain"],
        ["pleural_effusion", "pos", "uncertain"],
    ]
    assert "passing over the column 'age'" in caplog.text


def test_images_of_one_study_share_its_labels(converted):
    tables = converted(f"{HEADER},study_id,view", f"{ROW},s,PA", f"b{ROW},s,lateral")
    assert (len(tables.studies), len(tables.tuples)) == (1, 1)
    assert list(tables.images.view) == ["frontal", "lateral"]


def test_nifti_files_are_volumes_in_hu_unless_the_config_says_radiographs(converted):
    lines = HEADER, ROW.replace("png", "nii.gz")
    image = converted(*lines).images.iloc[0]
    assert (image["view"], image.rescale_slope, image.rescale_intercept) == ("axial", 1, 0)
    with pytest.raises(InputError, match="should be a radiograph"):
        converted(*lines, modality="cxr")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ((HEADER.replace("megaly", "megally"), ROW), "Rename it 'cardiomegaly'"),
        ((HEADER.replace("report", "reports"), ROW), "Rename it 'report'"),
        (("path,patient_id,split", "a.png,1,train"), "no column names a concept"),
        ((HEADER, ROW, ROW), "row 3: path is 'a.png'"),
        ((HEADER, ROW, "b.png,1,test,,,"), "more than one split, such as 1"),
        ((HEADER, "a.png,1,holdout,,,"), "row 2: split is 'holdout'"),
        ((HEADER, "a.png,,train,,,"), "row 2: patient_id is ''"),
        ((f"{HEADER},study_id", f"{ROW},s", f"b{ROW}1,s"), "row 3: study_id is 's'"),
    ],
)
def test_a_mistake_is_named(converted, lines, message):
    with pytest.raises(InputError, match=message):
        converted(*lines)
