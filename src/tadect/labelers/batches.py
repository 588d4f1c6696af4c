"""Labelling many reports, in several processes."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context

from tadect.labelers.interface import Labeler
from tadect.schema.tuples import State

BATCH = 500
# Starting a process takes about as long as labelling this many reports.
REPORTS_WORTH_A_PROCESS = 4000


def states_in_order(
    labeler: Labeler, reports: Sequence[str], processes: int
) -> Iterator[dict[str, State]]:
    batches = [reports[start : start + BATCH] for start in range(0, len(reports), BATCH)]
    processes = min(processes, len(reports) // REPORTS_WORTH_A_PROCESS)
    if processes < 2:
        yield from chain.from_iterable(map(labeler.states, batches))
        return
    # Not forked: Arrow and the progress bar have threads running by now.
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        yield from chain.from_iterable(pool.map(labeler.states, batches))
