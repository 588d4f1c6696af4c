import os
from stat import S_IMODE

import pytest
import torch

from tadect.config.run import DecoderShape, LoopSettings
from tadect.datasets.cohort import Cohort
from tadect.models.checkpoint import save_checkpoint
from tadect.training.pretraining import pretrain_decoder


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


@pytest.mark.parametrize(("mask", "mode"), [(0o022, 0o644), (0o002, 0o664), (0o077, 0o600)])
def test_weights_follow_the_umask(umask, tmp_path, mask, mode):
    umask(mask)
    save_checkpoint({"weight": torch.ones(1)}, {}, tmp_path / "model.safetensors")
    assert [S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [mode]


def test_a_pretrained_decoders_folder_follows_the_umask(umask, phantoms, config, tmp_path):
    smoke, folder = config("smoke"), tmp_path / "decoder"
    umask(0o007)
    pretrain_decoder(
        Cohort.read("mimic", phantoms / "data/mimic"),
        "impression",
        DecoderShape(**smoke["model"]["decoder"]["shape"]),
        LoopSettings(**smoke["decoder_pretraining"] | {"steps": 2, "warmup_steps": 0}),
        folder,
        tmp_path / "metrics.jsonl",
    )
    modes = {path.name: S_IMODE(path.stat().st_mode) for path in folder.iterdir()}
    assert "model.safetensors" in modes and set(modes.values()) == {0o660}
    assert S_IMODE(folder.stat().st_mode) == 0o770
