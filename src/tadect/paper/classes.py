"""Table 3's primary anchors, concept by concept."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from tadect.evaluation.metrics import rates
from tadect.evaluation.results import Results
from tadect.paper.writer import write_table
from tadect.schema.mapping import evaluable
from tadect.schema.tuples import State

TITLE = "The head's F1 and AUROC for each concept on the primary anchor: the mean over seeds."


def classes(results: Results) -> pd.DataFrame:
    rows = []
    for scored in results.primary():
        reference = scored.reference
        assert scored.probabilities is not None
        f1 = rates(scored.outcomes.sum(axis=1))["f1"].mean(axis=0)
        for index, concept in enumerate(reference.concepts):
            states = reference.states[:, index]
            rows.append(
                {
                    "dataset": reference.dataset,
                    "method": scored.method,
                    "concept": concept,
                    "seeds": len(scored.runs),
                    "positives": int((states == State.POSITIVE).sum()),
                    "negatives": int((states == State.NEGATIVE).sum()),
                    "f1": f1[index],
                    "auroc": np.mean([auroc(p, states) for p in scored.probabilities[..., index]]),
                    **results.provenance(reference.dataset, scored.runs),
                }
            )
    return pd.DataFrame(rows)


def auroc(probabilities: np.ndarray, states: np.ndarray) -> float:
    counted = evaluable(states)
    if len(set(states[counted])) < 2:
        return np.nan
    return float(roc_auc_score(states[counted], probabilities[counted]))


def write(results: Results, path: Path) -> None:
    write_table(classes(results), path, TITLE)
