import numpy as np

from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.contact_sheet import contact_sheet


def test_each_box_is_drawn_on_its_finding_with_the_side_that_the_page_marks(phantoms):
    cache = ImageCache(phantoms / "cache/vindr/index.parquet")
    figure = contact_sheet("vindr", phantoms / "data/vindr", cache, synthetic=True)
    assert "synthetic" in figure.get_suptitle()
    seen = 0
    for axes in figure.axes:
        marks = {text.get_text(): text.get_position()[0] for text in axes.texts}
        assert marks["R"] < 0.5 < marks["L"]
        for box, label in zip(axes.patches, list(marks)[2:], strict=True):
            x, y = box.get_center()
            if label.startswith(("consolidation", "pleural_effusion")):
                assert ("right_" in label) == (x < 0.5)
                pixels = np.asarray(axes.images[0].get_array())
                assert pixels[int(48 * y), int(48 * x)] > 1.5 * pixels[18, 12:14].min()
                seen += 1
    assert seen > 2
