import shutil

import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from tadect.config.workflow import validate
from tadect.methods.base import DryRun
from tadect.methods.savings import Savings
from tadect.methods.tadect.cost import encoded_share
from tadect.methods.tadect.counts import Flops, ModelCounts
from tadect.methods.tadect.dry_run import weightless_model
from tadect.methods.tadect.work import Conditions, Rates, StepWork, step_work
from tadect.models.cards import find_card
from tadect.planning.costs import costs, pricing_of, savings
from tadect.planning.plan import Plan
from tadect.schema.concepts import CHEXPERT_CONCEPTS
from tadect.schema.errors import InputError
from tadect.training.metrics_log import acceptance, step_seconds

JOB = "train", {"dataset": "mimic", "method": "tadect", "seed": "1"}
COUNTS = ModelCounts(
    slice_flops=Flops(100, 200),
    slice_bytes=10,
    patches=4,
    token_flops=Flops(10, 11),
    memory_token_flops=Flops(1, 2),
    pass_bytes=1000,
    layers=2,
    weight_bytes=0,
    trained_bytes=0,
)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shaped(config, **shape):
    """Return the paper's config with a decoder that needs no download."""
    pretraining = config("smoke")["decoder_pretraining"]
    decoder = {"weights": None, "shape": shape}
    return config(model={"decoder": decoder}, decoder_pretraining=pretraining)


@pytest.fixture
def work(config):
    """A step on 4 reports of 10 tokens, with 4 visual and 64 summary tokens each."""

    def counted(objective=None, **conditions):
        changes = {"training": {"batch": 4, "micro_batch": 2}, "objective": objective or {}}
        settings = validate(config(**changes)).run("tadect", "cxr")
        return step_work(settings, COUNTS, Conditions(lengths=(10,), **conditions))

    return counted


def test_a_plain_step_recomputes_everything_and_decodes_each_micro_batch(work):
    step = work(is_fast=False, slices=3)
    assert step.vision_flops == 4 * 3 * 2 * (100 + 100 + 200)
    assert step.text_flops == 40 * (10 + 10 + 11) + 4 * 68 * 3
    assert step.passes == 2 * 10


@pytest.mark.parametrize(
    ("saved", "memory", "forward_passes"),
    [(Savings(False, False), 1e9, 4), (Savings(True, False), 1e9, 3), (Savings(), 1e9, 2)],
)
def test_each_saving_takes_one_forward_pass_off_an_image(work, saved, memory, forward_passes):
    step = work(savings=saved, memory_bytes=memory)
    assert step.vision_flops == 4 * (forward_passes * 100 + 2 * 200)


@pytest.mark.parametrize(
    ("objective", "conditions", "passes"),
    [
        ({}, {"acceptance": 0}, 10),
        ({}, {"acceptance": 1}, 1),
        ({}, {"acceptance": 1, "savings": Savings(drafts=False)}, 10),
        ({}, {"gpus": 2}, 20),
        ({"decode_every": 4}, {}, 2.5),
        ({"minimax_weight": 0}, {}, 0),
    ],
)
def test_decoding_passes_by_hand(work, objective, conditions, passes):
    assert work(objective, **conditions).passes == passes


@pytest.mark.parametrize(
    ("tokens", "is_fast", "seconds"), [(1, True, 10), (300, True, 30), (1, False, 14)]
)
def test_a_pass_is_bound_by_bytes_or_flops_or_launches(tokens, is_fast, seconds):
    step = StepWork(500, 200, 3, np.array([tokens]), is_fast)
    phases = step.seconds(COUNTS, Rates(flops=100, bandwidth=100, layer_seconds=7))
    assert phases == {"vision": 5, "decode": 3 * seconds, "text": 2}


def test_the_papers_models_are_counted_as_by_hand(config):
    settings = validate(config(model={"decoder": {"weights": None}}))
    request = DryRun(CHEXPERT_CONCEPTS, settings.cluster, {})
    model = weightless_model(settings.run("tadect", "cxr"), request, torch.bfloat16)
    counts = ModelCounts.of(model, torch.bfloat16)
    # ViT-B has 12 layers of width 768, and at 448 px 784 patches and a class token.
    layer = 2 * 785 * 12 * 768**2 + 4 * 785**2 * 768
    assert counts.slice_flops.forward == pytest.approx(12 * layer + 2 * 784 * 768**2, rel=1e-3)
    # Mistral-7B has 7.11 billion weights outside its embedding. LoRA adds 42 million, and so do
    # the cross-attention's queries and outputs.
    assert counts.token_flops.forward == pytest.approx(2 * 7.194e9, rel=1e-3)
    assert counts.pass_bytes == pytest.approx(2 * 7.194e9, rel=1e-3)


