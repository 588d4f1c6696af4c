"""The vision encoder."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import torch
from huggingface_hub import hf_hub_download
from torch import nn
from torch.nn import functional

from tadect.models.checkpoint import load_strict, strip_prefix
from tadect.models.hub import BIOVIL_FILE
from tadect.models.linear import speed_up_linear_layers
from tadect.models.token_cache import CachesTokens, TokenCache
from tadect.schema.errors import InputError
from tadect.schema.model_names import in_transformers_format, is_folder

if TYPE_CHECKING:
    from tadect.config.run import VisionSettings

log = logging.getLogger(__name__)


# Radiographs are so alike that a frozen encoder's tokens mostly say where they are in the chest.

STANDARDISING_STUDIES = 512


def spread_of(sample: torch.Tensor) -> torch.Tensor:
    """Return the rows' standard deviation. A feature that is blank in all must not be magnified."""
    spread = sample.std(dim=0)
    return spread.clamp(min=max(0.1 * spread.mean().item(), 1e-6))


class TokenGrid(nn.Module):
    """[B, views, rows, columns, width] → [B, views, side, side, width], standardised by cell.

    What is left is how a study differs from the others, which a decoder can learn from.
    """

    mean: torch.Tensor
    scale: torch.Tensor

    def __init__(self, side: int, views: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(views, side, side, width))
        self.register_buffer("scale", torch.ones(views, side, side, width))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        maps = tokens.flatten(0, 1).movedim(-1, 1)
        maps = functional.adaptive_avg_pool2d(maps, self.mean.shape[1])
        return (maps.movedim(1, -1).unflatten(0, tokens.shape[:2]) - self.mean) * self.scale

    def standardise(self, sample: torch.Tensor) -> None:
        """Fix the mean and the scale, from this grid's outputs before they were fixed."""
        sample = sample.float().reshape(-1, *self.mean.shape)
        if len(sample) > 1:
            self.mean.copy_(sample.mean(dim=0))
            self.scale.copy_(1 / spread_of(sample))


# The vision encoder: a `timm` or `transformers` model that returns its patch tokens.

OPENAI_CLIP_MEAN = (0.48145466, 0.4578275, 0.40821073)
OPENAI_CLIP_STD = (0.26862954, 0.26130258, 0.27577711)

Pretrained = bool | Path | Mapping[str, Any]
"""Whether to load the named weights, or the folder that they were fetched to. A mapping is the
config that a checkpoint stored for a `transformers` encoder, and loads no weights."""


class VisionEncoder(nn.Module, CachesTokens):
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
        pretrained: Pretrained,
        train_batch_norm: bool = False,
    ) -> None:
        super().__init__()
        self.train_batch_norm, self.caches_tokens = train_batch_norm, settings.cache_tokens
        self.grid: TokenGrid | None = None
        self.register_buffer("mean", torch.tensor(OPENAI_CLIP_MEAN))
        self.register_buffer("std", torch.tensor(OPENAI_CLIP_STD))
        self.stored_config: dict[str, Any] | None = None
        """What a checkpoint needs to rebuild a `transformers` encoder without a download."""
        if in_transformers_format(settings.weights):
            self._build_transformers(settings, image_size, pretrained)
        else:
            self._build_timm(settings, image_size, pretrained)
        speed_up_linear_layers(self.trunk)
        self.width: int = self.trunk.num_features
        self.description = repr(self.stored_config or (settings.architecture, settings.options))
        if settings.cache_tokens:
            self.requires_grad_(False).eval()
        _freeze(self.trunk.model if self.stored_config else self.trunk, settings.frozen)

    def _build_timm(self, settings: VisionSettings, size: int, pretrained: Pretrained) -> None:
        import timm  # Lazily, as each library is slow to import and an encoder needs only one.

        if not timm.is_model(settings.architecture):
            raise InputError(f"model.vision.architecture: timm has no '{settings.architecture}'.")
        self.trunk: Any = timm.create_model(settings.architecture, **settings.options)
        self.trunk.reset_classifier(0)
        if pretrained and settings.weights:
            self._load(settings.weights, pretrained if isinstance(pretrained, Path) else None)
        # Resize after loading, so that the pretrained position embeddings are resampled.
        if hasattr(self.trunk, "set_input_size"):
            self.trunk.set_input_size((size, size))

    def _build_transformers(
        self, settings: VisionSettings, size: int, pretrained: Pretrained
    ) -> None:
        # Import lazily: it takes seconds, and the word-level models need it for nothing else.
        from tadect.models.transformers_encoder import TransformersEncoder, normalisation

        name = str(settings.weights)
        if isinstance(pretrained, Mapping):
            self.trunk = TransformersEncoder.from_config(pretrained)
        else:
            source = str(pretrained if isinstance(pretrained, Path) else Path(name).expanduser())
            try:
                self.trunk = TransformersEncoder.from_pretrained(source, settings.layers)
                preprocessing = normalisation(source)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"Can't load {name} ({str(error).splitlines()[0]}). Check "
                    "`model.vision.weights`. A folder needs config.json, preprocessor_config.json "
                    "and the weights."
                ) from error
            self.mean, self.std = (torch.tensor(preprocessing[key]) for key in ("mean", "std"))
        self.trunk.check_input_size(size)
        self.stored_config = self.trunk.stored_config()

    def _load(self, name: str, local_dir: Path | None) -> None:
        try:
            weights, preprocessing = _pretrained_weights(name, local_dir)
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"Can't load {name} ({error}). Check `model.vision.weights`; on a machine without "
                "internet, download the model elsewhere and name its folder as local-dir:FOLDER."
            ) from error
        load_strict(self.trunk, weights, name)
        self.mean = torch.tensor(preprocessing.get("mean", OPENAI_CLIP_MEAN))
        self.std = torch.tensor(preprocessing.get("std", OPENAI_CLIP_STD))

    def attach_token_cache(self, folder: Path) -> None:
        if self.caches_tokens:
            # The grid is applied to what the cache holds.
            weights = (w for name, w in self.state_dict().items() if not name.startswith("grid."))
            self.token_cache = TokenCache.of(weights, self.description, folder)

    def train(self, mode: bool = True) -> Self:
        """Keep batch norms frozen for TA-DECT, or the rest of a batch would affect Eq. 6."""
        super().train(mode and not self.caches_tokens)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d) and not (
                self.train_batch_norm and module.weight.requires_grad
            ):
                module.eval()
        return self

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        if not self.caches_tokens:
            return self._encode(images)

        # The cache holds half precision. Rounding without it too keeps the output the same.
        def encode(rounded: torch.Tensor) -> torch.Tensor:
            # All jobs share the tokens, whatever precision they train in.
            with torch.autocast("cpu", enabled=False):
                return self._encode(rounded.float()).half()

        cache = self.token_cache
        return (cache.tokens(images.half(), encode) if cache else encode(images.half())).float()

    def _encode(self, images: torch.Tensor) -> torch.Tensor:
        channels_last = torch.stack(
            [(images - m) / s for m, s in zip(self.mean, self.std, strict=True)], dim=-1
        )
        features = self.trunk.forward_features(channels_last.permute(0, 3, 1, 2))
        if features.ndim == 4:
            is_nhwc = getattr(self.trunk, "output_fmt", None) == "NHWC"
            return features if is_nhwc else features.permute(0, 2, 3, 1)
        patches = features[:, self.trunk.num_prefix_tokens :]
        return patches.unflatten(1, tuple(self.trunk.patch_embed.grid_size))


