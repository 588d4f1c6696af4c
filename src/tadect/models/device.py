"""Where a model runs, and in what precision."""

from dataclasses import dataclass
from typing import Self

import torch

from tadect.models.cuda import use_gpu, use_own_gpu


@dataclass(frozen=True)
class Device:
    name: str = "cpu"
    dtype: torch.dtype = torch.float32
    """The type of frozen weights and activations. Trained weights are always float32."""
    loader_workers: int = 0

    @classmethod
    def claim(cls, threads: int) -> Self:
        """Return a job's device, which is a GPU that no other job has, if there is one."""
        torch.set_num_threads(threads)
        return cls.current(threads) if use_own_gpu() else cls()

    @classmethod
    def current(cls, threads: int = 1) -> Self:
        """Return torch's GPU, with the spare cores as loader workers, or else the CPU.

        It raises `InputError` if the process should have a GPU and can't use it.
        """
        if not use_gpu():
            return cls()
        # A T4 only emulates bf16, which is slow and does not compile. float16 would need loss
        # scaling, and overflows in decoders that were trained in bf16.
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        dtype = torch.bfloat16 if has_bf16 else torch.float32
        return cls("cuda", dtype, loader_workers=threads - 1)

    def autocast(self) -> torch.autocast:
        # The cast cache is off: a cast cached in the no-grad decode would be reused by the text
        # loss, and leave the adapters without a gradient.
        enabled = self.dtype != torch.float32
        return torch.autocast(self.name, torch.bfloat16, enabled=enabled, cache_enabled=False)
