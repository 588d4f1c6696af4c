import builtins
import io
import os
from pathlib import Path

import pytest

from tadect.config.workflow import DatasetSettings, PhantomSettings
from tadect.datasets import raw_tables as watching
from tadect.datasets.catalog import DATASETS
from tadect.datasets.phantoms import write_phantoms
from tadect.datasets.raw_tables import RECORD, edited_digest, raw_tables
from tadect.datasets.release import convert, read_release

SOURCE = DatasetSettings()
HEADER = "path,patient_id,split,edema\n"
EDITIONS = [
    (name, edition)
    for name, dataset in DATASETS.items()
    for edition in (None, *dataset.editions)
    if name != "manifest"
]


@pytest.mark.parametrize(("name", "edition"), EDITIONS)
def test_the_watched_tables_are_all_that_the_reader_opens_besides_images(
    name, edition, tmp_path, monkeypatch
):
    write_phantoms(name, tmp_path, PhantomSettings(studies=20, size=32, edition=edition))
    opened, real_open = set(), io.open

    def recording(file, *arguments, **options):
        if isinstance(file, str | Path) and Path(file).is_relative_to(tmp_path):
            opened.add(Path(file))
        return real_open(file, *arguments, **options)

    with monkeypatch.context() as patched:
        patched.setattr(io, "open", recording)
        patched.setattr(builtins, "open", recording)
        patched.setattr("tarfile.bltn_open", recording)
        read_release(name, tmp_path, SOURCE, quick=True)
    watched = set(raw_tables(name, tmp_path, SOURCE).values())
    assert opened and opened <= watched
    assert not {path.suffix for path in watched} & {".jpg", ".png", ".dcm", ".dicom"}


def test_tables_that_the_config_names_outside_the_root_are_watched(tmp_path):
    names = ["plus.csv", "chexbert_labels/impression_fixed.json", "test/CheXpert/test_labels.csv"]
    for name in (*names, "notes.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    source = DatasetSettings(reports=tmp_path / "plus.csv", test_set=tmp_path / "test")
    found = raw_tables("chexpert", tmp_path / "gone", source)
    assert set(found.values()) == {tmp_path / name for name in names}
    source = DatasetSettings(split_file=tmp_path / "plus.csv")
    assert list(raw_tables("iu", tmp_path / "gone", source).values()) == [tmp_path / "plus.csv"]


@pytest.fixture
def manifest(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text(f"{HEADER}a.png,p1,train,0\n")
    convert("manifest", path, SOURCE, tmp_path / "data")
    return path


def digest(manifest):
    return edited_digest("manifest", manifest, SOURCE, manifest.with_name("data"))


def test_an_edit_is_seen_though_it_keeps_the_size_and_the_date(manifest):
    before = manifest.stat()
    assert digest(manifest) is None
    manifest.write_text(f"{HEADER}a.png,p1,train,1\n")
    os.utime(manifest, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (edited := digest(manifest))
    convert("manifest", manifest, SOURCE, manifest.with_name("data"))
    assert digest(manifest) == edited
    manifest.unlink()
    assert digest(manifest) == edited


def test_a_touched_table_is_read_once_and_is_no_change(manifest, monkeypatch):
    os.utime(manifest, (2e9, 2e9))
    assert digest(manifest) is None
    monkeypatch.setattr(watching, "file_digest", lambda *_: pytest.fail("It was read again."))
    assert digest(manifest) is None


@pytest.mark.parametrize(("seconds_later", "edited"), [(-10, False), (10, True)])
def test_without_a_record_a_table_is_edited_if_it_is_newer_than_its_conversion(
    manifest, seconds_later, edited
):
    folder = manifest.with_name("data")
    (folder / RECORD).unlink()
    os.utime(manifest, (0, (folder / "conversion.json").stat().st_mtime + seconds_later))
    assert bool(first := digest(manifest)) == edited
    convert("manifest", manifest, SOURCE, folder)
    assert digest(manifest) == first
