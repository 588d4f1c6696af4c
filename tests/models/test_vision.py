import json

import pytest
import torch
from open_clip import create_model
from safetensors.torch import load_file, save_file

from tadect.config.run import VisionSettings
from tadect.models.vision import VisionEncoder
from tadect.schema.errors import InputError

SHRUNK = {"embed_dim": 16, "depth": 1, "num_heads": 2}


@pytest.fixture
def clip_folder(tmp_path):
    """A whole CLIP checkpoint in BiomedCLIP's layout, made by open_clip, with random weights."""
    vision = {
        "timm_model_name": "vit_base_patch16_224",
        "timm_model_pretrained": False,
        "timm_pool": "",
        "timm_proj": "linear",
        "timm_model_kwargs": SHRUNK,
        "image_size": 224,
    }
    text = {"width": 8, "heads": 1, "layers": 1, "vocab_size": 10}
    config = {
        "model_cfg": {"embed_dim": 8, "vision_cfg": vision, "text_cfg": text},
        "preprocess_cfg": {"mean": [0.1, 0.2, 0.3], "std": [0.5, 0.5, 0.5]},
    }
    (tmp_path / "open_clip_config.json").write_text(json.dumps(config))
    weights = create_model(f"local-dir:{tmp_path}").state_dict()
    save_file(weights, tmp_path / "open_clip_model.safetensors")
    return tmp_path


def vision_encoder(weights, size=448):
    settings = VisionSettings(architecture="vit_base_patch16_224", weights=weights, options=SHRUNK)
    return VisionEncoder(settings, size, pretrained=True).eval()


def test_at_448_px_the_tokens_equal_open_clips_own(clip_folder):
    images = torch.rand(2, 448, 448)
    theirs = create_model(f"local-dir:{clip_folder}", force_image_size=448).visual.trunk.eval()
    normalised = (images[:, None] - torch.tensor([0.1, 0.2, 0.3])[:, None, None]) / 0.5
    expected = theirs.forward_features(normalised)[:, 1:].reshape(2, 28, 28, 16)
    torch.testing.assert_close(
        vision_encoder(f"local-dir:{clip_folder}")(images), expected, atol=1e-4, rtol=0
    )


def test_the_hubs_pickled_checkpoint_loads_without_the_text_towers_repository(
    clip_folder, monkeypatch
):
    weights = load_file(clip_folder / "open_clip_model.safetensors")
    torch.save(weights, clip_folder / "open_clip_pytorch_model.bin")
    (clip_folder / "open_clip_model.safetensors").unlink()

    def download(repo_id, filename, **_):
        assert repo_id == "lab/clip"
        return str((clip_folder / filename).resolve(strict=True))

    monkeypatch.setattr("tadect.models.vision.hf_hub_download", download)
    monkeypatch.setattr("open_clip.pretrained.hf_hub_download", download)
    for name in ("hf-hub:lab/clip", f"local-dir:{clip_folder}"):
        assert torch.equal(vision_encoder(name).trunk.cls_token, weights["visual.trunk.cls_token"])


def test_a_missing_weight_is_an_error_and_not_a_random_layer(clip_folder):
    weights = load_file(clip_folder / "open_clip_model.safetensors")
    del weights["visual.trunk.blocks.0.mlp.fc1.weight"]
    save_file(weights, clip_folder / "open_clip_model.safetensors")
    with pytest.raises(InputError, match=r"blocks\.0\.mlp\.fc1\.weight"):
        vision_encoder(f"local-dir:{clip_folder}")


def test_in_training_an_image_is_read_the_same_in_any_batch():
    settings = VisionSettings(architecture="test_resnet", weights=None, frozen=("conv1",))
    resnet, images = VisionEncoder(settings, 96, pretrained=False).train(), torch.rand(3, 96, 96)
    assert any(isinstance(m, torch.nn.BatchNorm2d) for m in resnet.modules())
    torch.testing.assert_close(resnet(images)[:1], resnet(images[:1]))
    assert not any(weight.requires_grad for weight in resnet.trunk.conv1.parameters())


@pytest.mark.parametrize("embeddings", [(), ("cls_token", "pos_embed")])
def test_the_backward_pass_stops_at_frozen_layers_or_the_user_is_told_why_not(embeddings, caplog):
    settings = VisionSettings(
        architecture="test_vit", weights=None, frozen=("patch_embed", "blocks.0", *embeddings)
    )
    encoder, outputs = VisionEncoder(settings, 32, False), []
    encoder.trunk.blocks[0].register_forward_hook(lambda *given: outputs.append(given[2]))
    assert encoder(torch.rand(1, 32, 32)).requires_grad
    is_crossed = outputs[0].requires_grad
    assert is_crossed == (not embeddings) == ("weights of cls_token, pos_embed" in caplog.text)
