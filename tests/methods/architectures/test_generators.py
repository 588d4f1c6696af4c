"""Properties that NADM and every baseline share."""

from collections import Counter
from itertools import product

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from tadect.config.workflow import validate
from tadect.methods.architectures.building import build, load
from tadect.methods.baselines import r2gengpt
from tadect.models.base import Sources
from tadect.models.device import Device
from tadect.models.writing.generator import encode_images
from tadect.models.writing.word_model import BEGIN, END, beam_search, sample_words

WORD_MODELS = ["nadm", "nadm_code", "r2gen", "r2gencmn", "ct2rep"]
WIDER = {"width": 32, "feed_forward": 32, "dropout": 0}
OPTIONS = {"nadm": WIDER} | dict.fromkeys(WORD_MODELS[2:], WIDER | {"grid_dropout": 0})
OPTIONS |= {"r2gengpt": {}, "kargen": {"heads": 2}, "continual": {"rank": 8}}


def train(model, batch, steps, rate=0.003):
    """Train, and yield the model in eval mode every 20 steps."""
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.Adam(trained, rate, fused=True)
    for step in range(1, steps + 1):
        optimiser.zero_grad()
        model.train().losses(batch)["loss"].backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimiser.step()
        if step % 20 == 0:
            yield model.eval()


@pytest.mark.parametrize("method", OPTIONS)
def test_it_overfits_eight_studies_to_their_exact_reports_and_its_checkpoint_writes_them_too(
    make_model, make_batch, reports, prompted_decoder, tmp_path, method
):
    model = make_model(method, model=OPTIONS[method], text={"longest": 32})
    batch, rate = make_batch(model), 0.01 if method == "continual" else 0.003
    assert model.eval().write(batch.images, 3) != reports
    assert any(now.write(batch.images, 3) == reports for now in train(model, batch, 500, rate))
    model.save(tmp_path / "model")
    restored = load(tmp_path / "model", prompted_decoder, Device())
    assert restored.write(batch.images.flip(0), 3) == reports[::-1]


@pytest.mark.parametrize("method", WORD_MODELS)
def test_cached_search_equals_uncached_and_a_study_alone(make_model, make_batch, method):
    model, written = make_model(method, model=WIDER), set()
    batch = make_batch(model)
    # Half trained, so that the beams change places.
    for now, beams in zip(train(model, batch, 80), (3, 1, 3, 2), strict=True):
        found = now.write(batch.images, beams)
        assert found == now.write(batch.images, beams, cached=False)
        assert found[-1:] == now.write(batch.images[-1:], beams)
        written |= set(found)
    assert len(written) > 3


@pytest.mark.parametrize("seed", range(5))
def test_a_beam_wide_enough_finds_the_likeliest_of_all_reports(seed):
    table = 2 * torch.randn(5, 5, generator=torch.Generator().manual_seed(seed))
    table[BEGIN, END] -= 5
    chances = table.log_softmax(dim=1)
    every = [(BEGIN, *body, END) for length in range(4) for body in product((3, 4), repeat=length)]
    every += [(BEGIN, *body) for body in product((3, 4), repeat=4)]
    best = max(every, key=lambda words: chances[words[:-1], words[1:]].sum())
    (found,) = beam_search(lambda words, _: table[words], torch.tensor([BEGIN]), 31, 4)
    assert tuple(found[: len(best)]) == best


@pytest.mark.parametrize("method", [*WORD_MODELS, "r2gengpt", "kargen"])
def test_under_bf16_autocast_it_trains_and_writes(make_model, make_batch, method):
    model = make_model(method)
    with Device(dtype=torch.bfloat16).autocast():
        loss = model.losses(make_batch(model))["loss"]
        assert len(model.eval().write(make_batch(model).images, 2)) == 8
    loss.backward()
    assert all(w.grad.isfinite().all() for w in model.parameters() if w.requires_grad)


@pytest.mark.parametrize(
    ("method", "alignment", "millions"),
    [
        # Counted in the authors' code with 760 words, less ResNet-101's unused classifier.
        ("r2gen", None, 78.47),
        ("r2gencmn", None, 59.05),
        # Quoted from R2GenGPT's paper.
        ("r2gengpt", "shallow", 4.2),
        ("r2gengpt", "delta", 5.0),
        ("r2gengpt", "deep", 90.9),
    ],
)
def test_at_the_published_sizes_it_trains_as_many_weights_as_the_original(
    config, base_decoder, monkeypatch, method, alignment, millions
):
    changes = {method: {"model": {"alignment": alignment}}} if alignment else {}
    settings = validate(config(generators=changes)).entries().settings(method, "mimic", "cxr")
    llama = AutoConfig.for_model("llama", num_hidden_layers=1)
    monkeypatch.setattr(
        r2gengpt, "load_language_model", lambda *_: AutoModelForCausalLM.from_config(llama)
    )
    with torch.device("meta"):
        model = build(settings, Sources([str(word) for word in range(760)], base_decoder))
    trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    assert trained / 1e6 == pytest.approx(millions, rel=0.01)


def test_a_repeated_slice_is_read_once_and_lands_in_both_places():
    images, read = torch.tensor([[1, 1], [1, 2], [2, 2]]).view(3, 2, 1, 1), []
    found = encode_images(lambda slices: read.append(len(slices)) or slices[..., None], images)
    assert torch.equal(found, images) and read == [4]


def test_samples_come_as_often_as_the_model_says():
    table = torch.full((5, 5), -torch.inf)
    table[BEGIN, 3:], table[3:, END], table[END, END] = torch.tensor([0.8, 0.2]).log(), 0, 0
    table[4, 3] = 0  # The rarer word is followed by the other half of the time.
    drawn = sample_words(lambda words, _: table[words], torch.tensor([BEGIN]), 4000, 3)
    shares = {words: count / 4000 for words, count in Counter(map(tuple, drawn)).items()}
    expected = {(3, END, END): 0.8, (4, END, END): 0.1, (4, 3, END): 0.1}
    assert shares == pytest.approx({(BEGIN, *k): v for k, v in expected.items()}, abs=0.02)


@pytest.mark.parametrize("method", [*WORD_MODELS, "r2gengpt"])
def test_a_studys_samples_differ_but_not_with_its_batch(make_model, make_batch, method):
    model = make_model(method)
    batch = make_batch(model)
    together = next(train(model, batch, 20)).sample(batch, 5)
    assert len(together) == 8 and any(len(set(own)) > 1 for own in together)
    assert together[-1:] == model.sample(batch.with_studies([7]), 5)
