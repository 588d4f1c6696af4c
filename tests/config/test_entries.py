import pytest

from tadect.planning.costs import costs
from tadect.planning.paper_layout import PaperLayout
from tadect.schema.errors import InputError


def test_a_variant_takes_an_overlays_changes_to_the_entry_that_it_is_like(config):
    layout = PaperLayout(config(generators={"nadm": {"model": {"width": 64}}}))
    found = layout.generator("mimic", "nadm_no_we")
    assert (found.options.width, found.options.word_weights, found.text.rarest) == (64, "equal", 10)
    assert layout.generator("iu", "nadm").images.views == "both"


def test_in_a_shift_continual_tuning_never_sees_the_target(config):
    layout = PaperLayout(config())
    assert layout.generator("mimic", "continual").domains == ("chexpert", "ctrate")
    assert len(layout.report_shifts()) == 4
    for source, _, run, target in layout.report_shifts():
        assert {source, target, *layout.generator(source, run).domains} == {
            "chexpert",
            "mimic",
            "ctrate",
        }
        assert target not in layout.generator(source, run).domains


def test_a_baseline_that_is_switched_off_is_neither_run_nor_cached_for(config):
    on, off = (
        PaperLayout(config(generators={"ct2rep": {"enabled": is_on}})) for is_on in (True, False)
    )
    assert set(on.compared["ctrate"]) - set(off.compared["ctrate"]) == {"ct2rep"}
    assert set(on.caches("ctrate")) - set(off.caches("ctrate")) == {"480px_240slices_-1000to200hu"}


def test_the_plan_has_a_row_for_each_generator(config):
    jobs = [("train_generator", {"dataset": "ctrate", "method": "ct2rep", "seed": "1"})]
    row = costs(PaperLayout(config()), jobs).iloc[0]
    assert (row.rule, row.gpu_hours) == ("ct2rep", pytest.approx(20 * 25_700 / 2 * 0.35 / 3600))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"nadm": {"model": {"memroy": 3}}}, "generators.nadm.*Did you mean 'memory'"),
        ({"mine": {"like": "nadn"}}, "Did you mean 'nadm'"),
        ({"nadm": {"like": "nadm_no_se"}}, "leads back"),
        ({"r2gen": {"architecture": "r2gne"}}, "Did you mean 'r2gen'"),
        ({"r2gen": {"datasets": ["mimc"]}}, "Did you mean 'mimic'"),
        ({"r2gen": {"vision": None}}, "needs `vision`"),
        ({"tadect": {"like": "r2gen"}}, "is taken"),
        ({"mine": {"architecture": "outputs", "datasets": ["mimic"], "file": "f"}}, "section"),
    ],
)
def test_a_faulty_entry_is_named(config, changes, said):
    with pytest.raises(InputError, match=said):
        PaperLayout(config(generators=changes))


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ({}, (100, 60)),
        ({"training": {"epochs": 7}}, (7, 60)),
        ({"training": {"epochs": 7}, "by_dataset": {"iu": {"training": {"epochs": 8}}}}, (8, 60)),
    ],
)
def test_a_variants_own_keys_beat_its_parents_by_dataset(config, own, expected):
    generators = {"child": {"like": "r2gen", **own}, "grandchild": {"like": "child"}}
    layout = PaperLayout(config(generators=generators))
    for name in generators:
        found = layout.generator("iu", name)
        assert (found.training.epochs, found.text.longest) == expected
    assert layout.generator("iu", "r2gen").training.epochs == 100
