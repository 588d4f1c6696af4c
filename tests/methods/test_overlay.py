import numpy as np
from PIL import Image

from tadect.methods.overlay import MARGIN, SIDE, TITLE, save_overlay
from tadect.methods.predictor import Prediction


def test_a_heat_map_lies_over_its_own_part_of_the_image(tmp_path):
    heat = np.zeros((4, 4))
    heat[:2, 2:] = 1
    notices = ["A series named $\\frac{ is only text."]
    prediction = Prediction("a", [], None, notices, np.full((8, 8), 0.4), {"edema": heat})
    save_overlay(prediction, tmp_path / "a.png")
    sheet = Image.open(tmp_path / "a.png")

    def colour(panel, across, down):
        left = panel * (SIDE + 2 * MARGIN) + MARGIN
        return sheet.getpixel((left + int(across * SIDE), TITLE + int(down * SIDE)))

    # 0.55 of the grey level 102, and 0.45 of (252, 255, 164) or of (0, 0, 4).
    assert colour(0, 0.9, 0.1) == (102, 102, 102)
    np.testing.assert_allclose(colour(1, 0.9, 0.1), (169.5, 170.9, 129.9), atol=1)
    for corner in ((0.1, 0.1), (0.1, 0.9), (0.9, 0.9)):
        np.testing.assert_allclose(colour(1, *corner), (56.1, 56.1, 57.9), atol=1)
