"""Running CUDA's operations on the host, under CUDA's rules."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
_INDEXED = {"index", "index_put", "index_put_", "_index_put_impl_"}
# The host needs their result, or its size, before it can go on.
_WAITING = {"_local_scalar_dense", "nonzero", "masked_select", "bincount", "equal", "repeat_interleave", "_unique2"}
_WAITING |= {"unique_dim", "unique_consecutive", "_linalg_eigh", "_linalg_svd", "_linalg_check_errors"}
_TAKING_HOST_NUMBERS = ("_foreach", "_fused", "fill", "masked_fill", "index_fill")


def tensors(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _host_view(tensor):
    if not tensor.is_cuda:
        return tensor
    view = torch.empty(0, dtype=tensor.dtype)
    return view.set_(tensor.untyped_storage().memory, tensor.storage_offset(), tensor.shape, tensor.stride())


def _card_view(tensor):
    memory = tensor.untyped_storage()
    storage = torch._C._construct_storage_from_data_pointer(memory.data_ptr(), torch.device("cuda:0"), memory.nbytes())
    storage.memory = memory
    layout = {"size": tensor.shape, "stride": tensor.stride(), "storage_offset": tensor.storage_offset()}
    return torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata(layout | {"dtype": tensor.dtype}, storage)


def _like_tensor_cores(kernel):
    """16-bit inputs and results, with sums in float32."""

    def run(*args):
        result = kernel(*tree_map_only(torch.Tensor, lambda it: it.float(), args))
        return tree_map_only(torch.Tensor, lambda it: it.to(args[0].dtype), result)

    return run


_KERNELS = {
    "convolution": _like_tensor_cores(aten.convolution),
    "convolution_backward": _like_tensor_cores(aten.convolution_backward),
    "cudnn_convolution_add_relu": _like_tensor_cores(
        lambda inputs, weight, added, alpha, *rest: (torch.conv2d(inputs, weight, *rest) + alpha * added).relu()
    ),
    "cudnn_batch_norm": lambda *args: (*aten.native_batch_norm(*args), torch.empty(0, dtype=torch.uint8)),
    "cudnn_batch_norm_backward": lambda inputs, gradient, *rest: aten.native_batch_norm_backward(
        gradient, inputs, *rest[:5], True, rest[5], [True] * 3
    ),
    "_efficientzerotensor": aten.zeros.default,
}


class Card(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.random, self.capturing = torch.Generator(), None
        self.sync_debug_mode = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        given = tensors((args, kwargs))
        from_card = any(tensor.is_cuda for tensor in given)
        to_card = kwargs["device"].type == "cuda" if kwargs.get("device") else from_card
        only_reshapes = (
            operation.is_view or operation._opname == "_unsafe_view" or torch.Tag.inplace_view in operation.tags
        )
        if only_reshapes or not (from_card or to_card):
            return operation(*args, **kwargs)
        self._obey_rules(operation, args, given, to_card)

        own_args, own_kwargs = tree_map_only(torch.Tensor, _host_view, (args, kwargs))
        if kwargs.get("device"):
            own_kwargs["device"] = torch.device("cpu")
        if self.capturing:
            result = self.capturing.record(operation, given, own_args, own_kwargs)
        else:
            result = self.compute(operation, own_args, own_kwargs)
        schema = operation._schema
        if schema.is_mutable and schema.returns and schema.returns[0].alias_info:
            written = [kwargs[it.name] for it in schema.arguments if it.is_out] or [args[0]]
            return written[0] if len(written) == 1 else tuple(written)
        return tree_map_only(torch.Tensor, _card_view, result) if to_card else result

    def compute(self, operation, args, kwargs):
        kernel = _KERNELS.get(operation._opname, operation)
        if torch.Tag.nondeterministic_seeded not in operation.tags:
            return kernel(*args, **kwargs)
        hosts = torch.get_rng_state()
        torch.set_rng_state(self.random.get_state())
        try:
            return kernel(*args, **kwargs)
        finally:
            self.random.set_state(torch.get_rng_state())
            torch.set_rng_state(hosts)

    def wait(self, cause):
        if self.sync_debug_mode:
            raise RuntimeError(f"called a synchronizing CUDA operation ({cause})")
        if self.capturing:
            raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({cause})")

    def _obey_rules(self, operation, args, given, to_card):
        name, on_host = operation._opname, [tensor for tensor in given if not tensor.is_cuda]
        if name in ("copy_", "_to_copy"):
            if on_host or not to_card:
                self.wait("a copy between the host and the card")
            return
        if name in _INDEXED:
            indices = tensors(args[1])
            if any(not index.is_cuda or index.dtype == torch.bool for index in indices):
                self.wait("an index on the host, or a mask")
            on_host = [tensor for tensor in tensors((args[0], args[2:])) if not tensor.is_cuda and tensor.dim()]
        elif torch.Tag.pointwise in operation.tags or name.startswith(_TAKING_HOST_NUMBERS):
            on_host = [it for it in on_host if it.dim() or (it is args[0] and operation._schema.is_mutable)]
        if on_host and len(on_host) < len(given):
            raise RuntimeError(f"Expected all tensors to be on the same device, but {operation} got cuda:0 and cpu")
        if name in _WAITING:
            self.wait(name)
