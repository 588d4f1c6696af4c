import pandas as pd
import pytest

from tadect.cli import main


@pytest.mark.parametrize("name", ["chexpert", "mimic", "mscxr", "vindr", "ctrate"])
def test_convert_writes_four_tables_with_text_ids_and_only_reads_the_release(
    phantoms, tmp_path, name
):
    root = phantoms / "raw" / name
    before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}
    main(["convert", name, str(root), "--out", str(tmp_path)])
    assert {p.stem for p in tmp_path.glob("*.parquet")} == {"studies", "images", "tuples", "boxes"}
    assert pd.read_parquet(tmp_path / "studies.parquet").study_id.dtype == "str"
    assert {path: path.stat().st_mtime_ns for path in root.rglob("*")} == before


def test_a_wrong_folder_gives_one_line(tmp_path):
    with pytest.raises(SystemExit, match=r"^tadect: CT-RATE is missing: .* Get it from https\S+$"):
        main(["convert", "ctrate", str(tmp_path), "--out", str(tmp_path / "out")])
