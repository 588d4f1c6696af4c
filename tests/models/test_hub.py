from unittest.mock import Mock

import huggingface_hub
import pytest
from huggingface_hub.errors import GatedRepoError

from tadect.models.hub import fetch, fetched_folder, needed_files
from tadect.schema.errors import InputError

COMMIT = "a" * 40


def refusing(error):
    def refuse(*arguments, **options):
        raise error

    return refuse


def test_weights_are_fetched_in_one_format_and_from_no_subfolder():
    both = ["config.json", "model-1.safetensors", "pytorch_model-1.bin", "onnx/model.safetensors"]
    assert needed_files([*both, "tokenizer.model"]) == ["config.json", "tokenizer.model", both[1]]
    assert needed_files(["open_clip_pytorch_model.bin", "a.png"]) == ["open_clip_pytorch_model.bin"]


def test_a_gated_model_says_how_to_get_access(monkeypatch, tmp_path):
    answer = Mock(headers={})
    monkeypatch.setattr(
        huggingface_hub, "list_repo_files", refusing(GatedRepoError("", response=answer))
    )
    with pytest.raises(InputError, match=r"terms at https://huggingface.co/lab/big.*hf auth login"):
        fetch("lab/big", COMMIT, tmp_path / "receipt.json")


def test_without_internet_only_a_whole_copy_of_the_pinned_commit_will_do(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub, "list_repo_files", refusing(ConnectionError("no route")))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    snapshot, receipt = tmp_path / "models--lab--big/snapshots" / COMMIT, tmp_path / "receipt.json"
    snapshot.mkdir(parents=True)
    (snapshot / "model-00001-of-00002.safetensors").touch()
    with pytest.raises(InputError, match="can't be fetched"):
        fetch("lab/big", COMMIT, receipt)
    (snapshot / "model-00002-of-00002.safetensors").touch()
    with pytest.raises(InputError, match="can't be fetched"):
        fetch("lab/big", "b" * 40, receipt)
    fetch("lab/big", COMMIT, receipt)
    assert fetched_folder(receipt) == snapshot
    snapshot.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="HF_HOME"):
        fetched_folder(receipt)
