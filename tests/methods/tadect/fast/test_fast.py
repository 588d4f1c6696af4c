"""The fast path against its oracle, the plain one, on a small model that has been trained."""

import copy

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from tadect.config.workflow import DecodingSettings
from tadect.methods.tadect.decoder import decode_reports, sample_reports
from tadect.methods.tadect.fast import search
from tadect.methods.tadect.fast.blocks import FunctionalDecoder
from tadect.methods.tadect.fast.objective import (
    FastObjective,
    RecomputationPlan,
    activation_bytes_per_item,
)
from tadect.methods.tadect.fast.self_check import fastest_path
from tadect.methods.tadect.fast.speculative import SpeculationStats
from tadect.methods.tadect.model import TaDect
from tadect.methods.tadect.objective import Objective
from tadect.methods.tadect.prediction import generate_reports
from tadect.models.device import Device
from tadect.training.loop import CheckpointConfig, fit

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
ON_GPU = [pytest.mark.gpu, needs_gpu]
DEVICES = ["cpu", pytest.param("cuda", marks=ON_GPU)]
TRAINING = {"steps": 30, "batch": 11, "micro_batch": 4, "validate_every": 30, "path": "plain"}
TRAINING |= {"gradient_checkpointing": False, "learning_rate": 0.01}


@pytest.fixture(scope="module", params=DEVICES)
def task(request, make_task, tmp_path_factory):
    folder, device = tmp_path_factory.mktemp("trained"), Device(request.param)
    task = make_task(device=device, training=TRAINING, model={"lora": {"dropout": 0}})
    fit(task, task.model.settings.training, CheckpointConfig(folder), folder / "metrics.jsonl")
    for name, weight in task.model.decoder.named_parameters():
        # So short a training leaves every study with the same report.
        if "cross_attention.output" in name:
            weight.data *= 10
    return task


def make_fast_objective(task, tokens_in_a_pass=64, graphs=False):
    return FastObjective(task.objective, 11, tokens_in_a_pass, graphs, compiled=False)


def step_of(task, objective, step=0):
    """Return each loss term and the gradients of one step."""
    task.model.train().zero_grad()
    each, terms = task.batches.accum_steps, {}
    micro_batches = [task.batches[step * each + micro_batch] for micro_batch in range(each)]
    for micro_batch in objective.regroup(micro_batches, task.device):
        found = objective.terms(micro_batch.to(task.device.name))
        objective.total(found).backward()
        terms = {name: terms.get(name, 0) + value.item() for name, value in found.items()}
    return terms, {
        n: w.grad.clone() for n, w in task.model.named_parameters() if w.grad is not None
    }


