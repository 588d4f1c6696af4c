"""What every workflow script does around its one call: a log, and errors in plain words."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tadect.schema.errors import InputError


@contextmanager
def logged_to(path: str) -> Iterator[None]:
    """Everything goes to the rule's log. Warnings and errors also reach the terminal."""
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s",
        handlers=[logging.FileHandler(path, "w", encoding="utf-8"), terminal],
        force=True,
    )
    log = logging.getLogger("tadect")
    log.setLevel(logging.INFO)
    try:
        yield
    except InputError as error:
        log.error("%s", error)
        sys.exit(1)
    except Exception:
        log.exception("The job failed.")
        sys.exit(1)