def test_the_counted_tokens_flops_are_those_of_pytorchs_counter(make_task):
    model = make_task().model.eval()
    counts = ModelCounts.of(model, torch.float32)
    language = model.decoder.language
    layers = [m for m in language.modules() if isinstance(m, torch.nn.Linear)]
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        for layer in layers:
            layer(torch.zeros(1, layer.in_features))
    total = counts.token_flops.forward + counts.memory_token_flops.forward
    assert counter.get_total_flops() == total


@pytest.mark.parametrize(("steps", "share"), [((0, 10), 1), ((5, 25), 0.25), ((10, 40), 0)])
def test_a_token_cache_encodes_clean_images_only_in_the_first_epoch(config, steps, share):
    settings = validate(config("open")).run("no_cf", "cxr")
    assert encoded_share(settings, 320, range(*steps)) == share


@pytest.mark.parametrize("grids", [[3], [3, 4]])
def test_the_occluded_images_that_a_token_cache_lacks_match_a_simulation(config, grids):
    changes = {"objective": {"counterfactual": {"grids": grids}}}
    settings, rng = (
        validate(config("open", **changes)).run("tadect", "cxr"),
        np.random.default_rng(0),
    )
    seen, new = set(), []
    for _ in range(12):
        sizes, before = rng.choice(grids, 3200), len(seen)
        seen |= set(zip(range(3200), sizes, rng.integers(sizes**2), strict=True))
        new.append(len(seen) - before)
    # An epoch has 100 steps, and after the first one the clean half of the images is cached.
    for first, last in [(1, 4), (4, 12)]:
        share = encoded_share(settings, 3200, range(100 * first, 100 * last))
        assert share == pytest.approx(np.mean(new[first:last]) / 6400, rel=0.03)


def test_a_small_decoder_and_a_fast_card_cost_less(config):
    shape = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9}
    shape |= {"num_key_value_heads": 3}
    large, small = Plan(shaped(config)), Plan(shaped(config, **shape))
    assert costs(small, [JOB]).gpu_hours[0] < costs(large, [JOB]).gpu_hours[0] / 2
    h100, a100 = (costs(large, [JOB], None, pricing_of(large, card)) for card in ("h100", "a100"))
    assert 3.35 / 2.039 < a100.gpu_hours[0] / h100.gpu_hours[0] < 989 / 312 + 0.01


def test_each_saving_lowers_the_hours_of_a_ct_run(config):
    plan = Plan(shaped(config))
    table = savings(plan, [("train", JOB[1] | {"dataset": "ctrate"})], pricing_of(plan))
    assert (np.diff(table.gpu_hours) < 0).all()


def test_a_converted_datasets_reports_replace_the_assumed_lengths(config, phantoms, tmp_path):
    plan = Plan(config("smoke", training={"report_tokens": 400, "tokens_in_a_pass": 1}))
    assumed = costs(plan, [JOB]).decoding_passes[0]
    shutil.copytree(phantoms / "data/mimic", tmp_path / plan.paths.data("mimic"))
    lengths = pricing_of(plan).lengths("mimic", plan.methods.trained("mimic", "tadect").targets)
    assert assumed == 4 * 400
    assert 4 * np.median(lengths) < costs(plan, [JOB]).decoding_passes[0] <= 4 * max(lengths) < 800


@pytest.mark.parametrize(
    ("name", "card"),
    [
        ("NVIDIA H100 80GB HBM3", "H100"),
        ("NVIDIA H100 PCIe", "H100 PCIe"),
        ("a100-sxm4-40gb", "A100 40GB"),
        ("a100", "A100"),
        ("a10", "A10"),
        ("rtx4090", "RTX 4090"),
    ],
)
def test_a_card_is_found_by_a_drivers_name_or_slurms(name, card):
    assert find_card(name).name == card


def test_an_unknown_card_is_an_error_if_asked_for_and_else_a_warning(config, caplog):
    plan = Plan(config(cluster={"gpu_type": "mi300"}))
    assert pricing_of(plan).card.name == "H100" and "'mi300' are not known" in caplog.text
    with pytest.raises(InputError, match="Choose from: H100"):
        pricing_of(plan, "mi300")


def test_rare_decoding_steps_count_in_the_step_time():
    decodes = [step % 4 == 0 for step in range(9)]
    seconds = np.cumsum([5 if decoded else 1 for decoded in decodes])
    lines = [
        {"seconds": time} | ({"minimax": 0} if decoded else {})
        for time, decoded in zip(seconds, decodes, strict=True)
    ]
    assert step_seconds(lines) == 2


def test_acceptance_pools_the_steps_that_decoded():
    lines = [{"decode.accepted": 8, "decode.missed": 1}, {}]
    lines.append({"decode.accepted": 1, "decode.missed": 2})
    assert acceptance(lines) == 0.75 and acceptance([{}]) is None
