"""Eq. 9 by the fast path: the same terms as `Objective`, for all of a GPU's share of a step."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from torch.utils.checkpoint import checkpoint

from tadect.fastpath.blocks import Blocks
from tadect.fastpath.decode_step import WIDEST, GraphedPasses, Passes
from tadect.fastpath.packed_text import packed_text_loss
from tadect.fastpath.recomputation import Recomputation, kept_by_one_more, room_on
from tadect.fastpath.speculative import SpeculativeSearch
from tadect.models.device import Device
from tadect.models.tadect.classifier import Reading
from tadect.models.tokens import IGNORED
from tadect.objective.occlusion import occlude
from tadect.objective.total import Batch, Objective
from tadect.schema.regions import Box

MOST_REMEMBERED = 100_000


class FastObjective(Objective):
    def __init__(
        self, plain: Objective, rows: int, tokens_in_a_pass: int, graphs: bool, compiled: bool
    ) -> None:
        """`rows` is the most examples that it will be given at once."""
        super().__init__(plain.model, plain.tokenizer, plain.extractors, plain.slot_weights)
        training, tokenizer = self.model.settings.training, self.tokenizer
        self.graphs, self.compiled = graphs, compiled
        self.blocks = Blocks(self.model.decoder, training.report_tokens + WIDEST)
        kind = GraphedPasses if graphs else Passes
        passes = kind(self.model.decoder, rows, training.report_tokens, tokens_in_a_pass)
        self.search = SpeculativeSearch(passes, tokenizer.begin, tokenizer.end)
        tower = self.model.classifier.vision
        self.tower = torch.compile(tower) if compiled and not tower.caches_tokens else tower
        self.recomputation = Recomputation()
        self._labelled: dict[str, np.ndarray] = {}
        self._labelling = ThreadPoolExecutor(1)

    def fit_to_memory(self, images: torch.Tensor) -> None:
        """Measure what a plane and a token keep, given one example's [1, slices, H, W]."""
        if not self.model.settings.training.gradient_checkpointing:
            return
        model, blocks = self.model, self.blocks
        planes = images[:, :1].expand(-1, 2, -1, -1)
        memory = model.memory(model.classifier(planes)).detach()

        def text(length: int) -> torch.Tensor:
            tokens = torch.zeros(1, length, dtype=torch.long, device=images.device)
            return packed_text_loss(blocks, tokens, tokens, memory, training=True)

        trained = sum(weight.nbytes for weight in model.parameters() if weight.requires_grad)
        heads = 2 * (blocks.heads + blocks.key_heads) * len(blocks.blocks)
        self.recomputation = Recomputation(
            room=room_on(images.device, trained),
            plane=kept_by_one_more(lambda count: model.classifier(planes[:, :count]), 1),
            token=kept_by_one_more(text, WIDEST // 2),
            padded_token=heads * blocks.head_width * blocks.embedding.element_size(),
        )
        if not self.recomputation.fits_one_example(self.planes_of(images)):
            model.classifier.vision.trunk.set_grad_checkpointing(True)

    def parts(self, micro_batches: Iterable[Batch], device: Device) -> Iterable[Batch]:
        """As one, so that a step has one decode and one pass for the text."""
        return [Batch.joined([part.to(device.name) for part in micro_batches])]

    def read(self, batch: Batch) -> tuple[Reading, torch.Tensor | None]:
        size = self.recomputation.examples_at_once(len(batch.images), self.planes_of(batch.images))
        found = []
        for start in range(0, len(batch.images), size):
            # The backward pass begins with the last part, so that one's activations are kept.
            is_last = start + size >= len(batch.images)
            read = self._read if is_last else partial(checkpoint, self._read, use_reentrant=False)
            found.append(
                read(batch.images[start : start + size], batch.cells[start : start + size])
            )
        tokens, logits, *occluded = map(torch.cat, zip(*found, strict=True))
        return Reading(tokens, logits), next(iter(occluded), None)

    def write(self, memory: torch.Tensor) -> list[str]:
        reports = self.search(memory, self.model.settings.training.report_tokens)
        return self.tokenizer.decode(reports)

    def label(self, reports: list[str]) -> Callable[[], np.ndarray]:
        """Only the reports that are new, and on a thread, while the GPU goes on with the text."""
        if len(self._labelled) > MOST_REMEMBERED:
            self._labelled.clear()
        new = [report for report in dict.fromkeys(reports) if report not in self._labelled]
        pending = self._labelling.submit(super().label(new)) if new else None

        def states() -> np.ndarray:
            if pending:
                self._labelled.update(zip(new, pending.result().swapaxes(0, 1), strict=True))
            return np.stack([self._labelled[report] for report in reports], axis=1)

        return states

    def text(self, batch: Batch, memory: torch.Tensor) -> torch.Tensor:
        tokens, count = int((batch.targets != IGNORED).sum()), len(self.blocks.blocks)
        recomputed = self.recomputation.blocks(tokens, batch.targets.numel(), count)
        return packed_text_loss(
            self.blocks, batch.inputs, batch.targets, memory, self.model.training, recomputed
        )

    def planes_of(self, images: torch.Tensor) -> int:
        return images.shape[1] * (2 if self.model.settings.objective.counterfactual_weight else 1)

    def _read(self, images: torch.Tensor, cells: list[Box]) -> tuple[torch.Tensor, ...]:
        """The clean and the occluded images go through the tower together."""
        if not self.model.settings.objective.counterfactual_weight:
            return self.model.classifier(images, self.tower)
        tokens, logits = self.model.classifier(
            torch.cat([images, occlude(images, cells)]), self.tower
        )
        return tokens[: len(images)], *logits.chunk(2)
