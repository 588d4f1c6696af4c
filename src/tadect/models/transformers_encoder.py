"""An image encoder in `transformers` format, behind the part of `timm`'s interface that we use."""

from collections.abc import Mapping
from inspect import signature
from math import isqrt
from pathlib import Path
from typing import Any, Self

import torch
from torch import nn
from transformers import AutoConfig, AutoModel, ImageProcessingMixin, logging
from transformers.initialization import no_init_weights

from tadect.models.hub import BUILT_IN_CODE, load_pretrained
from tadect.schema.errors import InputError

# Only these types are allowed, since another may silently shuffle or merge its patches.
MODEL_TYPES = (
    *("dinov2", "dinov2_with_registers", "dinov3_vit", "vit"),
    *("clip_vision_model", "siglip_vision_model", "swin", "resnet", "convnext"),
)
UNUSED_WEIGHTS = {"pooler", "mask_token"}
"""These may be absent from a download, since no patch token depends on them."""


class TransformersEncoder(nn.Module):
    """[N, 3, H, W] normalised images → [N, rows, columns, width] patch tokens."""

    output_fmt = "NHWC"

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, config = model, model.config
        self.num_features: int = getattr(config, "hidden_size", None) or config.hidden_sizes[-1]
        resizes = "interpolate_pos_encoding" in signature(model.forward).parameters
        resizes |= config.model_type in ("clip_vision_model", "siglip_vision_model")
        self.forward_kwargs = {"interpolate_pos_encoding": True} if resizes else {}

    @classmethod
    def from_pretrained(cls, source: str, layers: int | None = None) -> Self:
        """Load a hub repository or a folder. Of a CLIP model, only the image half is built."""
        config, verbosity = encoder_config(source, layers), logging.get_verbosity()
        # Silence the warnings about weights left out on purpose. Missing ones are checked below.
        logging.set_verbosity_error()
        try:
            model, info = load_pretrained(AutoModel, source, config=config, dtype=torch.float32)
        finally:
            logging.set_verbosity(verbosity)
        if missing := [k for k in info["missing_keys"] if not UNUSED_WEIGHTS & {*k.split(".")}]:
            raise InputError(
                f"{source} lacks {len(missing)} of its encoder's weights, such as {min(missing)}. "
                "Download it again."
            )
        for name in info["missing_keys"]:
            # Left random, they would give each seed a token cache of its own.
            nn.init.zeros_(model.get_parameter(name))
        return cls(model)

    @classmethod
    def from_config(cls, stored: Mapping[str, Any]) -> Self:
        """Build it from what `stored_config` gave, without a download. Load its weights next."""
        _check_type(stored["model_type"], "This checkpoint's encoder")
        config = AutoConfig.for_model(**_portable(stored))
        with no_init_weights():
            return cls(AutoModel.from_config(config, dtype=torch.float32, **BUILT_IN_CODE))

    def stored_config(self) -> dict[str, Any]:
        return _portable(self.model.config.to_dict())

    def check_input_size(self, size: int) -> None:
        """Refuse a size that the patches don't tile, since cropping would misplace every patch."""
        patch = getattr(self.model.config, "patch_size", 1)
        if size % patch:
            raise InputError(
                f"This encoder's patches of {patch} px do not tile an image of {size} px. Set "
                f"`images.size` (or `images.crop`) to a multiple, such as {size - size % patch}."
            )

    def set_grad_checkpointing(self, enable: bool) -> None:
        if self.model.supports_gradient_checkpointing:
            set_gradient_checkpointing(self.model, enable)

    def forward_features(self, images: torch.Tensor) -> torch.Tensor:
        tokens = self.model(pixel_values=images, **self.forward_kwargs).last_hidden_state
        if tokens.ndim == 4:
            return tokens.permute(0, 2, 3, 1)
        # The class and register tokens come first, and are too few to fill another row and column.
        side = isqrt(tokens.shape[1])
        return tokens[:, -(side**2) :].unflatten(1, (side, side))


def set_gradient_checkpointing(model: Any, enable: bool) -> None:
    # transformers renamed these within the versions that we support.
    kind = "activation" if hasattr(model, "activation_checkpointing_enable") else "gradient"
    if enable:
        getattr(model, f"{kind}_checkpointing_enable")({"use_reentrant": False})
    else:
        getattr(model, f"{kind}_checkpointing_disable")()


def encoder_config(source: str, layers: int | None = None) -> Any:
    """Return the config of the image half, cut down to its first `layers` if they are given."""
    full_config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    config = getattr(full_config, "vision_config", None) or full_config
    _check_type(config.model_type, source)
    if not layers:
        return config
    stored = _portable(config.to_dict())
    if layers > stored.get("num_hidden_layers", 0):
        raise InputError(
            f"{source} is no stack of {layers} layers. Lower or remove `vision.layers`."
        )
    # The keys for use as a backbone name the layers, so they must be derived anew.
    for key in ("out_features", "out_indices", "stage_names"):
        stored.pop(key, None)
    return AutoConfig.for_model(**stored | {"num_hidden_layers": layers})


def normalisation(source: str) -> dict[str, list[float]]:
    """Return the `mean` and `std` of the model's own preprocessor, for grey levels from 0 to 1."""
    settings, _ = ImageProcessingMixin.get_image_processor_dict(source)
    if not settings.get("do_normalize", True):
        return {"mean": [0.0] * 3, "std": [1.0] * 3}
    if not (settings.get("image_mean") and settings.get("image_std")):
        raise InputError(
            f"{Path(source, 'preprocessor_config.json')} gives no image_mean and image_std. "
            "Add the values that the model was trained with."
        )
    return {
        name: torch.tensor(settings[f"image_{name}"], dtype=torch.float32).expand(3).tolist()
        for name in ("mean", "std")
    }


def _check_type(model_type: str, origin: str) -> None:
    if model_type not in MODEL_TYPES:
        raise InputError(
            f"{origin} is a '{model_type}' model, which can't serve as a vision encoder here. "
            f"Name one of these types: {', '.join(MODEL_TYPES)}."
        )


def _portable(config: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out local paths, and the keys by which a config can name code on the hub."""
    return {
        key: value
        for key, value in config.items()
        if not (key.startswith("_") or key.endswith("implementation") or key == "auto_map")
    }
