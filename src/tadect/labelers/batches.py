"""Labels many reports in a process pool."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context

from tadect.labelers.interface import Labeler
from tadect.schema.tuples import State

BATCH_SIZE = 500
# Starting a process takes about as long as labelling this many reports.
MIN_REPORTS_PER_PROCESS = 4000


def label_in_parallel(
    labeler: Labeler, reports: Sequence[str], processes: int
) -> Iterator[dict[str, State]]:
    batches = [reports[start : start + BATCH_SIZE] for start in range(0, len(reports), BATCH_SIZE)]
    processes = min(processes, len(reports) // MIN_REPORTS_PER_PROCESS)
    if processes < 2:
        yield from chain.from_iterable(map(labeler.states, batches))
        return
    # Forking is unsafe, since Arrow and the progress bar have threads running by now.
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        yield from chain.from_iterable(pool.map(labeler.states, batches))
