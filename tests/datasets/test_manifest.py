import pandas as pd
import pytest

from tadect.datasets.splits import write_splits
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
        f"{HEADER},report_id",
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
    assert "passing over the column 'report_id'" in caplog.text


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
        (("path,patient_id,split", "a.png,1,train"), "neither reports nor labels"),
        (("path,MRN,report", "a.png,1,Edema."), "Rename it 'patient_id'"),
        (("path,Fold,report", "a.png,test,Edema."), "Rename it 'split'"),
        (("path,report", "a.png,Edema."), "no column patient_id.*copy the column path"),
        (
            ("path,patient_id,report", "a.png,1,Kein Erguss und kein Infiltrat nachweisbar."),
            "read as English",
        ),
        ((HEADER, ROW, ROW), "row 3: path is 'a.png'"),
        ((HEADER, ROW, "b.png,1,test,,,"), "more than one split, such as 1"),
        ((HEADER, "a.png,1,holdout,,,"), "row 2: split is 'holdout'"),
        ((HEADER, "a.png,,train,,,"), "row 2: patient_id is ''"),
        ((f"{HEADER},study_id", f"{ROW},s", f"b{ROW}1,s"), "row 3: study_id is 's'"),
    ],
)
def test_a_mistake_is_named(converted, lines, message):
    with pytest.raises(InputError, match=message) as refusal:
        converted(*lines)
    assert "released" not in str(refusal.value)


def test_no_break_spaces_give_the_sections_of_plain_ones(cases, tmp_path, tables_of):
    text = (cases / "manifest/nbsp.csv").read_text("utf-8")
    assert "\u00a0" in text
    (tmp_path / "plain.csv").write_text(text.replace("\u00a0", " "))
    studies = tables_of("manifest", cases / "manifest/nbsp.csv").studies
    assert studies.impression[0] == "Cardiomegaly is present. No pneumothorax."
    assert studies.equals(tables_of("manifest", tmp_path / "plain.csv").studies)


def test_one_image_in_two_splits_is_a_leak_under_any_spelling(
    cases, converted, tables_of, tmp_path
):
    leak = "row 3: .* the same file as in row 2. That leaks it between train and test"
    with pytest.raises(InputError, match=leak):
        tables_of("manifest", cases / "manifest/same_file_twice.csv")
    (tmp_path / "link.png").symlink_to("a.png")
    for spelling in ("link.png", tmp_path / "a.png", ".//a.png"):
        with pytest.raises(InputError, match=leak):
            converted(HEADER, ROW, f"{spelling},2,test,,,")


@pytest.mark.parametrize("ids", [("P1", "p1"), ("007", "7"), ("P-007", "p7")])
def test_two_spellings_of_an_id_in_different_splits_are_a_leak(converted, ids):
    rows = f"a.png,{ids[0]},train,,1,", f"b.png,{ids[1]},test,,1,"
    with pytest.raises(InputError, match=r"rows 2 and 3.*differ only in spelling"):
        converted(HEADER, *rows)
    assert len(converted(HEADER, "a.png,1-23,train,,1,", "b.png,12-3,test,,1,").studies) == 2


