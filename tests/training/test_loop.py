import json
import math

import numpy as np
import pytest
import torch

from tadect.config.run import AugmentationSettings, LoopSettings
from tadect.models.device import Device
from tadect.training.augmentation import augment
from tadect.training.loop import fit, learning_rate
from tadect.training.order import examples_of_step

SETTINGS = LoopSettings(
    steps=6,
    batch=2,
    learning_rate=0.1,
    warmup_steps=2,
    weight_decay=0,
    clip_norm=10,
    validate_every=1,
    report_tokens=1,
)


class Slope:
    """A constant gradient, so that AdamW moves the weight by the learning rate at each step."""

    def __init__(self, scores, slope=1.0):
        self.model, self.scores, self.slope = torch.nn.Linear(1, 1, bias=False), iter(scores), slope
        torch.nn.init.zeros_(self.model.weight)

    def steps(self):
        return iter([[0.25, 0.75]] * SETTINGS.steps)

    def losses(self, part):
        return {"loss": -part * self.slope * self.model.weight.sum()}

    def validate(self):
        return {"score": next(self.scores)}

    def save(self, path):
        path.write_text(str(self.model.weight.item()))


def test_the_rate_warms_up_and_then_follows_a_cosine():
    rates = [learning_rate(step, SETTINGS) for step in range(1, 7)]
    assert rates == pytest.approx([0.05, 0.1, 0.1, 0.08536, 0.05, 0.01464], abs=1e-5)


def test_the_latest_best_checkpoint_is_kept_and_every_step_logged(tmp_path):
    task = Slope([0.1, 0.7, 0.7, math.nan, 0.6, 0.2])
    best = fit(task, SETTINGS, tmp_path / "best", tmp_path / "metrics.jsonl")
    assert best["step"] == 3
    assert float((tmp_path / "best").read_text()) == pytest.approx(0.05 + 0.1 + 0.1)
    lines = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert [line["gradient_norm"] for line in lines] == [1.0] * 6


def test_a_diverged_step_stops_the_run_before_it_spoils_the_weights(tmp_path):
    task = Slope([], slope=math.nan)
    with pytest.raises(FloatingPointError, match="Step 1 diverged"):
        fit(task, SETTINGS, tmp_path / "best", tmp_path / "metrics.jsonl")
    assert task.model.weight.item() == 0


def test_each_epoch_sees_each_example_once_in_a_new_order():
    first, second = np.concatenate([examples_of_step(s, 4, 10, 1) for s in range(5)]).reshape(2, 10)
    assert sorted(first) == sorted(second) == list(range(10))
    assert list(first) != list(second)


def test_augmentation_moves_an_image_but_never_to_the_other_side():
    image, rng = torch.zeros(1, 30, 30), np.random.default_rng(0)
    image[0, 5:9, 5:9] = 1
    settings = AugmentationSettings(degrees=5, shift=0.02, zoom=0.05, contrast=0.1)
    for _ in range(30):
        moved = augment(image, settings, rng)
        assert not torch.equal(moved, image)
        assert moved[0, 7, 7] > 0.5 > moved[0, :, 15:].max()


def test_loader_workers_change_no_batch(make_task):
    alone, helped = (list(next(make_task(device=Device(loader_workers=n)).steps())) for n in (0, 1))
    assert torch.equal(alone[0].images, helped[0].images)
    assert alone[0].cells == helped[0].cells


def test_a_concept_without_negatives_draws_a_warning(make_task, caplog):
    make_task()
    assert "positive for no_finding" in caplog.text
