import shutil

import nibabel
import numpy as np
import pytest

from tadect.config.run import ImageSettings
from tadect.config.workflow import DatasetSettings
from tadect.datasets import ctrate
from tadect.datasets.images import ImageSource
from tadect.datasets.release import read_table


def test_valid_is_the_test_split_and_heads_are_dropped(phantoms):
    studies = read_table(phantoms / "data/ctrate", "studies")
    assert studies.split.value_counts().to_dict() == {"train": 96, "test": 24}
    assert set(studies[studies.split == "test"].patient_id) == {f"valid_{n}" for n in range(1, 13)}
    assert not studies.findings.str.contains("Not given").any()


def test_a_scan_has_18_labels_however_many_reconstructions(phantoms):
    assert read_table(phantoms / "data/ctrate", "images").study_id.duplicated().any()
    assert set(read_table(phantoms / "data/ctrate", "tuples").study_id.value_counts()) == {18}


def test_v1_and_v2_give_the_same_volume(phantoms, tmp_path):
    v2, v1 = phantoms / "raw/ctrate", shutil.copytree(phantoms / "raw/ctrate", tmp_path / "v1")
    (v1 / "dataset/train_fixed").rename(v1 / "dataset/train")
    path = v1 / "dataset/train/train_1/train_1_a/train_1_a_1.nii.gz"
    volume = nibabel.load(path)
    nibabel.save(nibabel.Nifti1Image(np.asarray(volume.dataobj) + 1024, volume.affine), path)

    def first_volume(root):
        rows = ctrate.read(root, DatasetSettings()).images.set_index("image_id")
        return ImageSource(root, ImageSettings(size=48, slices=4)).load(rows.loc["train_1_a_1"])

    np.testing.assert_allclose(first_volume(v1), first_volume(v2), atol=1e-6)
    # Soft tissue was drawn at 30 HU.
    assert first_volume(v2)[:, 10, 24].mean() == pytest.approx(1030 / 1400, abs=0.03)
