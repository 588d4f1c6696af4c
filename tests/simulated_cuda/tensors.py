"""Tensors that say `cuda:0` and compute on the CPU, under the rules that CUDA enforces."""

from contextlib import contextmanager, nullcontext
from functools import cache

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing

aten = torch.ops.aten
CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
MAY_MIX_DEVICES = {aten.copy_, aten._has_compatible_shallow_copy_type}
READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
CUDA_ONLY = {aten._fused_rms_norm, aten._fused_rms_norm_backward}

generator = torch.Generator()
"""The device has random numbers of its own, so a checkpoint must save them too."""


class CudaTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, host.shape, dtype=host.dtype, device=CUDA, **layout
        )
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return dispatch(op, args, kwargs or {})

    # With these two, `Module.to` keeps each parameter's identity, as it does for a real GPU.
    def __tensor_flatten__(self):
        return ["host"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return CudaTensor(inner["host"])

    def __repr__(self):
        return f"CudaTensor({self.host})"

    def tolist(self):
        return self.cpu().tolist()

    def untyped_storage(self):
        return self.host.untyped_storage()


class CudaMode(TorchDispatchMode):
    """Also sees the operations that make a tensor on the device from none that is there."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return dispatch(op, args, kwargs or {})


class Graph:
    """Replays the captured operations on the captured tensors, and runs no Python, like CUDA's."""

    capturing = None

    def __init__(self):
        self.calls = []

    @contextmanager
    def capture(self, **_):
        Graph.capturing = self
        try:
            yield
        finally:
            Graph.capturing = None

    def replay(self):
        with torch._C._DisableTorchDispatch():
            for op, args, kwargs, outputs in self.calls:
                results = tensors_in(compute(op, args, kwargs))
                for output, result in zip(tensors_in(outputs), results, strict=True):
                    output.copy_(result)


def dispatch(op, args, kwargs):
    tensors = tensors_in([args, list(kwargs.values())])
    on_host = [tensor for tensor in tensors if not isinstance(tensor, CudaTensor)]
    from_device = len(on_host) < len(tensors)
    to_device = kwargs["device"].type == "cuda" if kwargs.get("device") else from_device
    if not (from_device or to_device):
        return op(*args, **kwargs)
    if is_composite(op):
        # In inference mode these arrive whole, and the rules are those of their parts.
        with CudaMode():
            return op.decompose(*args, **kwargs)
    if from_device and mixes_devices(op, args, on_host):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {op}")
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"Expected a 'cuda' device type for generator, in {op}")
    if Graph.capturing and (not to_device or waits_for_host(op, args, on_host)):
        raise RuntimeError(f"{op} waits for the host, which is not permitted during capture")

    host_args = each_tensor(host_of, args)
    host_kwargs = {name: each_tensor(host_of, value) for name, value in kwargs.items()}
    if to_device and kwargs.get("device"):
        host_kwargs["device"] = CPU
    outputs = compute(op, host_args, host_kwargs)
    if Graph.capturing and not op.is_view:
        Graph.capturing.calls.append((op, host_args, host_kwargs, outputs))
    if not to_device:
        return outputs
    if torch.Tag.inplace_view in op.tags:
        return return_and_correct_aliasing(op, args, kwargs, CudaTensor(outputs))
    if op._schema.is_mutable and isinstance(outputs, torch.Tensor):
        return kwargs.get("out", args[0])
    # A view of an ordinary tensor is one too, even in inference mode.
    with torch.inference_mode(args[0].is_inference()) if op.is_view else nullcontext():
        return each_tensor(CudaTensor, outputs)


def mixes_devices(op, args, on_host):
    """A scalar may stay on the host, and so may the indices into a tensor on the device."""
    if op.overloadpacket in MAY_MIX_DEVICES or not on_host:
        return False
    if op.overloadpacket in INDEXING:
        on_host = [tensor for tensor in on_host if not any(tensor is i for i in args[1])]
    writes_to_host = op._schema.is_mutable and any(args[0] is tensor for tensor in on_host)
    return writes_to_host or any(tensor.ndim and tensor.numel() for tensor in on_host)


def waits_for_host(op, args, on_host):
    if op.overloadpacket is aten._to_copy and on_host:
        return True
    if any(tensor.ndim for tensor in on_host):
        return True
    if op.overloadpacket in INDEXING:
        return any(index.dtype == torch.bool for index in tensors_in(args[1]))
    return not READS_VALUES.isdisjoint(op.tags)


def compute(op, args, kwargs):
    """Run the CPU's kernel, and allow for where CUDA's accepts more or less."""
    if op is aten.native_layer_norm.default and args[2] is not None:
        if args[0].dtype != args[2].dtype:
            raise RuntimeError(f"expected scalar type {args[0].dtype} but found {args[2].dtype}")
    elif op.overloadpacket in (aten._softmax, aten._log_softmax) and args[2]:
        args = args[0].float(), args[1], False
    kernel = decomposition_table[op] if op.overloadpacket in CUDA_ONLY else op
    with torch._C._DisableAutocast():
        if torch.Tag.nondeterministic_seeded not in op.tags:
            return kernel(*args, **kwargs)
        with torch.random.fork_rng(devices=[]):
            torch.set_rng_state(generator.get_state())
            outputs = kernel(*args, **kwargs)
            generator.set_state(torch.get_rng_state())
        return outputs


@cache
def is_composite(op):
    has_parts = op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)
    return has_parts and op.overloadpacket not in CUDA_ONLY


def host_of(tensor):
    return tensor.host if isinstance(tensor, CudaTensor) else tensor


# torch's pytree functions would double the time of a simulated step.
def each_tensor(function, nested):
    if isinstance(nested, list | tuple):
        return type(nested)(each_tensor(function, item) for item in nested)
    return function(nested) if isinstance(nested, torch.Tensor) else nested


def tensors_in(nested):
    found = []
    each_tensor(found.append, nested)
    return found
