"""The processes of one training: one for each GPU, as `torchrun` starts them."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self, TypeVar

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

log = logging.getLogger(__name__)

Shared = TypeVar("Shared")
Losses = dict[str, torch.Tensor]
# For a rank that hangs. One that dies is noticed by torchrun at once.
LONGEST_WAIT = timedelta(minutes=60)


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1
    on_node: int = 0
    """The rank among those of its own node."""

    @classmethod
    @contextmanager
    def joined(cls) -> Iterator[Self]:
        ranks = cls(*(int(os.environ[name]) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")))
        if on_gpus := torch.cuda.is_available():
            torch.cuda.set_device(ranks.on_node)
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if on_gpus else "gloo", timeout=LONGEST_WAIT
        )
        yield ranks
        # Not after an error, when it could wait for a rank that is gone.
        distributed.destroy_process_group()

    @property
    def leads(self) -> bool:
        """The one that writes."""
        return self.rank == 0

    def gather(self, own: Shared) -> list[Shared]:
        """Every rank's, in order. It waits for them all."""
        found = [own] * self.size
        if self.size > 1:
            distributed.all_gather_object(found, own)
        return found

    def follow(self, decide: Callable[[], Shared]) -> Shared:
        """What the leader alone does, with its result for all."""
        return self.gather(decide() if self.leads else None)[0]  # type: ignore[return-value]


ALONE = Ranks()


class Replicated:
    """A task's losses, with the gradients of its trained weights summed over the ranks."""

    def __init__(self, losses: Callable[[Any], Losses], weights: list[nn.Parameter], ranks: Ranks):
        self.size, self.losses = ranks.size, losses
        if ranks.size > 1:
            # Only the trained weights, so that it is the same whether or not the rest is sharded.
            self.losses = DistributedDataParallel(
                _Trained(losses, weights), find_unused_parameters=True
            )

    def backward(self, part: Any, is_last: bool) -> Losses:
        with self._accumulating(is_last):
            losses = self.losses(part)
            # Parts are shares of the whole step, and DDP would average them.
            (losses["loss"] * self.size).backward()
        return losses

    def _accumulating(self, is_last: bool) -> AbstractContextManager[None]:
        waits = isinstance(self.losses, DistributedDataParallel) and not is_last
        return self.losses.no_sync() if waits else nullcontext()  # type: ignore[attr-defined]


class _Trained(nn.Module):
    def __init__(self, losses: Callable[[Any], Losses], weights: list[nn.Parameter]) -> None:
        super().__init__()
        self.losses, self.weights = losses, nn.ParameterList(weights)

    def forward(self, part: Any) -> Losses:
        # Terms that are only logged must not count as uses of a weight.
        losses = self.losses(part)
        return {name: loss if name == "loss" else loss.detach() for name, loss in losses.items()}


def shard_frozen(language: Any, device: str) -> None:
    """FSDP2 over a language model's frozen weights, a block at a time.

    The adapters stay whole on each rank, so a checkpoint is the same for any number of ranks.
    """
    from torch.distributed.fsdp import fully_shard

    mesh = distributed.init_device_mesh(device, (distributed.get_world_size(),))
    trained = {weight for weight in language.parameters() if weight.requires_grad}
    for layer in language.model.layers:
        fully_shard(getattr(layer, "block", layer), mesh=mesh, ignored_params=trained)
    fully_shard(language, mesh=mesh, ignored_params=trained)
    frozen = [weight for weight in language.parameters() if not weight.requires_grad]
    held, whole = (sum(w.numel() for w in ws) for ws in ([w.to_local() for w in frozen], frozen))
    log.info("Each GPU holds %.0f%% of the frozen decoder.", 100 * held / whole)
