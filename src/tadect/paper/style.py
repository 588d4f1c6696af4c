"""One colour-blind-safe style for every figure."""

from collections.abc import Iterable
from itertools import cycle
from pathlib import Path

import seaborn as sns
from matplotlib.figure import Figure

from tadect.schema.storage import atomic

METHOD_ORDER = ("tadect", "direct", "no_dual", "single", "grounding")
PALETTE = sns.color_palette("colorblind").as_hex()


def use_style() -> None:
    sns.set_theme("paper", "ticks", rc={"pdf.fonttype": 42, "text.parse_math": False})


def method_colours(methods: Iterable[str]) -> dict[str, str]:
    """The paper's methods always get the same colours, and the user's own get the rest."""
    own = sorted(set(methods) - set(METHOD_ORDER))
    fixed, spare = PALETTE[: len(METHOD_ORDER)], PALETTE[len(METHOD_ORDER) :]
    return dict(zip(METHOD_ORDER, fixed, strict=True)) | dict(zip(own, cycle(spare), strict=False))


def save_figure(figure: Figure, path: Path) -> None:
    for suffix in (".pdf", ".png"):
        with atomic(path.with_suffix(suffix)) as draft:
            figure.savefig(draft, dpi=200, bbox_inches="tight")
