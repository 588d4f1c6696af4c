import pandas as pd
import pytest

from tadect.cli import main


def test_convert_writes_the_four_tables_with_text_ids(phantoms, tmp_path):
    main(["convert", "mscxr", str(phantoms / "raw/mscxr"), "--out", str(tmp_path)])
    assert {path.stem for path in tmp_path.iterdir()} == {"studies", "images", "tuples", "boxes"}
    assert pd.read_parquet(tmp_path / "studies.parquet").study_id[0].startswith("5000")


def test_a_wrong_folder_gives_one_line(tmp_path):
    with pytest.raises(SystemExit, match=r"^tadect: CT-RATE is missing: .* Get it from https\S+$"):
        main(["convert", "ctrate", str(tmp_path), "--out", str(tmp_path / "out")])
