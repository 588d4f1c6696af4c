"""Reference implementation of TA-DECT and NADM.

The public interface is the workflow, the `tadect` command, and the names below.
"""

import os
from importlib import import_module
from typing import Any

# Set before any Hugging Face library loads: a job that holds patient data reports nothing.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# Read when torch loads. Its idle threads otherwise spin 300 times as long, and beside any other
# work they keep the cores from the very threads that they wait for.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")

__all__ = ["InputError", "label", "load", "predict", "score"]


def __getattr__(name: str) -> Any:
    """On first use, so that the command starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'tadect' has no attribute '{name}'")
    return getattr(import_module("tadect.api"), name)
