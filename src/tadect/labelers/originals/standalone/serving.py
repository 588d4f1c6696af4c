"""The worker's side of the protocol: one line of paths, then one line for each report."""

import json
import logging
import os
import socket
import sys
import traceback
from typing import Any


class ErrorLog(logging.Handler):
    """Collects the exceptions that the tools catch and only log."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.errors = []  # type: list[str]

    def emit(self, record: logging.LogRecord) -> None:
        kind, error, _ = record.exc_info or (None, None, None)
        cause = traceback.format_exception_only(kind, error)[-1].strip() if kind else ""
        self.errors.append(f"{record.getMessage()} {cause}"[:500])


def _refuse(*_: Any, **__: Any) -> Any:
    raise OSError("a labeler's worker may not use the network; install what it lacks beforehand")


def serve(tool_class: Any) -> None:
    """Answer requests with a tool, whose `label` returns the labels and their sentences."""
    socket.getaddrinfo = _refuse
    socket.socket.connect = _refuse  # type: ignore[method-assign]
    log = ErrorLog()
    logging.getLogger().addHandler(log)
    with os.fdopen(int(sys.argv[1]), "w", buffering=1) as replies:
        tool = tool_class(json.loads(sys.stdin.readline()))
        print("{}", file=replies)
        for line in sys.stdin:
            log.errors.clear()
            labels, sentences = tool.label(json.loads(line)["report"])
            # A parsed sentence has an annotation for each word.
            without_graph = sum(not sentence.annotations for sentence in sentences)
            reply = {
                "labels": {name: int(v) for name, v in labels.items() if v in (-1, 0, 1)},
                "unparsed": max(without_graph, len(log.errors)),
                "errors": log.errors[:3],
            }
            print(json.dumps(reply), file=replies)
