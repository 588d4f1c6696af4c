import pytest

from tadect.planning.costs import costs
from tadect.planning.plan import Plan
from tadect.schema.errors import InputError


def test_a_variant_takes_an_overlays_changes_to_the_entry_that_it_is_like(config):
    changes = {"model": {"width": 64}, "by_dataset": {"mimic": {"text": {"rarest": 7}}}}
    plan = Plan(config(generators={"nadm": changes}))
    found = plan.methods.get("mimic", "nadm_no_we").settings
    assert (found.options.width, found.options.word_weights, found.text.rarest) == (64, "equal", 7)
    assert plan.methods.get("iu", "nadm").settings.images.views == "both"


def test_in_a_shift_continual_tuning_never_sees_the_target(config):
    plan = Plan(config())
    assert plan.methods.get("mimic", "continual").settings.domains == ("chexpert", "ctrate")
    assert len(plan.analyses.report_shifts()) == 4
    for source, _, run, target in plan.analyses.report_shifts():
        assert {source, target, *plan.methods.get(source, run).settings.domains} == {
            "chexpert",
            "mimic",
            "ctrate",
        }
        assert target not in plan.methods.get(source, run).settings.domains


def test_a_baseline_that_is_switched_off_is_neither_run_nor_cached_for(config):
    on, off = (Plan(config(generators={"ct2rep": {"enabled": is_on}})) for is_on in (True, False))
    assert set(on.analyses.shown["compared"]["ctrate"]) - set(
        off.analyses.shown["compared"]["ctrate"]
    ) == {"ct2rep"}
    assert set(on.caches.needed("ctrate")) - set(off.caches.needed("ctrate")) == {
        "480px_240slices_-1000to200hu"
    }


def test_a_generators_row_in_the_plan_costs_three_times_as_much_for_three_times_the_epochs(config):
    jobs = [("train_generator", {"dataset": "ctrate", "method": "ct2rep", "seed": "1"})]
    short, long = (
        costs(Plan(config(generators={"ct2rep": {"training": {"epochs": epochs}}})), jobs).iloc[0]
        for epochs in (10, 30)
    )
    assert short.rule == "ct2rep" and short.gpu_hours > 0
    assert long.gpu_hours == pytest.approx(3 * short.gpu_hours)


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
        Plan(config(generators=changes))


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ({}, (11, 33)),
        ({"training": {"epochs": 7}}, (7, 33)),
        ({"training": {"epochs": 7}, "by_dataset": {"iu": {"training": {"epochs": 8}}}}, (8, 33)),
    ],
)
def test_a_variants_own_keys_beat_its_parents_by_dataset(config, own, expected):
    generators = {"child": {"like": "r2gen", **own}, "grandchild": {"like": "child"}}
    parent = {"by_dataset": {"iu": {"training": {"epochs": 11}, "text": {"longest": 33}}}}
    plan = Plan(config(generators={"r2gen": parent, **generators}))
    for name in generators:
        found = plan.methods.get("iu", name).settings
        assert (found.training.epochs, found.text.longest) == expected
    assert plan.methods.get("iu", "r2gen").settings.training.epochs == 11
