"""Time NADM's training step, and its beam search with and without the cache, on random weights."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from statistics import median
from typing import Any

import torch

from tadect.cli.options import add_configfile
from tadect.config.files import load_config
from tadect.config.workflow import validate
from tadect.methods.architectures.building import build
from tadect.models.base import Batch, Sources
from tadect.models.device import Device
from tadect.training.loop import build_optimiser, clip_gradients

WORDS = 4000


def declare(parser: ArgumentParser) -> None:
    add_configfile(parser)
    parser.add_argument("--batch", type=int, help="default: the config's on a GPU, and 4 on a CPU")
    parser.add_argument("--threads", type=int, default=2, help="default: 2")


def measure(options: Namespace) -> dict[str, Any]:
    entries = validate(load_config(options.configfile)).entries()
    settings: Any = entries.settings("nadm", "mimic", "cxr")
    device = Device.claim(options.threads)
    length, side = settings.text.longest, settings.images.seen
    size = options.batch or (settings.training.micro_batch if device.name == "cuda" else 4)
    torch.manual_seed(0)
    model: Any = build(settings, Sources([f"word{n}" for n in range(WORDS)])).to(device.name)
    words, classes = (torch.randint(3, WORDS, (size, length)), torch.randint(4, (size, length)))
    images = torch.rand(size, 1, side, side)
    batch = Batch(
        images,
        inputs=words,
        targets=words,
        step_examples=len(words),
        step_tokens=words.numel(),
        classes=classes,
        step_classes=classes,
    ).to(device.name)
    loop = settings.training.loop(1, length)
    optimiser = build_optimiser(model, loop)

    def step() -> None:
        optimiser.zero_grad()
        with device.autocast():
            loss = model.losses(batch)["loss"]
        loss.backward()
        clip_gradients(list(model.parameters()), loop)
        optimiser.step()
        loss.item()

    def generate(cached: bool) -> list[str]:
        with device.autocast():
            return model.write(batch.images, settings.beams, cached)

    step_seconds = _median_seconds(step, 4)
    model.eval()
    reports = generate(cached=True)
    cached = _median_seconds(lambda: generate(cached=True), 3)
    uncached = _median_seconds(lambda: generate(cached=False), 1)
    return {
        "weights": "random",
        "device": torch.cuda.get_device_name() if device.name == "cuda" else "cpu",
        "batch": size,
        "beams": settings.beams,
        "words_a_report": sum(len(report.split()) for report in reports) / size,
        "step_seconds": round(step_seconds, 3),
        "reports_a_second": round(size / cached, 3),
        "reports_a_second_uncached": round(size / uncached, 3),
        "speedup": round(uncached / cached, 1),
    }


def _median_seconds(run: Callable[[], object], tries: int) -> float:
    times = []
    for _ in range(tries):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return median(times)
