"""The vision tower: a `timm` image encoder, read at its patch tokens."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import timm
import torch
from huggingface_hub import hf_hub_download
from timm.data import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD
from torch import nn

from tadect.models.checkpoint import load_exactly, under
from tadect.models.hub import BIOVIL_FILE
from tadect.schema.errors import InputError
from tadect.schema.model_names import is_folder

if TYPE_CHECKING:
    from tadect.config.run import VisionSettings


class VisionTower(nn.Module):
    """[N, H, W] grey images in [0, 1] → [N, rows, columns, width] patch tokens.

    Only the image half of a CLIP model is built. `open_clip.create_model` would build the text
    half too, which for BiomedCLIP needs a second repository.
    """

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(
        self,
        settings: VisionSettings,
        image_size: int,
        pretrained: bool | Path,
        trains_norms: bool = False,
    ) -> None:
        """`pretrained` may be the folder that the named weights were fetched to."""
        super().__init__()
        self.trains_norms = trains_norms
        if not timm.is_model(settings.architecture):
            raise InputError(f"model.vision.architecture: timm has no '{settings.architecture}'.")
        self.trunk: Any = timm.create_model(settings.architecture, **settings.options)
        self.trunk.reset_classifier(0)
        self.width: int = self.trunk.num_features
        self.register_buffer("mean", torch.tensor(OPENAI_CLIP_MEAN))
        self.register_buffer("std", torch.tensor(OPENAI_CLIP_STD))
        if pretrained and settings.weights:
            self._load(settings.weights, pretrained if isinstance(pretrained, Path) else None)
        # After loading, so that the pretrained position embeddings are what gets resampled.
        if hasattr(self.trunk, "set_input_size"):
            self.trunk.set_input_size((image_size, image_size))
        for name in settings.frozen:
            if name not in dict(self.trunk.named_modules()):
                parts = ", ".join(dict(self.trunk.named_children()))
                raise InputError(f"model.vision.frozen: no part '{name}'. Choose from: {parts}.")
            self.trunk.get_submodule(name).requires_grad_(False)

    def _load(self, name: str, fetched: Path | None) -> None:
        try:
            weights, preprocessing = _pretrained(name, fetched)
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"Can't load {name} ({error}). Check `model.vision.weights`; on a machine without "
                "internet, download the model elsewhere and name its folder as local-dir:FOLDER."
            ) from error
        load_exactly(self.trunk, weights, name)
        self.mean = torch.tensor(preprocessing.get("mean", OPENAI_CLIP_MEAN))
        self.std = torch.tensor(preprocessing.get("std", OPENAI_CLIP_STD))

    def train(self, mode: bool = True) -> Self:
        """TA-DECT's batch norms keep their statistics, or other images would move Eq. 6's drop."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d) and not (
                self.trains_norms and module.weight.requires_grad
            ):
                module.eval()
        return self

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        channels_last = torch.stack(
            [(images - m) / s for m, s in zip(self.mean, self.std, strict=True)], dim=-1
        )
        features = self.trunk.forward_features(channels_last.permute(0, 3, 1, 2))
        if features.ndim == 4:
            in_order = getattr(self.trunk, "output_fmt", None) == "NHWC"
            return features if in_order else features.permute(0, 2, 3, 1)
        patches = features[:, self.trunk.num_prefix_tokens :]
        return patches.unflatten(1, tuple(self.trunk.patch_embed.grid_size))


def _pretrained(
    name: str, fetched: Path | None
) -> tuple[dict[str, torch.Tensor], dict[str, list[float]]]:
    """A trunk's weights, and the settings that its images were normalised by."""
    scheme, place = name.split(":", 1)
    if scheme == "biovil":
        file = (fetched or Path(place).expanduser()) / BIOVIL_FILE
        if not (fetched or is_folder(place)):
            file = Path(hf_hub_download(place, BIOVIL_FILE))
        resnet = under("encoder.encoder.", torch.load(file, "cpu", weights_only=True))
        trunk_only = {key: weight for key, weight in resnet.items() if not key.startswith("fc.")}
        # BioViL was trained on grey levels from 0 to 1, as they are.
        return trunk_only, {"mean": [0.0] * 3, "std": [1.0] * 3}
    if scheme == "timm":
        files = [*fetched.glob("*.safetensors"), *fetched.glob("*.bin")] if fetched else []
        source = {"file": str(files[0])} if files else None
        trunk = timm.create_model(place, True, pretrained_cfg_overlay=source, num_classes=0)
        return trunk.state_dict(), trunk.pretrained_cfg
    # Here, since the import takes seconds and only these weights need it.
    from open_clip.factory import load_state_dict
    from open_clip.pretrained import download_pretrained_from_hf

    if scheme == "hf-hub" and not fetched:
        config = Path(hf_hub_download(place, "open_clip_config.json"))
        checkpoint = Path(download_pretrained_from_hf(place))
    else:
        folder = fetched or Path(place).expanduser()
        config = folder / "open_clip_config.json"
        checkpoint = folder / "open_clip_model.safetensors"
        if not checkpoint.is_file():
            checkpoint = folder / "open_clip_pytorch_model.bin"
    preprocessing = json.loads(config.read_bytes()).get("preprocess_cfg", {})
    return under("visual.trunk.", load_state_dict(str(checkpoint))), preprocessing
