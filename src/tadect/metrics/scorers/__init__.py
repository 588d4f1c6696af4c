"""RadGraph F1 and CheXbert F1, which training never sees. Importing this loads no torch."""

from tadect.metrics.scorers.chexbert import ChexbertLabels, label_with_chexbert
from tadect.metrics.scorers.chexbert_f1 import CHEXBERT_5, CHEXBERT_14, study_outcomes
from tadect.metrics.scorers.interface import Unavailable
from tadect.metrics.scorers.radgraph_f1 import RadgraphScores, score_with_radgraph

__all__ = [
    "CHEXBERT_5",
    "CHEXBERT_14",
    "ChexbertLabels",
    "RadgraphScores",
    "Unavailable",
    "label_with_chexbert",
    "score_with_radgraph",
    "study_outcomes",
]
