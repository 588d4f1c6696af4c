import pytest

from tadect.cli.layout import Layout
from tadect.schema.errors import InputError


def having(config, *names, **changes):
    return Layout(config(datasets={name: {"root": name} for name in names}, **changes))


def test_with_no_dataset_everything_is_planned(config):
    assert Layout(config()).datasets == ["chexpert", "mimic", "mscxr", "vindr", "ctrate"]


def test_with_some_datasets_the_others_are_left_out_and_named(config):
    layout = having(config, "mimic")
    assert list(layout.methods) == layout.datasets == ["mimic"]
    assert layout.split_settings("mimic") == {}
    assert not layout.run_files("box_occlusion.parquet", boxed_only=True)
    for key in ("chexpert", "ctrate", "mscxr"):
        assert f"`datasets.{key}.root` is not set" in " ".join(layout.omissions())


def test_boxes_alone_are_converted_but_give_no_runs(config):
    layout = having(config, "mscxr", "vindr")
    assert (layout.converted, layout.datasets) == (["mscxr", "vindr"], ["vindr"])
    with pytest.raises(InputError, match="needs runs"):
        layout.scored_files()


def test_methods_share_a_cache_unless_their_images_differ(config):
    methods = {"slices64": {"images": {"slices": 64}}}
    runs = {name: ["tadect", "direct", "slices64"] for name in ("mimic", "ctrate")}
    layout = having(config, "mimic", "ctrate", methods=methods, runs=runs)
    assert layout.caches("mimic") == ["448px"]
    assert layout.caches("ctrate") == [f"448px_{n}slices_-1000to400hu" for n in (32, 64)]


def test_a_manifest_is_of_radiographs_unless_the_config_says_ct(config):
    datasets = {"manifest": {"root": "a"}, "manifest_ct": {"root": "b", "modality": "ct"}}
    layout = Layout(config(datasets=datasets, runs={name: ["tadect"] for name in datasets}))
    assert [layout.source(name).modality for name in datasets] == ["cxr", "ct"]
    assert layout.run("manifest_ct", "tadect").training.steps == 40_000
