"""The peak rates of GPUs, quoted from NVIDIA's data sheets."""

import re
from typing import NamedTuple


class Card(NamedTuple):
    name: str
    flops: float
    """Dense bf16 FLOP/s."""
    bandwidth: float
    """Bytes a second."""
    memory_gb: float


H100 = Card("H100", 989e12, 3.35e12, 80)
CARDS = (
    H100,
    Card("H100 PCIe", 756e12, 2.0e12, 80),
    Card("H100 NVL", 835e12, 3.9e12, 94),
    Card("H200", 989e12, 4.8e12, 141),
    Card("H200 NVL", 835e12, 4.8e12, 141),
    Card("A100", 312e12, 2.039e12, 80),
    Card("A100 40GB", 312e12, 1.555e12, 40),
    Card("L40S", 362e12, 0.864e12, 48),
    Card("A40", 149.7e12, 0.696e12, 48),
    Card("A6000", 154.8e12, 0.768e12, 48),
    Card("A10", 125e12, 0.6e12, 24),
    Card("L4", 121e12, 0.3e12, 24),
    Card("RTX 4090", 165.2e12, 1.008e12, 24),
    Card("RTX 3090", 71e12, 0.936e12, 24),
)
WITHOUT_BF16 = {"t4", "t4g", "p100", "v100", "v100s", "2060", "2070", "2080", "2080ti"}
"""Words in the names of common cards that are older than Ampere."""


def lacks_bf16(name: str) -> bool:
    return not WITHOUT_BF16.isdisjoint(_words(name))


def find_card(name: str) -> Card | None:
    """Return the card that a driver's or SLURM's name means, such as `a100-sxm4-40gb`."""
    matches = [card for card in CARDS if _words(card.name) <= _words(name)]
    return max(matches, key=lambda card: len(_words(card.name)), default=None)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]+", name.lower().replace("rtx", " ")))
