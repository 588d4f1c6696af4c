import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tadect.config.run import ImageSettings
from tadect.datasets.cache import building
from tadect.datasets.cache.building import fill_shard, list_shard, write_exclusions, write_index
from tadect.datasets.cache.naming import in_shard, scaling_note, shard_names
from tadect.datasets.cache.reading import ImageCache
from tadect.datasets.cohort import Cohort
from tadect.files.images import intensity
from tadect.files.images.loading import load_original
from tadect.schema.errors import InputError
from tadect.schema.storage import read_table, write_parquet
from tadect.workflow.plan import Plan

SETTINGS = ImageSettings(size=48, slices=4)


@pytest.fixture
def root(phantoms, tmp_path):
    return shutil.copytree(phantoms / "raw/mimic", tmp_path / "raw")


@pytest.fixture
def tables(phantoms, tmp_path):
    return shutil.copytree(phantoms / "data/mimic", tmp_path / "mimic")


@pytest.fixture
def examples(tables):
    return read_table(tables, "splits")


@pytest.fixture
def decoded(monkeypatch):
    """The paths of the originals that the cache has asked for."""
    paths = []

    def load(root, row, settings):
        paths.append(row["path"])
        return load_original(root, row, settings)

    monkeypatch.setattr(building, "load_original", load)
    return paths


@pytest.mark.parametrize("name", ["mimic", "ctrate", "vindr"])
def test_the_cache_holds_the_used_images_alone_to_within_rounding(phantoms, name):
    cache = ImageCache(phantoms / "cache" / name / "index.parquet")
    used = read_table(phantoms / "data" / name, "splits")
    assert set(cache.image_ids) == set(used.image_id)
    assert len(used) < len(read_table(phantoms / "data" / name, "images"))
    for row in used.head(8).to_dict("records"):
        expected = load_original(phantoms / "raw" / name, row, SETTINGS)
        np.testing.assert_allclose(cache.load(row["image_id"]), expected, atol=0.501 / 255)


def test_shards_part_the_examples_by_patient(examples, tmp_path):
    shards = [in_shard(examples, name) for name in shard_names(5)]
    assert sorted(pd.concat(shards).image_id) == sorted(examples.image_id)
    assert sum(shard.patient_id.nunique() for shard in shards) == examples.patient_id.nunique()
    list_shard(examples, tmp_path / "002-of-005.txt")
    assert (tmp_path / "002-of-005.txt").read_text().split() == list(shards[1].path)


def test_with_the_originals_deleted_shards_can_be_rebuilt_or_recut(
    root, tables, examples, build_cache, tmp_path
):
    folder = tmp_path / "cache"
    before = build_cache(tables, root, folder, SETTINGS)
    shutil.rmtree(root)
    # A rerun that needs fewer images must not lose the others.
    fill_shard(examples.head(3), root, SETTINGS, folder / "001-of-001.receipt.parquet")
    receipts = [folder / f"{shard}.receipt.parquet" for shard in shard_names(3)]
    for receipt in receipts:
        fill_shard(examples, root, SETTINGS, receipt)
    write_index(tables, receipts, folder / "index.parquet")
    after = ImageCache(folder / "index.parquet")
    for image in examples.image_id:
        np.testing.assert_array_equal(after.load(image), before.load(image))


def test_only_a_changed_original_is_decoded_again(
    root, tables, examples, build_cache, decoded, tmp_path
):
    build_cache(tables, root, tmp_path / "cache", SETTINGS)
    decoded.clear()
    Image.fromarray(np.eye(48, dtype=np.uint8) * 255).save(root / examples.path[5], "PNG")
    cache = build_cache(tables, root, tmp_path / "cache", SETTINGS)
    assert decoded == [examples.path[5]]
    np.testing.assert_array_equal(cache.load(examples.image_id[5])[0], np.eye(48))


