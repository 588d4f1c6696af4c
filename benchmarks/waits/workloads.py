"""A script that runs one row's work in the current folder, with this or an earlier `tadect`.

Each workload imports only what it needs, since its memory is measured, and returns its figures.
"""

import csv
import json
import sys
import time
import zlib
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

Figures = dict[str, Any]


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _pairs() -> tuple[list[str], list[str]]:
    rows = [*csv.DictReader(Path("pairs.csv").read_text("utf-8").splitlines())]
    return [row["generated"] for row in rows], [row["reference"] for row in rows]


def _images() -> list[Path]:
    return sorted(Path("images").iterdir())


def busy_predict(run: str) -> Figures:
    import tadect

    predict = partial(tadect.load(run).predict, batch_size=1, any_image=True)
    predict(_images()[:1])
    return {"seconds": _seconds(lambda: predict(_images()))}


def busy_train(run: str, steps: str) -> Figures:
    from benchmarks.step.trained import trained_workload
    from tadect.models.device import Device
    from tadect.workflow.selftest.step_timing import time_fast_path
    from tadect.workflow.selftest.step_workload import HardwareLimits

    workload = trained_workload(Path(run), Device())
    limits, training = HardwareLimits.of(workload.device), workload.plain.model.settings.training
    step = time_fast_path(workload, int(steps), limits, training.tokens_in_a_pass, False)
    return {"seconds": int(steps) * step["seconds"]}


def score_call(size: str) -> Figures:
    """Each call has new reports, as in a training loop."""
    import tadect

    generated, references = _pairs()
    starts = range(0, len(references), int(size))
    batches = (slice(start, start + int(size)) for start in starts)
    first, *later = (_seconds(partial(tadect.score, generated[b], references[b])) for b in batches)
    return {"seconds": median(later), "first_call_seconds": first}


def pycocoevalcap() -> Figures:
    """Java starts first, so that it reads its table while the other metrics are computed."""
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.meteor.meteor import Meteor
    from pycocoevalcap.rouge.rouge import Rouge

    scorers = {"rouge_l": Rouge(), "cider": Cider(), "meteor": Meteor()}
    generated, references = ({i: [text] for i, text in enumerate(side)} for side in _pairs())
    bleu = Bleu(4).compute_score(references, generated)[0]
    values = {
        name: scorer.compute_score(references, generated)[0] for name, scorer in scorers.items()
    }
    return {"values": values | {f"bleu{n}": value for n, value in enumerate(bleu, start=1)}}


def further_image(run: str) -> Figures:
    """The command's time for the whole folder, less its time for one image."""
    import tadect.cli

    def predict(path: Path) -> None:
        tadect.cli.main(["predict", str(path), "--run", run, "--any-image"])

    first, *others = _images()
    _, one, whole = (_seconds(partial(predict, path)) for path in (first, first, first.parent))
    return {"seconds": (whole - one) / len(others)}


def decode(run: str, batches: str, path: str) -> Figures:
    """Greedy decoding as in a training step. Earlier batches fill the table of n-grams."""
    from benchmarks.step.trained import trained_workload
    from tadect.methods.tadect.fast.self_check import fastest_path
    from tadect.models.base import Batch
    from tadect.models.device import Device

    workload = trained_workload(Path(run), Device())
    objective, model, reports = workload.plain, workload.plain.model, []
    if path == "fast":
        training, sample = model.settings.training, workload.batches(0)[0]
        sizes = training.batch, workload.device, training.tokens_in_a_pass
        objective, _ = fastest_path(objective, sample, *sizes, False)

    def timed(step: int) -> float:
        batch = Batch.concat(workload.batches(step))
        memory = model.memory(model.classifier(batch.images)).detach()
        return _seconds(lambda: reports.extend(objective.generate(memory, batch.examples)))

    for step in range(workload.warm_up if path == "fast" else 1):
        timed(step)
    reports.clear()
    seconds = sum(timed(workload.warm_up + step) for step in range(int(batches)))
    checksums = [zlib.crc32(report.encode()) for report in reports]
    return {"seconds": seconds, "distinct": len({*reports}), "values": {"reports": checksums}}


def encoder(run: str) -> Figures:
    """One image at a time, as the token cache is filled. The values are the head's."""
    import tadect

    network: Any = tadect.load(run).module
    import torch

    from tadect.files.images.loading import load_radiograph

    classifier, seconds, values = network.classifier, 0.0, list[Any]()
    with torch.no_grad():
        for path in _images():
            image = torch.from_numpy(load_radiograph(path, network.settings.images.size))
            if not values:
                classifier.vision(image)
            started = time.perf_counter()
            tokens = classifier.vision(image)
            seconds += time.perf_counter() - started
            values.append(classifier.head(tokens).sigmoid().tolist())
    return {"seconds": seconds, "values": {"probabilities": values}}


if __name__ == "__main__":
    if sys.argv[1] != "pycocoevalcap":
        import_module("tadect")  # Before torch, as in every job and command.
    Path("result.json").write_text(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
