"""`tadect predict` on files as they leave a hospital's archive."""

import json
import shutil

import numpy as np
import pydicom
import pytest
from PIL import Image

from tadect.cli import main
from tadect.files.images.loading import load_radiograph


@pytest.fixture
def predict(repository, cases, tmp_path, capsys):
    """The run is of radiographs, and these tests are of how any file is read."""

    def run(name):
        options = ["--run", repository / "tests/released/16edeca/run", "--out", tmp_path / ".out"]
        main(["predict", *map(str, [cases / "images" / name, *options]), "--json", "--any-image"])
        return json.loads(capsys.readouterr().out)["predictions"]

    return run


@pytest.fixture
def plain(cases):
    return pydicom.dcmread(cases / "images/cr_plain.dcm")


def probabilities(prediction):
    return {finding["concept"]: finding["probability"] for finding in prediction["findings"]}


@pytest.mark.parametrize(
    ("name", "same", "said"),
    [
        ("ct_localizer", "ct_plain", "scout.dcm"),
        ("ct_dose_sheet", "ct_plain", "dose.dcm"),
        ("ct_enhanced.dcm", "ct_plain", ""),
        ("cr_rgb.dcm", "cr_plain.dcm", ""),
        ("float.tif", "cr_plain.dcm", ""),
        ("bits15.png", "bits8.png", ""),
        ("cr_inverse.dcm", "cr_plain.dcm", "it was inverted"),
        ("cr_lateral.dcm", "cr_plain.dcm", "the view is lateral"),
        ("mr_knee.dcm", "cr_plain.dcm", "the modality is MR"),
        ("mr_knee.dcm", "cr_plain.dcm", "the body part is KNEE"),
    ],
)
def test_the_same_picture_gives_the_same_result(predict, caplog, name, same, said):
    (expected,), (found,) = predict(same), predict(name)
    # Another depth, or an inversion, tips the pixels that lie halfway between two grey levels.
    tolerance = 0.01 if name in ("cr_rgb.dcm", "cr_inverse.dcm", "bits15.png") else 1e-6
    assert probabilities(found) == pytest.approx(probabilities(expected), abs=tolerance)
    assert said in caplog.text
    assert said or found["notices"] == expected["notices"]


def test_two_phases_are_predicted_apart(predict):
    (expected,), (first, second) = predict("ct_plain"), predict("ct_two_phases")
    assert probabilities(first) == probabilities(expected) != probabilities(second)
    assert "from b00.dcm to b15.dcm" in " ".join(second["notices"])
    assert first["overlay"] != second["overlay"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("ct_gap", "a gap of 45 mm between 06.dcm and 07.dcm"),
        ("ct_half_copied", "8 of its files can't be read: 08.dcm, 09.dcm, .* 15.dcm"),
        ("ct_8bit.nii.gz", "not in HU: its lowest value is 0, and air is -1000. Export it"),
    ],
)
def test_a_broken_volume_is_refused_in_one_line(predict, name, said):
    with pytest.raises(SystemExit, match=rf"\Atadect: .*{said}.*\Z"):
        predict(name)


def test_in_a_folder_the_rest_is_predicted_and_every_file_is_counted(
    predict, cases, tmp_path, capsys
):
    for name in ("ct_gap", "ct_localizer"):
        shutil.copytree(cases / "images" / name, tmp_path / name)
    for file in (tmp_path / "ct_gap").iterdir():
        header = pydicom.dcmread(file)
        header.SeriesInstanceUID = "2.25.9"
        header.save_as(file)
    shutil.copy(cases / "images/cr_plain.dcm", tmp_path)
    for name in ("empty.dcm", "scan.webp", "notes.txt"):
        (tmp_path / name).touch()
    with pytest.raises(SystemExit, match=r"Predicted: 2\. Unusable: 3\. Passed over: 2\."):
        predict(tmp_path)
    assert len(json.loads(capsys.readouterr().out)["predictions"]) == 2


def test_a_nearly_flat_image_is_pointed_out(predict, plain, tmp_path):
    plain.WindowCenter, plain.WindowWidth = 32768, 65536
    plain.save_as(tmp_path / "dark.dcm")
    assert "nearly flat" in predict(tmp_path / "dark.dcm")[0]["notices"][-1]


@pytest.mark.parametrize("top", [1, 2.5, 255, 4095])
def test_a_float_tiff_of_any_range_is_the_same_picture(plain, tmp_path, top):
    expected = plain.pixel_array / 4095
    Image.fromarray((top * expected).astype(np.float32)).save(tmp_path / "a.tif")
    np.testing.assert_allclose(load_radiograph(tmp_path / "a.tif", 32)[0], expected, atol=1e-6)


@pytest.mark.parametrize("name", ["a.png", "a.dcm"])
def test_a_saturated_marker_leaves_a_12_bit_image_as_it_was(plain, tmp_path, name):
    expected, marked = plain.pixel_array / 4095, plain.pixel_array.copy()
    marked[3:5, 3:6], expected[3:5, 3:6] = 65535, 1
    Image.fromarray(marked).save(tmp_path / "a.png")
    plain.set_pixel_data(marked, "MONOCHROME2", 16)
    plain.save_as(tmp_path / "a.dcm")
    np.testing.assert_allclose(load_radiograph(tmp_path / name, 32)[0], expected, atol=1e-6)


def test_monochrome1_that_also_says_inverse_is_inverted_once(predict, cases, tmp_path, caplog):
    expected = predict("cr_inverse.dcm")[0]["findings"]
    caplog.clear()
    header = pydicom.dcmread(cases / "images/cr_inverse.dcm")
    header.PhotometricInterpretation = "MONOCHROME1"
    header.save_as(tmp_path / "a.dcm")
    assert predict(tmp_path / "a.dcm")[0]["findings"] == expected
    assert "inverted" not in caplog.text
