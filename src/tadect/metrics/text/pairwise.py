"""The text metrics that score one report against its reference, and are averaged over studies."""

from collections.abc import Callable

from tadect.metrics.text import Words
from tadect.metrics.text.rouge import rouge_l

PAIRWISE_METRICS: dict[str, Callable[[Words, Words], float]] = {
    "rouge_l": rouge_l,
}
"""Each takes the generated words and the reference's. Tables and `tadect score` show them all."""
