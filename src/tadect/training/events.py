"""A training's metrics as a TensorBoard event file, which never leaves the run's folder."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tadect.training.metrics_log import Line, loss_terms

PATTERN = "events.out.tfevents.*"
FLUSH_SECONDS = 10


@contextmanager
def open_event_log(folder: Path, after_step: int) -> Iterator[Callable[[Line], None]]:
    """Yield a function that writes a metrics line. Earlier events past `after_step` are voided."""
    # Imported here, since the self-test runs without it. `SummaryWriter` is avoided, because a
    # full disk would end its thread, and training would then wait for it for ever.
    from tensorboardX.event_file_writer import EventsWriter
    from tensorboardX.proto.event_pb2 import Event, SessionLog
    from tensorboardX.proto.summary_pb2 import Summary

    writer = EventsWriter(str(folder.absolute() / "events"), f".{after_step}")
    flushed_at = time.monotonic()
    start = SessionLog(status=SessionLog.START)
    writer.write_event(Event(wall_time=time.time(), step=after_step + 1, session_log=start))

    def write(line: Line) -> None:
        nonlocal flushed_at
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in _scalars(line)]
        writer.write_event(
            Event(wall_time=time.time(), step=line["step"], summary=Summary(value=values))
        )
        if time.monotonic() - flushed_at > FLUSH_SECONDS:
            writer.flush()
            flushed_at = time.monotonic()

    try:
        yield write
    finally:
        writer.close()


def _scalars(line: Line) -> Iterator[tuple[str, float]]:
    yield from ((f"train/{name}", line[name]) for name in ("loss", *loss_terms(line)))
    yield from ((f"optimiser/{name}", line[name]) for name in ("learning_rate", "gradient_norm"))
    yield from _nested("validation", line.get("validation", {}))


def _nested(prefix: str, values: Mapping[str, Any]) -> Iterator[tuple[str, float]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _nested(name, value)
        else:
            yield f"{prefix}/{name}", value
