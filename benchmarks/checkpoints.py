"""Train a generator again, and measure what choosing its checkpoint on the test split would add."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tadect.cli.options import add_configfile
from tadect.config.files import load_config
from tadect.datasets.cohort import Cohort
from tadect.methods.architectures.training import prepare
from tadect.metrics.text.ngrams import corpus_bleu4
from tadect.metrics.text.protocol import protocol_named
from tadect.models.device import Device
from tadect.schema.paths import RunName
from tadect.training.batches import held_out_batches
from tadect.training.loop import CheckpointConfig, fit
from tadect.training.task import predict_batch
from tadect.workflow.jobs import training_job
from tadect.workflow.plan import Plan


def declare(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="DATASET/METHOD", help="its inputs must be built already")
    add_configfile(parser)
    parser.add_argument("--threads", type=int, default=1, help="default: 1")


def measure(options: Namespace) -> dict[str, Any]:
    """Nothing is stored, so no choice that saw the test split can reach a table."""
    (dataset, method), plan = options.run.split("/"), Plan(load_config(options.configfile))
    job, device = training_job(plan, RunName(dataset, method, 1)), Device.claim(options.threads)
    prepared = prepare(job, job.images, device)
    task: Any = prepared.task
    cohort, section = Cohort.read(dataset, job.tables), job.settings.section
    training = cohort.written("train", section).drop_duplicates("study_id")[section]
    protocol = protocol_named(plan.datasets.protocol(dataset), training)
    test, validate, curve = cohort.written("test", section), task.validate, []
    references = [*map(protocol.reference, test[section])]

    def validate_and_test() -> dict[str, Any]:
        size, scores = job.settings.training.micro_batch, validate()
        batches = held_out_batches(task.model, test, task.validation.views, size, device)
        answers = (predict_batch(task.model, batch, device) for batch in batches)
        written = [protocol.generated(report) for one in answers for report in one.reports or ()]
        point = {
            "step": task.current_step + 1,
            "validation_bleu4": round(scores["score"], 4),
            "test_bleu4": round(corpus_bleu4(written, references), 4),
            "test_length_ratio": round(sum(map(len, written)) / sum(map(len, references)), 2),
        }
        curve.append(point)
        return scores

    task.validate = validate_and_test
    with TemporaryDirectory() as folder:
        _, state = fit(task, prepared.loop, CheckpointConfig(Path(folder)), Path(folder, "log"))
    return {
        "protocol": protocol.name,
        "chosen_on_validation": next(one for one in curve if one["step"] == state.best["step"]),
        "chosen_on_test": max(curve, key=lambda one: one["test_bleu4"]),
        "curve": curve,
    }
