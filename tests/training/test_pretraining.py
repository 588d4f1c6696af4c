import json

import pytest

from tadect.config.run import DecoderShape, LoopSettings
from tadect.datasets.cohort import Cohort
from tadect.training import pretraining


@pytest.mark.parametrize(
    ("losses", "steps"),
    [([3, 2, 2.2, 2.3], 4), ([3, 2, 2.5, 2.1, 2.5], 6), ([2, 2.1, 2.1, 2.1], 6), ([], 6)],
    ids=["overfitted", "spikes", "plateau", "start"],
)
def test_it_stops_only_after_two_validations_far_above_the_best(config, losses, steps):
    settings = LoopSettings(**config("smoke")["decoder_pretraining"] | {"steps": 6})
    task, done = pretraining.LanguageTask(None, None, ["a"], [], settings), 0
    for done, _ in enumerate(task.steps(0), start=1):
        task.validation_losses[:] = losses[:done]
    assert done == steps


def test_stopping_early_keeps_the_weights_that_the_whole_schedule_keeps(
    phantoms, config, tmp_path, monkeypatch
):
    smoke, cohort = config("smoke"), Cohort.read("mimic", phantoms / "data/mimic")
    # The validation text is unlike the training text, so its loss soon rises.
    texts = {"train": "the heart is enlarged", "validate": "enlarged is heart the"}
    monkeypatch.setattr(pretraining, "target_texts", lambda rows, _: rows["split"].map(texts))
    schedule = {"steps": 40, "validate_every": 4, "warmup_steps": 0, "learning_rate": 0.02}

    def pretrained(name):
        shape = DecoderShape(**smoke["model"]["decoder"]["shape"])
        settings = LoopSettings(**smoke["decoder_pretraining"] | schedule)
        log = tmp_path / f"{name}.jsonl"
        pretraining.pretrain_decoder(cohort, "impression", shape, settings, tmp_path / name, log)
        last = json.loads(log.read_text().splitlines()[-1])
        return last["step"], (tmp_path / name / "model.safetensors").read_bytes()

    steps, weights = pretrained("stopped")
    monkeypatch.setattr(pretraining, "OVERFIT_NATS", float("inf"))
    assert steps < 40 and pretrained("whole") == (40, weights)
