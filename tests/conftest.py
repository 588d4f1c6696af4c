from functools import reduce
from pathlib import Path

import pytest
import torch
import yaml

from tadect.config.overlays import merge
from tadect.config.run import DecoderShape, LoopSettings
from tadect.config.workflow import DatasetSettings, PhantomSettings, validate
from tadect.datasets.cohort import Cohort
from tadect.datasets.phantoms import write_phantoms
from tadect.datasets.release import convert
from tadect.datasets.splits import write_splits
from tadect.models.device import Device
from tadect.training.pretraining import pretrain_decoder
from tadect.training.tadect_task import TaDectTask

REPOSITORY = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def repository():
    return REPOSITORY


@pytest.fixture(scope="session")
def real_data():
    folder = REPOSITORY.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real sample data is not beside the checkout, in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def config():
    """The paper's config under the named overlays and then the given changes."""

    def merged(*overlays, **changes):
        files = [REPOSITORY / "config" / f"{name}.yaml" for name in ("config", *overlays)]
        return reduce(merge, [*(yaml.safe_load(file.read_text()) for file in files), changes])

    return merged


@pytest.fixture(scope="session")
def phantom_settings():
    return PhantomSettings(studies=120, size=48)


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory, phantom_settings):
    """A folder with each dataset's phantom release in `raw/`, and its tables in `data/`."""
    folder = tmp_path_factory.mktemp("phantoms")
    for name in ("mimic", "mscxr", "ctrate"):
        write_phantoms(name, folder / "raw" / name, phantom_settings)
        convert(name, folder / "raw" / name, DatasetSettings(), folder / "data" / name)
    write_splits("mimic", folder / "raw/mimic", folder / "data/mimic", deoverlap_by="studies")
    write_splits("ctrate", folder / "raw/ctrate", folder / "data/ctrate", validation_share=0.2)
    return folder


@pytest.fixture(scope="session")
def base_decoder(phantoms, config):
    smoke = config("smoke")
    pretrain_decoder(
        Cohort.read("mimic", phantoms / "data/mimic"),
        "impression",
        DecoderShape(**smoke["model"]["decoder"]["shape"]),
        LoopSettings(**smoke["decoder_pretraining"]),
        phantoms / "decoder",
        phantoms / "decoder.jsonl",
    )
    return str(phantoms / "decoder")


@pytest.fixture(scope="session")
def make_task(phantoms, base_decoder, config):
    """The smoke config's task. Weights that start at 0 are stirred, or they would hide faults."""

    def make(dataset="mimic", device=None, stirred=True, seed=1, **changes):
        modality = "ct" if dataset == "ctrate" else "cxr"
        settings = validate(config("smoke", **changes)).run("tadect", modality)
        cohort, root = Cohort.read(dataset, phantoms / "data" / dataset), phantoms / "raw" / dataset
        task = TaDectTask(settings, cohort, root, base_decoder, seed, device or Device())
        for weight in task.model.parameters():
            if stirred and weight.requires_grad and not weight.any():
                torch.nn.init.normal_(weight, std=0.5 if weight.numel() == 1 else 0.05)
        return task

    return make