def assert_same_step(task, fast, step=0):
    (terms, gradient), expected = step_of(task, fast, step), step_of(task, task.objective, step)
    assert terms == pytest.approx(expected[0], rel=1e-4, abs=1e-6)
    torch.testing.assert_close(gradient, expected[1], rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("graphs", [False, True], ids=["free shapes", "fixed shapes"])
@pytest.mark.parametrize("tokens_in_a_pass", [1, 24, 256])
def test_the_tokens_are_exactly_those_of_generate(task, tokens_in_a_pass, graphs):
    fast = make_fast_objective(task, tokens_in_a_pass, graphs)
    tokenizer = task.objective.tokenizer
    generated = []
    torch.manual_seed(0)
    for rows, limit in [(11, 16), (11, 16), (7, 16), (1, 16), (11, 5), (3, 1)]:
        memory = torch.randn(rows, 3, 16, device=task.device.name)
        start = torch.full((rows, 1), tokenizer.bos_id, device=memory.device)
        with torch.no_grad(), task.model.decoder.eval().conditioned_on(memory) as language:
            plain = language.generate(
                start, max_new_tokens=limit, do_sample=False, pad_token_id=tokenizer.eos_id
            ).tolist()
        ends = [
            row.index(tokenizer.eos_id) + 1 if tokenizer.eos_id in row else None for row in plain
        ]
        generated += (found := fast.search(memory, limit))
        assert found == [row[:end] for row, end in zip(plain, ends, strict=True)]
    stats = fast.search.stats
    assert len({len(report) for report in generated}) > 3
    assert 0 < stats.accepted < stats.drafted if tokens_in_a_pass > 1 else not stats.drafted


def test_a_pass_with_free_shapes_computes_no_padding(task, monkeypatch):
    fast, computed, hidden = make_fast_objective(task), [], FunctionalDecoder.hidden
    monkeypatch.setattr(
        FunctionalDecoder, "hidden", lambda *given: computed.append(len(given[1])) or hidden(*given)
    )
    torch.manual_seed(0)
    for _ in range(3):
        fast.search(torch.randn(11, 3, 16, device=task.device.name), 16)
    stats = fast.search.stats
    assert stats.drafted and sum(computed) == stats.generated + stats.drafted - stats.accepted


def test_a_report_that_was_written_before_takes_one_pass(task):
    fast, memory = make_fast_objective(task), torch.ones(1, 3, 16, device=task.device.name)
    first = fast.search(memory, 12)
    passes = fast.search.stats.passes
    assert fast.search(memory, 12) == first and fast.search.stats.passes == passes + 1 > 2


def test_a_studys_previous_report_drafts_better_than_those_of_others(task):
    torch.manual_seed(0)
    memory = torch.randn(4, 3, 16, device=task.device.name)
    fast = make_fast_objective(task)
    reports = fast.search(memory, 16)
    assert len({tuple(report) for report in reports}) > 1
    passes = []
    for previous in ([], [tuple(report) for report in reports]):
        fast.search.stats = SpeculationStats()
        assert fast.search(memory, 16, previous) == reports
        passes.append(fast.search.stats.passes)
    assert passes[0] > passes[1] == 1


@pytest.mark.parametrize("beams", [1, 2, 3, 5])
def test_the_fast_writer_finds_the_reports_of_generate(task, beams, monkeypatch):
    monkeypatch.setattr(search, "MAX_ROWS", 20)
    torch.manual_seed(beams + 1)
    memory = torch.randn(24, 3, 16, device=task.device.name)
    # Nearly uniform tokens give beams that tie to the last bit, which `generate` itself then
    # orders by the size of its batch.
    decoder = copy.deepcopy(task.model.decoder)
    decoder.language.model.norm.weight.data *= 5
    for limit in (1, 6, 24):
        given = decoder, task.objective.tokenizer, memory, beams, limit
        assert (reports := search.decode_reports(*given)) == decode_reports(*given)
        assert search.sample_reports(*given) == sample_reports(*given)
    assert len(set(reports)) > 3


def test_prediction_writes_equal_studies_once_and_says_when_it_leaves_the_fast_path(
    task, monkeypatch, caplog
):
    model, tokenizer, rows = copy.deepcopy(task.model).eval(), task.objective.tokenizer, []
    # For some images, rounding depends on the place in the batch, and the twins then differ.
    torch.manual_seed(0)
    images = torch.rand(2, 1, 48, 48, device=task.device.name)[[0, 1, 0]]
    output, settings = model.classifier(images), DecodingSettings(beams=2, max_tokens=12)
    expected = [[r] for r in decode_reports(model.decoder, tokenizer, model.memory(output), 2, 12)]
    fast = search.decode_reports
    monkeypatch.setattr(search, "decode_reports", lambda *a: rows.append(len(a[2])) or fast(*a))
    assert generate_reports(model, tokenizer, output, settings) == expected and rows == [2]
    plain = settings.model_copy(update={"path": "plain"})
    assert generate_reports(model, tokenizer, output, plain) == expected and not caplog.text

    monkeypatch.setattr(FunctionalDecoder, "_rms_norm", lambda _, hidden, weight: hidden)
    assert generate_reports(copy.deepcopy(model), tokenizer, output, settings) == expected
    assert rows == [2] and "plain path, because the fast path's logits" in caplog.text


@pytest.mark.parametrize("changed", ["lora_B", "lm_head"])
@pytest.mark.parametrize("graphs", [False, True])
def test_a_decode_reads_the_weights_as_they_are_now(task, graphs, changed, monkeypatch):
    # Even this model's weights are then prepacked, as a large one's are on a CPU.
    monkeypatch.setattr("tadect.models.linear.MIN_WEIGHTS", 1)
    own = Objective(copy.deepcopy(task.model), task.objective.tokenizer, [], torch.ones(1))
    fast = FastObjective(own, 8, 64, graphs, False)
    memory = torch.randn(8, 3, 16).to(task.device.name)
    before = fast.generate(memory)
    for name, weight in own.model.named_parameters(remove_duplicate=False):
        if changed in name:
            weight.data *= -5
    assert (
        before
        != fast.generate(memory)
        == decode_reports(own.model.decoder, own.tokenizer, memory, 1, 16)
    )


def test_three_micro_batches_as_one_give_the_plain_terms_and_gradient_from_one_decode(task):
    fast, decoded = make_fast_objective(task), []
    generate = fast.generate
    fast.generate = lambda memory, rows: decoded.append(len(memory)) or generate(memory, rows)
    for step in range(3):
        assert_same_step(task, fast, step)
    assert decoded == [11, 11, 11]


@pytest.mark.parametrize("free_bytes", [1, 16, 100])
def test_recomputing_changes_no_gradient(task, free_bytes):
    fast = make_fast_objective(task)
    fast.recomputation = RecomputationPlan(free_bytes, slice_bytes=1, token_bytes=0.3)
    assert_same_step(task, fast)


def test_volumes_and_a_batch_without_any_report_agree_too(make_task):
    task = make_task("ctrate", training=TRAINING, model={"lora": {"dropout": 0}})
    assert_same_step(task, make_fast_objective(task))
    reports = task.batches.stages[0].reports
    reports[:] = [None] * len(reports)
    assert_same_step(task, make_fast_objective(task))


def test_recomputation_by_hand():
    # 80 slices fit, and 60 of them in one batch.
    plan = RecomputationPlan(free_bytes=1000, slice_bytes=10, token_bytes=1, padded_token_bytes=0.5)
    assert plan.vision_chunks(30, 1, 2) is RecomputationPlan().vision_chunks(64, 64, 2) is None
    assert plan.vision_chunks(31, 1, 2) == ([slice(0, 16), slice(16, 31)], 0, 320)
    # Ten volumes fit: two chunks of three are kept, and there is room for one more at a time.
    chunks = plan.vision_chunks(15, 8, 2)
    recomputed_examples = chunks.rows[chunks.recomputed - 1].stop
    assert (len(chunks.rows), recomputed_examples, chunks.kept_bytes) == (5, 9, 480)
    assert plan.fits_one_example(80) and not plan.fits_one_example(81)
    assert [len(plan.text_chunks(8, tokens, 200, 480)) for tokens in (220, 221, 9999)] == [1, 2, 8]


@pytest.mark.parametrize(
    ("free_bytes", "encoded"), [(100, 22), (20, 22), (8, 22 + 8), (1, 22 + 11)]
)
def test_only_clean_images_that_do_not_fit_are_encoded_again_and_no_report_is(
    task, free_bytes, encoded
):
    fast, images, reports = make_fast_objective(task), [], []
    fast.recomputation = RecomputationPlan(free_bytes, slice_bytes=1, token_bytes=0.3)
    hidden = fast.blocks.hidden
    fast.blocks.hidden = lambda *given: reports.append(given[2].shape[0]) or hidden(*given)
    encoder = task.model.classifier.vision
    with encoder.register_forward_pre_hook(lambda _, given: images.append(len(given[0]))):
        step_of(task, fast)
    assert (sum(images), sum(reports)) == (encoded, 11)


def test_activation_bytes_are_measured_without_the_weights():
    layer = torch.nn.Linear(100, 30)
    # A linear layer keeps its input, and tanh its output.
    assert activation_bytes_per_item(lambda rows: layer(torch.ones(rows, 100)).tanh(), 2) == 4 * (
        100 + 30
    )


@pytest.mark.parametrize("kind", ["llama", "qwen2", "qwen3", "gemma"])
def test_other_decoders_agree_or_are_left_to_the_plain_path(task, kind):
    shape = dict(task.model.settings.model.decoder.shape) | {"model_type": kind, "head_dim": 16}
    language = AutoModelForCausalLM.from_config(AutoConfig.for_model(**shape))
    model = TaDect(task.model.settings, task.model.concepts, language, False).to(task.device.name)
    plain = Objective(model, task.objective.tokenizer, [], task.objective.slot_weights)
    objective, path = fastest_path(plain, task.batches[0], 4, task.device, 64, False)
    assert (objective is plain) == (path.name == "plain") == (kind == "gemma")
    assert "no code for a 'gemma'" in path.reason if kind == "gemma" else path.reason is None


def test_a_window_shorter_than_a_report_is_refused(task):
    with pytest.raises(NotImplementedError, match="sliding window"):
        FunctionalDecoder(task.model.decoder, max_length=5000)


@pytest.mark.gpu
@needs_gpu
def test_on_a_gpu_in_bf16_graphs_and_the_compiled_encoder_pass_their_check(make_task):
    objective = make_task(device=Device("cuda", torch.bfloat16)).objective
    assert objective.graphs and objective.compiled