def test_a_copy_of_an_image_is_a_leak_and_a_split_that_is_made_keeps_it_together(
    converted, tmp_path
):
    # All are of one size and share their middle, so only the whole file tells them apart.
    for number in range(200):
        (tmp_path / f"{number}.png").write_bytes(bytes([number // 2]) + bytes(2**17))
    with pytest.raises(InputError, match=r"rows 2 and 4.*same file under two names"):
        converted(HEADER, "0.png,a,train,,1,", "2.png,b,test,,1,", "1.png,c,test,,1,")
    rows = (f"{number}.png,p{number},Edema." for number in range(200))
    studies = converted("path,patient_id,report", *rows).studies
    pairs = studies.groupby(studies.study_id.str.removesuffix(".png").astype(int) // 2)
    assert (pairs.patient_id.nunique() == 1).all() and studies.patient_id.nunique() == 100
    assert (pairs.split.nunique() == 1).all() and studies.split.nunique() == 2


def test_the_workflow_refuses_the_one_sided_labels_that_check_refuses(converted, tmp_path):
    splits = ["train", "validate", "test"] * 2
    converted(HEADER, *(f"{n}.png,{n},{split},,1,{n % 2}" for n, split in enumerate(splits)))
    with pytest.raises(InputError, match=r"one-sided.*cardiomegaly \(2\)"):
        write_splits("manifest_site2", tmp_path / "converted")


def test_a_manifest_without_label_columns_is_not_told_to_fill_them(converted, tmp_path):
    rows = "a.png,1,train,Edema.", "b.png,2,train,Normal.", "c.png,3,val,Edema."
    converted("path,patient_id,split,report", *rows, "d.png,4,test,Normal.")
    with pytest.raises(InputError, match=r"test split are one-sided.*no_finding.*\nAdd studies"):
        write_splits("manifest_site2", tmp_path / "converted")


def test_identifiers_leave_the_training_text_and_stay_in_a_test_reference(converted):
    report = "Edema. Patient Zebulon Quill MRN 4821337. Called to Dr. Okafor at 10:30."
    rows = [f"{n}.png,{n},{split},{report},1," for n, split in enumerate(["train", "val", "test"])]
    assert list(converted(HEADER, *rows).studies.findings) == ["Edema.", "Edema.", report]
    assert set(converted(HEADER, *rows, keep_identifiers=True).studies.findings) == {report}


@pytest.mark.parametrize("ending", ["xlsx", "json", "jsonl", "tsv"])
def test_a_folder_may_hold_the_manifest_in_any_format(converted, tmp_path, tables_of, ending):
    clean = converted(HEADER, ROW, "é.png,2,test,No edema.,-1,0")
    frame, path = pd.read_csv(tmp_path / "mine.csv"), tmp_path / f"manifest.{ending}"
    {
        "xlsx": lambda: frame.to_excel(path),
        "json": lambda: frame.to_json(path),
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "tsv": lambda: frame.to_csv(path, sep="\t"),
    }[ending]()
    for kind, table in vars(tables_of("manifest", tmp_path)).items():
        pd.testing.assert_frame_equal(table, getattr(clean, kind))


def test_a_manifest_in_another_encoding_is_refused_until_it_is_named(tmp_path, tables_of):
    (path := tmp_path / "m.csv").write_text(f"{HEADER}\na.png,Łódź-1,test,No edema.,0,0", "cp1250")
    with pytest.raises(InputError, match=r"line 2: is not UTF-8 text.*`encoding`"):
        tables_of("manifest", path)
    assert list(tables_of("manifest", path, encoding="cp1250").studies.patient_id) == ["Łódź-1"]


def labels_of(tables, study):
    rows = tables.tuples[tables.tuples.study_id == study]
    return dict(zip(rows.concept, rows.polarity + " " + rows.uncertainty, strict=True))


def test_reports_without_labels_are_labelled_with_silence_as_negative(converted):
    tables = converted(
        "path,patient_id,report",
        "a.png,1,History: pneumonia. Findings: Cardiomegaly. Possible edema. No effusion.",
        "b.png,2,The lungs are clear.",
        "c.png,3,",
    )
    sick, well = labels_of(tables, "a.png"), labels_of(tables, "b.png")
    assert len(sick) == len(well) == 14
    assert {concept: state for concept, state in sick.items() if state != "neg certain"} == {
        "cardiomegaly": "pos certain",
        "edema": "pos uncertain",
    }
    assert [concept for concept, state in well.items() if state != "neg certain"] == ["no_finding"]
    assert labels_of(tables, "c.png") == {}
    assert list(tables.studies.label_sources.fillna("")) == ["labelers", "labelers", ""]


def test_two_columns_of_sections_are_read_as_one_report(converted):
    apart = converted(
        "path,split,Findings,Impression", "a.png,test,Large heart.,Edema.", "b.png,test,,No edema."
    )
    joined = converted(
        "path,split,report",
        "a.png,test,FINDINGS: Large heart. IMPRESSION: Edema.",
        "b.png,test,IMPRESSION: No edema.",
    )
    assert apart.studies.equals(joined.studies) and apart.tuples.equals(joined.tuples)


def test_a_split_that_is_made_keeps_a_patient_whole_and_in_place_as_rows_are_added(converted):
    rows = [f"{number}.png,p{number // 2},Edema." for number in range(400)]
    few, all_ = (converted("path,patient_id,report", *part).studies for part in (rows[:90], rows))
    assert (all_.groupby("patient_id").split.nunique() == 1).all()
    assert 0.12 < (all_.split == "test").mean() < 0.28
    assert few.merge(all_).shape == few.shape


@pytest.mark.parametrize("finding", ["azygos_lobe", "hiatal_hernia"])
def test_a_new_or_a_known_finding_of_ones_own_joins_the_machine_labels(converted, finding):
    lines = (
        f"path,patient_id,report,{finding.title().replace('_', ' ')}",
        "a.png,1,Edema.,1",
        "b.png,2,Edema.,",
    )
    tables = converted(*lines, findings=[finding])
    assert labels_of(tables, "a.png")[finding] == "pos certain"
    assert len(labels_of(tables, "a.png")) == 15 and len(labels_of(tables, "b.png")) == 14
    filled = converted(*lines, findings=[finding], blanks="negative")
    assert labels_of(filled, "b.png")[finding] == "neg certain"
