"""Both paths on one workload, and the floor."""

import copy
import gc
from operator import itemgetter
from typing import Any

import torch

from tadect.bench.step.floor import Limits, floor, plane_flops, seconds_of
from tadect.bench.step.timing import Runner
from tadect.bench.step.workload import Workload
from tadect.fastpath.agreement import fast_objective
from tadect.fastpath.speculative import Tally
from tadect.objective.occlusion import with_each_hidden
from tadect.schema.errors import InputError
from tadect.schema.regions import grid_cells

NO_REAL_REPORTS = "not measured: it needs the reports of a model that was trained on real studies"


def compare(work: Workload, steps: int, rounds: int) -> dict[str, Any]:
    """The paths take turns, and each is given by its median round, since speeds drift."""
    training, limits = work.plain.model.settings.training, Limits.of(work.device)
    # Random tokens never repeat, so drafts would only be wasted on them.
    speculates = work.real_reports or not work.scripted
    widths = dict.fromkeys([1, training.tokens_in_a_pass if speculates else 1])
    turns = [
        [_plain(work, steps), *(_fast(work, steps, limits, width) for width in widths)]
        for _ in range(rounds)
    ]
    plain, *found = (
        sorted(own, key=itemgetter("seconds"))[rounds // 2] for own in zip(*turns, strict=True)
    )
    unaided, fast = found[0], found[-1]
    decodes = plain["phases"]["decode"], fast["phases"]["decode"]
    return {
        **work.about,
        "device": torch.cuda.get_device_name() if work.device.name == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
        "precision": str(work.device.dtype),
        "batch": training.batch,
        "steps": steps,
        "rounds": rounds,
        "speedup": round(plain["seconds"] / fast["seconds"], 2),
        "speedup_without_speculation": round(plain["seconds"] / unaided["seconds"], 2),
        "decode_speedup": round(decodes[0] / decodes[1], 2) if all(decodes) else None,
        "plain": plain,
        "fast": fast if speculates else NO_REAL_REPORTS,
        "fast_without_speculation": unaided,
        "occlusion": _occlusion(work, limits),
        "limits": {
            "tflops": round(limits.flops / 1e12, 3),
            "gb_a_second": round(limits.bandwidth / 1e9, 1),
            "source": limits.source,
        },
    }


def _fast(work: Workload, steps: int, limits: Limits, tokens_in_a_pass: int) -> dict[str, Any]:
    _free(work)
    model, sample = work.plain.model, work.batches(0)[0]
    batch = model.settings.training.batch
    fast = fast_objective(work.plain, sample, batch, work.device, tokens_in_a_pass)
    if fast is None:
        raise InputError("The fast path does not work here, for the reason given above.")
    runner = Runner(work, fast)

    def begun() -> None:
        fast.search.tally = Tally()
        runner.counts.clear()

    found, tally, counted = runner.measure(steps, begun), fast.search.tally, 2 * steps
    planes = batch * fast.planes_of(sample.images)
    tokens = runner.counts["tokens"] / counted * bool(model.settings.objective.text_weight)
    least = floor(model, limits, planes, tokens, tally.passes / counted, tally.written / counted)
    acceptance = round(tally.accepted / tally.drafted, 3) if tally.drafted else None
    return found | {
        "cuda_graphs": fast.graphs,
        "compiled_tower": fast.compiled,
        "passes_a_decode": round(tally.passes / counted, 1),
        "acceptance": acceptance if work.real_reports or not tally.drafted else NO_REAL_REPORTS,
        "floor": {phase: round(seconds, 5) for phase, seconds in least.items()},
        "times_the_floor": round(found["seconds"] / sum(least.values()), 2),
        "share_of_peak": round((least["vision"] + least["text"]) / found["seconds"], 3),
    }


def _plain(work: Workload, steps: int) -> dict[str, Any]:
    """At its best: with recomputation, and then with smaller micro-batches, only if it must."""
    model, batch = work.plain.model, work.plain.model.settings.training.batch
    sizes = [batch >> halvings for halvings in range(batch.bit_length())]
    ways = [(False, batch), *((True, size) for size in sizes)]
    if work.device.name == "cpu" and model.settings.training.gradient_checkpointing:
        # A CPU that runs out of memory gives no error to catch.
        ways = [(True, model.settings.training.micro_batch)]
    for recomputes, size in ways:
        _free(work)
        model.set_gradient_checkpointing(recomputes)
        try:
            found = Runner(work, copy.copy(work.plain), size).measure(steps)
        except torch.OutOfMemoryError:
            continue
        finally:
            model.set_gradient_checkpointing(False)
        return found | {"micro_batch": size, "gradient_checkpointing": recomputes}
    raise InputError("The plain path does not fit on this GPU, even one example at a time.")


@torch.no_grad()
def _occlusion(work: Workload, limits: Limits) -> dict[str, float]:
    """A 3 x 3 grid on one micro-batch, as prediction runs it."""
    _free(work)
    model, cells = work.plain.model, grid_cells(3)
    size = model.settings.training.micro_batch
    images = work.batches(0)[0].images[:size].to(work.device.name)

    def run() -> torch.Tensor:
        with work.device.autocast():
            hidden = with_each_hidden(images, cells, size)
            return torch.cat([model.classifier(part).logits for part in hidden])

    rate = len(cells) * images.shape[:2].numel() / seconds_of(run, tries=2)
    share = rate * plane_flops(model) / limits.flops
    return {"planes_a_second": round(rate, 1), "share_of_peak": round(share, 3)}


def _free(work: Workload) -> None:
    work.plain.model.zero_grad()
    work.plain.model.classifier.vision.trunk.set_grad_checkpointing(False)
    gc.unfreeze()
    gc.collect()
    torch.cuda.empty_cache()
