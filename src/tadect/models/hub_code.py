"""Keeps code from the hub out of every model, and the network out of every job.

By default `transformers` fetches kernels from moving branches whenever a model on a GPU changes
mode, and a checkpoint's config may name more. The tests never saw that code, and a compute node
can't fetch it.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

NO_KERNELS = {"USE_HUB_KERNELS": "NO"}
"""The environment that turns hub kernels off in models that other libraries load.

Commands and jobs set it. Importing the package does not, since a caller may want its own kernels.
"""
BUILT_IN_CODE: dict[str, Any] = {"trust_remote_code": False, "attn_implementation": None}
"""Loader options. `attn_implementation=None` overrides a hub kernel that the config names."""


def load_pretrained(kind: Any, source: Any, **options: Any) -> tuple[Any, dict[str, Any]]:
    """Return a `transformers` model, and the lists of its missing and unexpected weights."""
    import_bitsandbytes()
    return kind.from_pretrained(
        source, use_kernels=False, output_loading_info=True, **BUILT_IN_CODE, **options
    )


def import_bitsandbytes() -> None:
    """Import it before `peft` does. On some CPUs it would fetch a kernel that we never use."""
    if "bitsandbytes" not in sys.modules and find_spec("bitsandbytes") and find_spec("kernels"):
        from unittest.mock import patch

        with patch("kernels.get_kernel", return_value=SimpleNamespace(gemm_4bit_forward=None)):
            import_module("bitsandbytes")


def go_offline() -> None:
    """Let this process and its children use only cached models, unless HF_HUB_OFFLINE is 0."""
    is_offline = os.environ.setdefault("HF_HUB_OFFLINE", "1") == "1"
    # The client reads the variable only when it is imported.
    if is_offline and (constants := sys.modules.get("huggingface_hub.constants")):
        constants.HF_HUB_OFFLINE = True  # type: ignore[attr-defined]
