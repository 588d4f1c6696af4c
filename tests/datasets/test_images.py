from itertools import permutations, product

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tadect.config.run import ImageSettings
from tadect.datasets.images import ImageSource, load_radiograph, load_volume
from tadect.schema.errors import InputError


def test_right_anterior_is_top_left_in_all_48_orientations(tmp_path):
    ras = np.full((6, 6, 2), -2000, np.int16)
    ras[-2:, -2:, 0] = 3000
    expected = np.zeros((2, 6, 6))
    expected[0, :2, :2] = 1
    for axes, flips in product(permutations(range(3)), product((1, -1), repeat=3)):
        stored = nibabel.Nifti1Image(ras, np.eye(4)).as_reoriented(np.transpose([axes, flips]))
        nibabel.save(stored, tmp_path / "v.nii")
        found = load_volume(tmp_path / "v.nii", ImageSettings(size=6, slices=2))
        np.testing.assert_array_equal(found, expected)


def test_8_and_16_bit_files_of_one_picture_agree(tmp_path):
    ramp = np.arange(256, dtype=np.uint8).reshape(16, 16)
    for name, pixels in (("8.png", ramp), ("16.png", ramp.astype(np.uint16) * 257)):
        Image.fromarray(pixels).save(tmp_path / name)
        np.testing.assert_allclose(load_radiograph(tmp_path / name, 16)[0], ramp / 255, atol=1e-6)


def test_a_login_page_saved_as_an_image_is_named(tmp_path):
    (tmp_path / "a.jpg").write_text("<html>Sign in</html>")
    source = ImageSource(tmp_path, ImageSettings(size=8))
    with pytest.raises(InputError, match=r"a\.jpg can't be read"):
        source.load(pd.Series({"path": "a.jpg", "view": "frontal"}))
