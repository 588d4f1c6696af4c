"""What `torchrun` starts for each GPU of a training."""

import sys
from pathlib import Path

from tadect.cli.jobs import logged_to
from tadect.methods.kinds import kind_of
from tadect.training.job import TrainingJob
from tadect.training.ranks import Ranks
from tadect.training.run import train

if __name__ == "__main__":
    job = TrainingJob.model_validate_json(Path(sys.argv[1]).read_bytes())
    with Ranks.joined() as ranks, logged_to(str(job.log), errors_only=not ranks.leads):
        train(job, kind_of(job.settings).prepare, ranks)
