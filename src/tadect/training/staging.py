"""A copy of the image cache on the node's own disk, for as long as a job trains."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tadect.training.distributed import Ranks

log = logging.getLogger(__name__)


@contextmanager
def staged(index: Path, disk: str | None, ranks: Ranks) -> Iterator[Path]:
    """Yield the index of the local copy, or the original index if no copy can be made."""
    with ExitStack() as cleanup:
        local_index = index
        if disk and ranks.local_rank == 0:
            try:
                parent = Path(os.path.expandvars(disk)).expanduser()
                copy = Path(cleanup.enter_context(TemporaryDirectory(prefix="tadect-", dir=parent)))
                for path in index.parent.glob("*.pixels"):
                    shutil.copyfile(path, copy / path.name)
                # The index is read only once. As a link, it also leads to the shared token cache.
                (copy / index.name).symlink_to(index.resolve())
                local_index = copy / index.name
            except OSError as error:
                cleanup.close()
                log.warning("The images are read in place, since %s has no copy: %s", disk, error)
        yield ranks.all_gather(local_index)[ranks.rank - ranks.local_rank]