def _freeze(backbone: nn.Module, names: Sequence[str]) -> None:
    """Freeze the named modules and weights. Warn if the backward pass must still cross them."""
    weights = dict(backbone.named_parameters())
    parts = dict(backbone.named_modules()) | weights
    for name in names:
        if name not in parts:
            known = ", ".join(part for part in parts if part and "." not in part)
            raise InputError(f"model.vision.frozen: no part '{name}'. Choose from: {known}.")
        parts[name].requires_grad_(False)
    # Weights are registered in the order of the forward pass.
    up_to_frozen = dropwhile(lambda name: weights[name].requires_grad, reversed(weights))
    earlier = {name.partition(".")[0] for name in up_to_frozen if weights[name].requires_grad}
    if names and earlier:
        log.warning(
            "The backward pass still crosses the layers in `model.vision.frozen`, to train weights "
            "of %s before them. Freeze those too, and it stops at the frozen layers.",
            ", ".join(sorted(earlier)),
        )


def vision_metadata(model: nn.Module) -> dict[str, Any]:
    """Return what a checkpoint must store to rebuild the model's vision encoder."""
    for encoder in model.modules():
        if isinstance(encoder, VisionEncoder) and encoder.stored_config:
            return {"vision_config": encoder.stored_config}
    return {}


def _pretrained_weights(
    name: str, local_dir: Path | None
) -> tuple[dict[str, torch.Tensor], dict[str, list[float]]]:
    """Return a trunk's pretrained weights, and the normalisation that it was trained with."""
    scheme, location = name.split(":", 1)
    if scheme == "biovil":
        file = (local_dir or Path(location).expanduser()) / BIOVIL_FILE
        if not (local_dir or is_folder(location)):
            file = Path(hf_hub_download(location, BIOVIL_FILE))
        resnet = strip_prefix("encoder.encoder.", torch.load(file, "cpu", weights_only=True))
        trunk_only = {key: weight for key, weight in resnet.items() if not key.startswith("fc.")}
        # BioViL was trained on grey levels from 0 to 1, as they are.
        return trunk_only, {"mean": [0.0] * 3, "std": [1.0] * 3}
    if scheme == "timm":
        import timm

        files = [*local_dir.glob("*.safetensors"), *local_dir.glob("*.bin")] if local_dir else []
        source = {"file": str(files[0])} if files else None
        trunk = timm.create_model(location, True, pretrained_cfg_overlay=source, num_classes=0)
        return trunk.state_dict(), trunk.pretrained_cfg
    # Import lazily: it takes seconds, and only these weights need it.
    from open_clip.factory import load_state_dict
    from open_clip.pretrained import download_pretrained_from_hf

    if scheme == "hf-hub" and not local_dir:
        config = Path(hf_hub_download(location, "open_clip_config.json"))
        checkpoint = Path(download_pretrained_from_hf(location))
    else:
        folder = local_dir or Path(location).expanduser()
        config = folder / "open_clip_config.json"
        checkpoint = folder / "open_clip_model.safetensors"
        if not checkpoint.is_file():
            checkpoint = folder / "open_clip_pytorch_model.bin"
    preprocessing = json.loads(config.read_bytes()).get("preprocess_cfg", {})
    return strip_prefix("visual.trunk.", load_state_dict(str(checkpoint))), preprocessing
