import pandas as pd
import pytest

from tadect.planning.paper_layout import PaperLayout
from tadect.schema.errors import InputError


def having(config, *names, **changes):
    return PaperLayout(config(datasets={name: {"root": name} for name in names}, **changes))


def test_with_no_dataset_everything_is_planned(config):
    layout = PaperLayout(config(datasets={"nih": {"root": None}}))
    assert layout.datasets == ["chexpert", "mimic", "mscxr", "vindr", "ctrate", "iu", "nih"]
    assert not layout.trained_on("nih")


def test_a_dataset_of_boxes_can_also_be_a_shifts_target(config):
    tested = {"evidence": {"boxes": {"iu": ["nih"]}}, "shifts": {"pairs": [["iu", "nih"]]}}
    layout = having(config, "iu", "nih", runs={"iu": ["tadect", "no_cf"]}, **tested)
    assert layout.box_tests() == [("iu", "tadect", "nih"), ("iu", "no_cf", "nih")]
    assert layout.shift_tests() == [("iu", "tadect", "nih")]
    assert {"table7", "table9", "figure3", "figure4", "figure6"} <= set(layout.targets())


def test_with_some_datasets_the_others_are_left_out_and_named(config):
    layout = having(config, "mimic")
    assert list(layout.methods) == layout.datasets == ["mimic"]
    assert layout.split_settings("mimic") == {}
    assert not layout.box_files()
    for key in ("chexpert", "ctrate", "mscxr"):
        assert f"`datasets.{key}.root` is not set" in " ".join(layout.omissions())


def test_boxes_alone_are_converted_but_give_no_runs(config):
    layout = having(config, "mscxr", "vindr")
    assert (layout.converted, layout.datasets) == (["mscxr", "vindr"], ["vindr"])
    with pytest.raises(InputError, match="needs runs"):
        layout.inputs("table3")


def test_methods_share_a_cache_unless_their_images_differ(config):
    methods = {"slices64": {"images": {"slices": 64}}}
    runs = {name: ["tadect", "direct", "slices64"] for name in ("mimic", "ctrate")}
    layout = having(
        config, "mimic", "ctrate", methods=methods, runs=runs, generator_defaults={"enabled": False}
    )
    assert layout.caches("mimic") == ["448px"]
    assert layout.caches("ctrate") == [f"448px_{n}slices_-1000to400hu" for n in (32, 64)]


def test_a_manifest_is_of_radiographs_unless_the_config_says_ct(config):
    datasets = {"manifest": {"root": "a"}, "manifest_ct": {"root": "b", "modality": "ct"}}
    layout = PaperLayout(config(datasets=datasets, runs={name: ["tadect"] for name in datasets}))
    assert [layout.source(name).modality for name in datasets] == ["cxr", "ct"]
    assert layout.run("manifest_ct", "tadect").training.steps == 40_000


def test_all_holds_only_the_targets_that_the_datasets_allow(config):
    layout = having(config, "mimic")
    assert set(PaperLayout(config()).targets()) - set(layout.targets()) == {
        "nadm_table7",
        *("table7", "table9", "figure3", "figure4", "figure6"),
    }
    with pytest.raises(InputError, match="table9 has nothing to show"):
        layout.inputs("table9")


def test_a_method_that_no_analysis_names_joins_table3_and_an_ablation_does_not(config):
    layout = having(config, "mimic", methods={"mine": {}}, runs={"mimic": ["no_cf", "mine"]})
    assert layout.analyses["findings"] == {"mimic": ["mine"]}


def test_a_shifts_target_is_cached_for_the_methods_that_visit_it(config):
    methods, runs = {"direct": {"images": {"size": 224}}}, {"ctrate": []}
    layout = having(
        config, "mimic", "ctrate", methods=methods, runs=runs, generator_defaults={"enabled": False}
    )
    assert [name[:5] for name in layout.caches("ctrate")] == ["224px", "448px"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"analyses": {"shifts": ["tadekt"]}}, "analyses.shifts.*Did you mean 'tadect'"),
        ({"shifts": {"pairs": [["mimic", "mimic"]]}}, "must differ"),
        ({"shifts": {"pairs": [["mimic", "mscxr"]]}}, "belongs under `evidence.boxes`"),
        ({"shifts": {"pairs": [["nih", "mimic"]]}}, "nih is only tested on"),
        ({"evidence": {"boxes": {"mimic": ["chexpert"]}}}, "chexpert has no boxes"),
        ({"gaming": {"shrinkage": 1.5}}, "gaming.shrinkage"),
    ],
)
def test_an_analysis_that_cannot_be_is_refused_before_any_job(config, changes, message):
    with pytest.raises(InputError, match=message):
        PaperLayout(config(**changes))


@pytest.mark.parametrize(
    ("method", "differences"),
    [
        ("direct", {"model.summary_tokens": 0}),
        ("no_dual", {"objective.minimax_weight": 0}),
        ("single", {"objective.extractors": ("chexpert",)}),
        ("no_mask", {"objective.anchor_gate": False}),
        ("no_cf", {"objective.counterfactual_weight": 0}),
        ("no_comp", {"objective.completeness_weight": 0}),
        ("grounding", {"objective.minimax_weight": 0, "objective.completeness_weight": 0}),
        ("mixed_grid", {"objective.counterfactual.grids": (3, 7)}),
        ("slices64", {"images.slices": 64}),
        ("blank_negative", {"labels.blanks": "negative"}),
    ],
)
def test_each_method_differs_from_tadect_as_the_paper_says(config, method, differences):
    layout = PaperLayout(config())
    full, own = (
        pd.json_normalize(layout.run("ctrate", name).model_dump()).to_dict("records")[0]
        for name in ("tadect", method)
    )
    assert {key: value for key, value in own.items() if value != full[key]} == differences