@pytest.mark.parametrize(("bits", "is_stale"), [(8, False), (11, False), (13, True), (15, True)])
def test_an_earlier_shard_is_filled_again_only_if_it_has_13_or_15_bit_pixels(
    bits, is_stale, config, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    ramp, top = np.linspace(0, 1, 48 * 48).reshape(48, 48), 2**bits - 1
    Image.fromarray(np.rint(top * ramp).astype(np.uint16)).save("a.png")
    Image.fromarray(np.rint(4095 * ramp).astype(np.uint16)).save("b.png")
    rows = pd.DataFrame({"image_id": ["a", "b"], "path": ["a.png", "b.png"]})
    rows = rows.assign(patient_id="p", view="frontal")
    caches = Plan(config(datasets={"manifest": {"root": "."}})).caches
    shard = "manifest", caches.name("manifest"), "001-of-001"
    receipt = tmp_path / caches.paths.shard_receipt(*shard)
    settings = ImageSettings(**caches.image_settings(*shard[:2]))
    write_parquet(rows, tmp_path / caches.examples(*shard[:2]), "splits")
    with monkeypatch.context() as earlier:
        earlier.setattr(intensity, "FULL_SCALES", (255, 1023, 4095, 16383, 65535))
        fill_shard(rows, tmp_path, settings, receipt)
    scaling_note(receipt).unlink()
    before, param = pd.read_parquet(receipt), caches.rescaling(*shard)
    assert (param != caches.datasets.image_root("manifest")) == is_stale

    fill_shard(rows, tmp_path, settings, receipt)
    assert list(pd.read_parquet(receipt).offset != before.offset) == [is_stale, False]
    assert ImageCache(receipt).load("a").max() > 0.9 or bits == 11
    assert caches.rescaling(*shard) == param


def test_a_killed_job_goes_on_from_its_last_save(
    root, tables, examples, build_cache, decoded, tmp_path
):
    folder = tmp_path / "cache"
    fill_shard(examples.head(100), root, SETTINGS, folder / "001-of-001.receipt.parquet")
    with (folder / "001-of-001.pixels").open("ab") as pixels:
        pixels.write(b"half an image")
    cache = build_cache(tables, root, folder, SETTINGS)
    assert len(decoded) == len(examples)
    expected = load_original(root, examples.iloc[-1], SETTINGS)
    np.testing.assert_allclose(cache.load(examples.image_id.iloc[-1]), expected, atol=0.002)


def test_damage_to_the_cache_is_an_error_and_not_a_wrong_image(phantoms, tmp_path):
    folder = shutil.copytree(phantoms / "cache/mimic", tmp_path / "cache")
    with (folder / "001-of-001.pixels").open("rb+") as pixels:
        pixels.write(bytes(1000))
    cache = ImageCache(folder / "index.parquet")
    with pytest.raises(InputError, match=r"001-of-001\.pixels is missing or damaged"):
        cache.load(cache.image_ids[0])


def test_bad_images_are_listed_with_reasons_and_leave_the_cohort(
    root, tables, examples, build_cache, tmp_path
):
    (root / examples.path[0]).unlink()
    (root / examples.path[1]).write_text("<html>Sign in</html>")
    cache = build_cache(tables, root, tmp_path / "cache", SETTINGS)
    listed = pd.read_csv(tables / "exclusions.csv")
    assert list(listed.path) == list(examples.path[:2])
    assert listed.reason.str[:10].tolist() == ["missing", "a web page"]
    assert set(Cohort.read("mimic", tables).examples.image_id) == set(examples.image_id[2:])
    assert set(cache.image_ids) == set(examples.image_id[2:])


def test_above_the_share_the_run_stops_and_then_retries_those_images_alone(
    root, tables, examples, build_cache, decoded, tmp_path
):
    path, folder = root / examples.path[0], tmp_path / "cache"
    path.rename(tmp_path / "away")
    with pytest.raises(InputError, match=r"1 of \d+ images.*cache\.max_excluded_share"):
        build_cache(tables, root, folder, SETTINGS, max_share=0.001)
    assert not list(folder.glob("*.receipt.parquet"))
    assert len(pd.read_csv(tables / "exclusions.csv")) == 1
    (tmp_path / "away").rename(path)
    decoded.clear()
    build_cache(tables, root, folder, SETTINGS, max_share=0.001)
    assert decoded == [examples.path[0]]


def test_a_gutted_test_split_stops_the_run_though_it_is_little_of_the_whole(
    root, tables, examples, build_cache, tmp_path
):
    for path in examples.path[examples.split == "test"][:8]:
        (root / path).unlink()
    with pytest.raises(InputError, match=r"33\.3% of 'test'"):
        build_cache(tables, root, tmp_path / "cache", SETTINGS, max_share=0.1)


def test_a_shard_that_is_not_downloaded_yet_is_not_recorded_as_done(examples, tmp_path):
    receipt = tmp_path / "cache/001-of-002.receipt.parquet"
    with pytest.raises(InputError, match="Finish the download"):
        fill_shard(examples, tmp_path / "nothing", SETTINGS, receipt)
    assert not receipt.exists()


def test_a_second_cache_may_not_lack_an_image_that_the_first_has(root, tables, examples, tmp_path):
    first, second = (tmp_path / f"{size}px/001-of-001.receipt.parquet" for size in (48, 8))
    fill_shard(examples, root, SETTINGS, first)
    write_exclusions(tables, [first], 0.05)
    (root / examples.path[0]).unlink()
    fill_shard(examples, root, ImageSettings(size=8), second)
    with pytest.raises(InputError, match="lacks 1 images"):
        write_index(tables, [second], second.with_name("index.parquet"))
