import json
import tarfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tadect.config.workflow import DatasetSettings
from tadect.datasets import iu
from tadect.datasets.iu import mesh_tuples
from tadect.schema.errors import InputError
from tadect.schema.tables import conform

# Invented studies: findings, impression and codes.
STUDIES = {
    1: ("Clear lungs.", "Normal.", ["normal"]),
    2: ("", "Left basilar opacity.", ["Opacity/lung/ base /left", "Cardiomegaly/mild"]),
    3: ("Limited.", "", ["No Indexing"]),
}
IMAGES = {"CXR1_1_IM-0001-4001": 1, "CXR2_IM-0002-1001": 2, "CXR3_IM-0003-0001-0002": 3}


@pytest.fixture
def nlm(tmp_path):
    root = tmp_path / "nlm"
    (root / "ecgen-radiology").mkdir(parents=True)
    for uid, (findings, impression, codes) in STUDIES.items():
        majors = "".join(f"<major>{code}</major>" for code in codes)
        (root / f"ecgen-radiology/{uid}.xml").write_text(
            f'<eCitation><uId id="CXR{uid}"/><Abstract>'
            f'<AbstractText Label="INDICATION">Pneumonia.</AbstractText>'
            f'<AbstractText Label="FINDINGS">{findings}</AbstractText>'
            f'<AbstractText Label="IMPRESSION">{impression}</AbstractText></Abstract>'
            f"<MeSH>{majors}<automatic>Pneumonia</automatic></MeSH></eCitation>"
        )
    for image in IMAGES:
        (root / f"{image}.png").touch()
    return root


@pytest.fixture
def kaggle(tmp_path):
    root = tmp_path / "kaggle"
    (root / "images/images_normalized").mkdir(parents=True)
    rows = [(uid, ";".join(codes), *texts) for uid, (*texts, codes) in STUDIES.items()]
    reports = pd.DataFrame(rows, columns=["uid", "MeSH", "findings", "impression"])
    reports.to_csv(root / "indiana_reports.csv", index=False)
    names = [f"{uid}_{image[image.index('IM-') :]}.dcm.png" for image, uid in IMAGES.items()]
    views = pd.DataFrame({"uid": list(STUDIES), "filename": names, "projection": "Frontal"})
    views.to_csv(root / "indiana_projections.csv", index=False)
    for name in names:
        (root / "images/images_normalized" / name).touch()
    return root


def tables(root, **source):
    release = iu.read(root, DatasetSettings(**source))
    kinds = ("studies", "images", "tuples")
    return {k: conform(getattr(release, k), k).drop(columns="path", errors="ignore") for k in kinds}


def test_the_archive_the_folder_and_the_kaggle_edition_agree(nlm, kaggle):
    unpacked = tables(nlm)
    with tarfile.open(nlm / "NLMCXR_reports.tgz", "w:gz") as archive:
        archive.add(nlm / "ecgen-radiology", "ecgen-radiology")
    assert len(unpacked["images"]) == 3
    for other in (tables(nlm), tables(kaggle)):
        for kind, table in unpacked.items():
            pd.testing.assert_frame_equal(other[kind], table)


def test_uncoded_concepts_are_negative_but_an_unindexed_study_has_no_labels(nlm):
    tuples = tables(nlm)["tuples"]
    assert set(tuples.study_id) == {"CXR1", "CXR2"}
    assert list(tuples[tuples.concept == "pneumonia"].polarity) == ["neg", "neg"]
    assert list(tuples[(tuples.study_id == "CXR1") & (tuples.polarity == "pos")].concept) == [
        "no_finding"
    ]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("Pleural Effusion/left/small", {("global", "left", "")}),
        ("Opacity/lung/base", {("global", "", "lower")}),
        ("Nodule/lung/lingula", {("global", "left", "middle"), ("left_middle", "left", "middle")}),
        (
            "Pulmonary Atelectasis/base/bilateral",
            {
                ("global", "right,left", "lower"),
                ("right_lower", "right", "lower"),
                ("left_lower", "left", "lower"),
            },
        ),
        ("Opacity/ribs/left", set()),
        ("Subcutaneous  Emphysema", set()),
    ],
)
def test_a_codes_side_and_zone_are_kept(code, expected):
    positive = mesh_tuples({"s": [code]}).query("polarity == 'pos'")
    places = positive[["anatomy_region_id", "side", "zone"]].fillna("")
    assert set(places.itertuples(index=False, name=None)) == expected


