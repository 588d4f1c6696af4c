import struct
import zlib
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from tadect.files.images.checks import ImageError
from tadect.files.images.loading import load_radiograph

RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)


def encoded(pixels, kind):
    file = BytesIO()
    Image.fromarray(pixels).save(file, kind)
    return file.getvalue()


def png_that_claims(side):
    small = encoded(RAMP, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + small[24:29]
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


@pytest.mark.parametrize("top", [255, 4095, 8191, 16383, 32767, 65535])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_files_of_one_picture_with_8_or_12_to_16_bits_agree(tmp_path, name, top):
    pixels = np.rint(RAMP / 255 * top).astype(np.uint8 if top == 255 else np.uint16)
    Image.fromarray(pixels).save(tmp_path / name)
    np.testing.assert_allclose(load_radiograph(tmp_path / name, 16)[0], RAMP / 255, atol=2e-4)


def test_a_box_in_shares_covers_the_same_finding_after_any_resize(tmp_path):
    pixels = np.zeros((1600, 1200), np.uint8)
    pixels[200:600, 150:450] = 255
    Image.fromarray(pixels).save(tmp_path / "a.jpg")
    for size in (16, 448):
        rows, columns = np.nonzero(load_radiograph(tmp_path / "a.jpg", size)[0] > 0.5)
        edges = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / size
        np.testing.assert_allclose(edges, [150 / 1200, 200 / 1600, 450 / 1200, 600 / 1600])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "missing"),
        (b"", "zero bytes"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (b"403 Forbidden", "truncated or damaged"),
        (encoded(np.tile(RAMP, (9, 9)), "JPEG")[:-300], "truncated or damaged"),
        (encoded(np.tile(RAMP, (9, 9)), "PNG")[:-60], "truncated or damaged"),
        (encoded(RAMP * 0, "JPEG"), "blank"),
        (png_that_claims(9000), "too large"),
        (png_that_claims(60_000), "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_has_a_reason_and_no_stand_in(tmp_path, content, reason):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(ImageError, match=reason):
        load_radiograph(tmp_path / "a.jpg", 8)
