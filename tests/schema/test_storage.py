import pandas as pd
import pytest

from tadect.schema import storage
from tadect.schema.errors import InputError


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), storage.atomic(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("table.csv", "old")]


def test_a_file_from_a_later_release_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setitem(storage.FORMAT_VERSIONS, "reports", 99)
        storage.write_parquet(pd.DataFrame({"report": ["NA"]}), tmp_path / "r.parquet", "reports")
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        storage.read_parquet(tmp_path / "r.parquet", "reports")


def test_a_file_of_another_kind_is_refused(tmp_path):
    storage.write_json({}, tmp_path / "run.json", "counts")
    with pytest.raises(InputError, match="not a tadect 'run' file"):
        storage.read_json(tmp_path / "run.json", "run")