def test_r2gens_file_sets_the_split(nlm, tmp_path):
    parts = {"train": [{"id": "CXR2_IM-0002"}], "val": [{"id": "CXR1_1_IM-0001"}], "test": []}
    (tmp_path / "annotation.json").write_text(json.dumps(parts))
    studies = tables(nlm, split_file=tmp_path / "annotation.json")["studies"]
    assert dict(zip(studies.study_id, studies.split, strict=True)) == {
        "CXR1": "validate",
        "CXR2": "train",
    }


def test_r2gens_split_has_all_its_real_studies_with_two_images_each(real_data):
    if not (root := real_data / "openi-full").is_dir():
        pytest.skip("the copy of Open-i with both views is absent")
    found = tables(root, split_file=root / "annotation.json")
    assert dict(found["studies"].split.value_counts()) == {
        "train": 2069,
        "test": 590,
        "validate": 296,
    }
    views = found["images"].groupby("study_id").view.agg(lambda own: tuple(sorted(own)))
    assert dict(views.value_counts()) == {("frontal", "lateral"): 2955}


def test_r2gens_images_are_a_studys_first_two_whatever_their_views(kaggle, tmp_path):
    names = [f"1_IM-0001-{number}001.dcm.png" for number in (1, 2, 3)]
    symmetric = np.tile(
        np.uint8([200] * 3 + [20] * 10 + [250] * 6 + [20] * 10 + [200] * 3), (32, 1)
    )
    for path in (kaggle / "images/images_normalized").iterdir():
        path.unlink()
    for name, pixels in zip(names, (symmetric.T, symmetric, symmetric), strict=True):
        Image.fromarray(pixels).save(kaggle / "images/images_normalized" / name)
    views = pd.DataFrame({"filename": names, "projection": ["Lateral", "Lateral", "Frontal"]})
    views.to_csv(kaggle / "indiana_projections.csv")
    parts = {"train": [{"id": "CXR1_IM-0001"}], "val": [], "test": []}
    (tmp_path / "annotation.json").write_text(json.dumps(parts))
    images = tables(kaggle, split_file=tmp_path / "annotation.json")["images"]
    assert dict(zip(images.image_id.str[-4:], images.view, strict=True)) == {
        "1001": "lateral",
        "2001": "frontal",
    }


def test_a_truncated_report_is_named(nlm):
    (nlm / "ecgen-radiology/2.xml").write_text("<eCitation>")
    with pytest.raises(InputError, match=r"2\.xml is not XML"):
        tables(nlm)


def test_real_labels_equal_those_that_negbios_authors_derived(real_data):
    found = tables(real_data / "openi")
    assert found["images"].query("view == 'frontal'").study_id.nunique() == 2712
    theirs = pd.read_csv(real_data / "openi/mesh_labels.csv", index_col="filename")
    theirs = theirs[theirs.index.isin(found["tuples"].study_id)]
    rows = found["tuples"][found["tuples"].study_id.isin(theirs.index)]
    for column, concept in {
        "normal": "no_finding",
        "Atelectasis": "atelectasis",
        "Consolidation": "consolidation",
        "Edema": "edema",
        "Pneumonia": "pneumonia",
    }.items():
        ours = rows[(rows.concept == concept) & (rows.polarity == "pos")].study_id
        assert set(ours) == set(theirs.index[theirs[column] == 1]), concept


def test_studies_without_an_image_or_a_section_are_kept_and_masks_stay_in_the_text(nlm):
    (nlm / "CXR2_IM-0002-1001.png").unlink()
    report = nlm / "ecgen-radiology/1.xml"
    masked = report.read_text().replace("Clear lungs.", "XXXX are clear.")
    report.write_text(masked.replace("Normal.", "XXXX."))
    found = tables(nlm)
    assert found["studies"][["findings", "impression"]].fillna("-").to_numpy().tolist() == [
        ["XXXX are clear.", "-"],
        ["-", "Left basilar opacity."],
        ["Limited.", "-"],
    ]
    assert list(found["images"].study_id) == ["CXR1", "CXR3"]
    # Its code has stray spaces.
    assert "left_lower" in set(found["tuples"].anatomy_region_id)
