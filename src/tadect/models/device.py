"""Where a model runs, and in what precision."""

import logging
import os
from dataclasses import dataclass, replace
from typing import Self

import torch

from tadect.models.gpus import NO_DEVICES, reserve_gpus
from tadect.schema.errors import InputError

log = logging.getLogger(__name__)


# Whether this process can use a GPU. One that should have a GPU never falls back to the CPU.

ALLOW_CPU = "TADECT_ALLOW_CPU"
# The oldest Linux driver for each major version of CUDA, from NVIDIA's compatibility table.
MINIMUM_DRIVERS = {"11": 450, "12": 525, "13": 580}


def use_own_gpu() -> bool:
    """Select a GPU that no other job has. A rank of `torchrun` was given its own already."""
    return use_gpu(*([] if "LOCAL_RANK" in os.environ else reserve_gpus(1)))


def use_gpu(index: int | None = None) -> bool:
    """Return whether a GPU works, and select it. Raise if one is expected but can't be used."""
    if is_available := torch.cuda.is_available():
        cause = _kernel_error(index)
    else:
        cause = _initialisation_error()
    if cause is None:
        return True
    grant = _slurm_grant()
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in NO_DEVICES
    has_old_driver = "too old" in cause and not is_hidden
    if not (grant or is_available or has_old_driver):
        return False
    expected = f"SLURM gave this job a GPU ({grant})" if grant else "This machine has a GPU"
    problem = f"{expected}, but torch can't use it: {cause}."
    if os.environ.get(ALLOW_CPU) == "1":
        log.warning("%s It runs on the CPU, since %s is 1.", problem, ALLOW_CPU)
        return False
    raise InputError(f"{problem} {_cure()} To run on the CPU anyway, set {ALLOW_CPU}=1.")


def _slurm_grant() -> str | None:
    """Return the environment variable that shows SLURM's grant of a GPU, with its value."""
    # The first two list indices, so "0" is a GPU. The third is a count.
    no_grant: dict[str, tuple[str, ...]] = {
        "SLURM_JOB_GPUS": ("",),
        "SLURM_STEP_GPUS": ("",),
        "SLURM_GPUS_ON_NODE": ("", "0"),
    }
    if "SLURM_JOB_ID" in os.environ:
        # This one survives where a launcher has removed SLURM's own variables.
        no_grant["CUDA_VISIBLE_DEVICES"] = NO_DEVICES
    for name, values in no_grant.items():
        if (value := os.environ.get(name, "")) not in values:
            return f"{name}={value}"
    return None


def _kernel_error(index: int | None) -> str | None:
    """Run a kernel, since torch also lists a GPU that is busy or that it has no code for."""
    try:
        if index is not None:
            torch.cuda.set_device(index)
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        return _first_sentence(error)
    return None


def _initialisation_error() -> str:
    """Return why CUDA is unavailable. `is_available` only warns, and only once a process."""
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        return _first_sentence(error)
    return "it finds no CUDA device"


def _first_sentence(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".") or repr(error)


def _cure() -> str:
    if not (cuda := torch.version.cuda):
        return (
            f"torch {torch.__version__} is built without CUDA, so no driver can serve it. Install "
            "a CUDA build, as docs/cluster.md describes."
        )
    minimum = MINIMUM_DRIVERS.get(cuda.partition(".")[0])
    driver = f"NVIDIA driver {minimum} or newer" if minimum else f"an NVIDIA driver for CUDA {cuda}"
    return (
        f"torch {torch.__version__} is built for CUDA {cuda}, which needs {driver}. Run "
        "`nvidia-smi` on that machine. If its driver or GPU is older than this torch supports, "
        "upgrade the driver or install a torch for an older CUDA, as docs/cluster.md describes. "
        "Otherwise check CUDA_VISIBLE_DEVICES, and that the GPU is free and healthy."
    )


# Where a model runs, and in what precision.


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

    def in_bf16(self) -> Self:
        """Return this device in bf16 if it is a CPU that computes in it. Others only emulate it."""
        has_bf16 = any(has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name)
        return replace(self, dtype=torch.bfloat16) if self.name == "cpu" and has_bf16 else self

    def autocast(self) -> torch.autocast:
        # The cast cache is off: a cast cached in the no-grad decode would be reused by the text
        # loss, and leave the adapters without a gradient.
        enabled = self.dtype != torch.float32
        return torch.autocast(self.name, torch.bfloat16, enabled=enabled, cache_enabled=False)
