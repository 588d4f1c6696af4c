"""Where a model runs, and in what precision."""

from dataclasses import dataclass
from typing import Self

import torch


@dataclass(frozen=True)
class Device:
    name: str = "cpu"
    dtype: torch.dtype = torch.float32
    """Of frozen weights and of activations. Trained weights are always float32."""
    loader_workers: int = 0

    @classmethod
    def claim(cls, threads: int) -> Self:
        """A GPU in bf16, fed by the job's other cores, if there is one; else all of the cores."""
        torch.set_num_threads(threads)
        if not torch.cuda.is_available():
            return cls()
        dtype = torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.float32
        return cls("cuda", dtype, loader_workers=threads - 1)

    def autocast(self) -> torch.autocast:
        # No cache: a cast kept from the no-grad decode must never reach the text loss, where it
        # would leave the adapters without a gradient.
        enabled = self.dtype != torch.float32
        return torch.autocast(self.name, torch.bfloat16, enabled=enabled, cache_enabled=False)
