"""The implementation of the training step that a job took, as a run records it."""

from typing import Literal, NamedTuple


class TrainingPath(NamedTuple):
    name: Literal["fast", "plain"]
    cuda_graphs: bool = False
    compiled: bool = False
    reason: str | None = None
    """Why it is slower than the path that the config asks for, if it is."""

    def __str__(self) -> str:
        features = {"CUDA graphs": self.cuda_graphs, "`torch.compile`": self.compiled}
        used = " and ".join(feature for feature, is_used in features.items() if is_used)
        return f"the {self.name} path with {used}" if used else f"the {self.name} path"

    @property
    def explanation(self) -> str:
        return f"{self}, because {self.reason}" if self.reason else str(self)

    @property
    def speed_rank(self) -> tuple[bool, bool, bool]:
        """A key that sorts the slowest path first."""
        return self.name == "fast", self.cuda_graphs, self.compiled
