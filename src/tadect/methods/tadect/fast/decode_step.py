"""One decoder forward pass over a few new tokens per report, with a static KV cache."""

from collections.abc import Callable
from functools import partial
from itertools import chain, islice

import numpy as np
import torch
from torch.nn import functional

from tadect.methods.tadect.decoder import KeysValues, ReportDecoder
from tadect.methods.tadect.fast.blocks import (
    FunctionalDecoder,
    FusedProjection,
    Layout,
    MergedProjection,
    compute_dtype,
)
from tadect.models.linear import prepacked

MAX_WIDTH = 16
"""The most tokens that one report can have in one decode step."""
MAX_MERGED_WEIGHTS = 1e9
"""Merging LoRA holds the weights twice, which is too much for a larger decoder."""
MIN_CHANCE_ON_CPU = 0.4
"""On a CPU each token of a pass takes time, so a draft that is less likely does not repay it."""


def pass_width(tokens_in_a_pass: int, rows: int) -> int:
    """Return the tokens per row. With fewer rows, longer drafts cost no more."""
    return min(max(tokens_in_a_pass // rows, 1), MAX_WIDTH)


def padded_rows(rows: int, most: int) -> int:
    """Return the size of the CUDA graph that runs this many rows: a power of two, or `most`."""
    return min(1 << (rows - 1).bit_length(), most)


class DecodeStep:
    """Owns the static KV cache, whose first rows hold the unfinished reports."""

    def __init__(self, decoder: ReportDecoder, rows: int, max_tokens: int, tokens_in_a_pass: int):
        self.rows, self.tokens_in_a_pass = rows, tokens_in_a_pass
        weight = decoder.language.lm_head.weight
        merges = compute_dtype(weight) == torch.float32 and not weight.is_cuda
        merges &= sum(map(torch.numel, decoder.parameters())) <= MAX_MERGED_WEIGHTS
        self._lm_head = weight if merges else None
        self.blocks = blocks = FunctionalDecoder(
            decoder, max_tokens + MAX_WIDTH, MergedProjection if merges else FusedProjection
        )
        shape = len(blocks.blocks), 2, rows, blocks.kv_heads, len(blocks.cos), blocks.head_dim
        self.cache = weight.new_zeros(shape, dtype=compute_dtype(weight))
        self.memory: list[KeysValues | None] = []
        self.min_chance = 0 if weight.is_cuda else MIN_CHANCE_ON_CPU
        """The least chance of being right that earns a drafted token its place in a pass."""

    def width(self, rows: int) -> int:
        return pass_width(self.tokens_in_a_pass, rows)

    def reset(self, memory: torch.Tensor) -> None:
        for block in self.blocks.blocks:
            for projection in block.projections:
                projection.refresh()  # type: ignore[attr-defined]
        if self._lm_head is not None:
            self.blocks.output = prepacked(self._lm_head.detach())
        # A NaN left by a diverged step would spread even through the mask.
        self.cache.zero_()
        self._set_memory(self.blocks.project_kv(memory))

    def move_rows(self, sources: list[int], targets: list[int], length: int) -> None:
        """Copy the first `length` positions of these rows, and their memory."""
        old, new = torch.tensor([sources, targets], device=self.cache.device)
        self.cache[:, :, new, :, :length] = self.cache[:, :, old, :, :length]
        for tensor in (tensor for pair in self.memory if pair for tensor in pair):
            tensor[new] = tensor[old]

    def __call__(self, tokens: list[list[int]], starts: list[int]) -> list[list[int]]:
        """Return the argmax after each token. Rows begin at `starts`, and may differ in length."""
        widths = [len(row) for row in tokens]
        width, length = max(widths), max(map(sum, zip(starts, widths, strict=True)))
        index = [row * width + i for row, own in enumerate(widths) for i in range(own)]
        inputs = torch.tensor([[*chain(*tokens)], index], device=self.cache.device)
        cache = self.cache[:, :, : len(tokens), :, :length]
        layout = _CachedLayout(cache, inputs.new_tensor(starts), width, inputs[1])
        chosen = iter(self._logits(inputs[0], layout).argmax(dim=-1).tolist())
        return [list(islice(chosen, own)) for own in widths]

    def logits(self, inputs: torch.Tensor, length: int) -> torch.Tensor:
        """[rows, 1 + width] starts and tokens → [rows, width, vocabulary].

        Attention reads the cache up to `length`.
        """
        rows, tokens = len(inputs), inputs[:, 1:]
        layout = _CachedLayout(self.cache[:, :, :rows, :, :length], inputs[:, 0], tokens.shape[1])
        return self._logits(tokens.flatten(), layout).unflatten(0, tokens.shape)

    def _logits(self, tokens: torch.Tensor, layout: Layout) -> torch.Tensor:
        rows = layout.shape[0]
        memory = [pair and (pair[0][:rows], pair[1][:rows]) for pair in self.memory]
        return self.blocks.logits(self.blocks.hidden(tokens, memory, layout))

    def _set_memory(self, memory: list[KeysValues | None]) -> None:
        self.memory = memory


class CudaGraphDecodeStep(DecodeStep):
    """A decode step with a few fixed shapes, each captured once as a CUDA graph and replayed.

    Launching a 7B model's kernels one by one takes longer than running them. Without CUDA the same
    shapes run eagerly, so everything but the capture is tested on a CPU.
    """

    def __init__(self, decoder: ReportDecoder, rows: int, max_tokens: int, tokens_in_a_pass: int):
        super().__init__(decoder, rows, max_tokens, tokens_in_a_pass)
        self.min_chance = 0  # A fixed shape costs the same however long its drafts are.
        self.sizes = sorted({padded_rows(size, rows) for size in range(1, rows + 1)})
        self._static_inputs = {
            size: torch.zeros(
                size, 1 + self.width(size), dtype=torch.long, device=self.cache.device
            )
            for size in self.sizes
        }
        self._replays: dict[int, Callable[[], torch.Tensor]] = {}

    def width(self, rows: int) -> int:
        return super().width(padded_rows(rows, self.rows))

    def __call__(self, tokens: list[list[int]], starts: list[int]) -> list[list[int]]:
        size = padded_rows(len(tokens), self.rows)
        inputs = np.zeros(self._static_inputs[size].shape, np.int64)
        for row, (start, own) in enumerate(zip(starts, tokens, strict=True)):
            inputs[row, : 1 + len(own)] = start, *own
        self._static_inputs[size].copy_(torch.from_numpy(inputs))
        chosen = self._replays[size]().tolist()
        return [row[: len(own)] for row, own in zip(chosen, tokens, strict=False)]

    def _argmax(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.logits(inputs, len(self.blocks.cos)).argmax(dim=-1)

    def _set_memory(self, memory: list[KeysValues | None]) -> None:
        if not self.memory:
            self.memory = [
                pair and (self._static_buffer(pair[0]), self._static_buffer(pair[1]))
                for pair in memory
            ]
            # Capture every graph now, so that none can fail hours into a run.
            for size, inputs in self._static_inputs.items():
                self._replays[size] = self._capture_graph(partial(self._argmax, inputs))
        for buffers, new in zip(self.memory, memory, strict=True):
            for buffer, tensor in zip(buffers or (), new or (), strict=True):
                buffer[: len(tensor)] = tensor

    def _static_buffer(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.new_zeros(self.rows, *tensor.shape[1:])

    def _capture_graph(self, run: Callable[[], torch.Tensor]) -> Callable[[], torch.Tensor]:
        if not self.cache.is_cuda:
            return run
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                run()
        torch.cuda.current_stream().wait_stream(stream)
        # The mode is thread-local, or NCCL's watchdog would break the capture.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            chosen = run()

        def replay() -> torch.Tensor:
            graph.replay()
            return chosen

        return replay


class _CachedLayout(Layout):
    """The `Layout` for decoding. A rejected draft stays in the cache, masked, until overwritten."""

    def __init__(
        self,
        cache: torch.Tensor,
        starts: torch.Tensor,
        width: int,
        index: torch.Tensor | None = None,
    ) -> None:
        is_padded = index is not None and len(index) < len(starts) * width
        super().__init__((len(starts), width), index if is_padded else None)
        self.cache = cache
        self.indices = starts[:, None] + torch.arange(width, device=starts.device)
        self.positions = self.pack(self.indices)
        rows = torch.arange(len(starts), device=starts.device)
        self.rows = self.pack(rows[:, None].expand(self.shape))
        self.mask: torch.Tensor | None = None

    def attend(
        self, block: int, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
    ) -> torch.Tensor:
        all_keys, all_values = self.cache[block]
        all_keys[self.rows, :, self.positions] = keys
        all_values[self.rows, :, self.positions] = values
        # Heads that share a KV head are treated as extra queries, so the cache is read once.
        grouped = self.unpack(queries).unflatten(2, (keys.shape[1], -1)).transpose(1, 2)
        if self.mask is None:
            indices = self.indices.repeat_interleave(grouped.shape[3], dim=1)[:, None, :, None]
            masked = torch.arange(all_keys.shape[2], device=indices.device) > indices
            self.mask = keys.new_zeros(masked.shape).masked_fill_(masked, -torch.inf)
        attended = functional.scaled_dot_product_attention(
            grouped.flatten(2, 3), all_keys, all_values, self.mask
        )
        by_report = attended.unflatten(2, grouped.shape[2:4]).transpose(1, 2)
        return self.pack(by_report).reshape(queries.shape)
