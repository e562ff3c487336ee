"""Tensors inside a kernel's arguments and results, which may nest in tuples, lists and dicts."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

Inputs = tuple[Any, ...]
CopyMemory = Callable[[torch.UntypedStorage], torch.UntypedStorage]

CHUNK_ELEMENTS = 1 << 24


def leaves(value: object, path: str = "") -> Iterator[tuple[str, object]]:
    """Everything that is not a container, with the subscripts that lead to it."""
    if isinstance(value, dict):
        for key in sorted(value, key=repr):
            yield from leaves(value[key], f"{path}[{key!r}]")
    elif isinstance(value, (tuple, list)):
        for index, item in enumerate(value):
            yield from leaves(item, f"{path}[{index}]")
    else:
        yield path, value


def tensors_in(value: object) -> list[Tensor]:
    """Return the tensors among a value's leaves."""
    return [leaf for _, leaf in leaves(value) if isinstance(leaf, Tensor)]


def named_tensors(value: object, path: str) -> dict[str, Tensor]:
    """Return the tensors among a value's leaves, by the subscripts that lead to them."""
    return {name: leaf for name, leaf in leaves(value, path) if isinstance(leaf, Tensor)}


def address_of(tensor: Tensor) -> int:
    """Return where a tensor's storage begins, or 0 if it has none."""
    return tensor.untyped_storage().data_ptr() if tensor.layout is torch.strided else 0


def bytes_in(value: object) -> int:
    """Return the size of a value's tensors, as if they were dense."""
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors_in(value))


def mapped(value: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """Return the same structure, with `change` applied to each tensor."""
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, dict):
        return {key: mapped(item, change) for key, item in value.items()}
    if isinstance(value, (tuple, list)):
        items = [mapped(item, change) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def cloned(inputs: Inputs, copy_memory: CopyMemory | None = None) -> Inputs:
    """A copy on new memory, with the same strides, offsets and sharing."""
    storages: dict[int, torch.UntypedStorage] = {}

    def clone(tensor: Tensor) -> Tensor:
        if tensor.layout is not torch.strided:
            return tensor.detach().clone().requires_grad_(tensor.requires_grad)
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in storages:
            storages[storage.data_ptr()] = (copy_memory or _plain_copy)(storage)
        layout = (tensor.storage_offset(), tensor.shape, tensor.stride())
        twin = tensor.detach().new_empty(0).set_(storages[storage.data_ptr()], *layout)
        return twin.requires_grad_(tensor.requires_grad)

    return tuple(mapped(inputs, clone))


def _plain_copy(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    twin: torch.UntypedStorage = storage.clone()  # type: ignore[no-untyped-call]
    return twin


def widened(inputs: Inputs) -> Inputs:
    """A copy in which floats of under 32 bits have 32, and the others 64. So for modules."""

    def widen(tensor: Tensor) -> Tensor:
        if not tensor.is_floating_point() or tensor.dtype is torch.float64:
            return tensor
        return tensor.detach().to(_wider(tensor.dtype)).requires_grad_(tensor.requires_grad)

    wide = mapped(inputs, widen)
    own = {id(tensor) for tensor in tensors_in(inputs)}
    unchanged = tuple(tensor for tensor in tensors_in(wide) if id(tensor) in own)
    twins = dict(zip(map(id, unchanged), cloned(unchanged), strict=True))
    copies = mapped(wide, lambda tensor: twins.get(id(tensor), tensor))
    return tuple(widened_module(each) if isinstance(each, nn.Module) else each for each in copies)


def widened_module(module: nn.Module) -> nn.Module:
    """A copy whose floats are wider, as `widened` makes them."""
    dtypes = [each.dtype for each in module.parameters() if each.is_floating_point()]
    return copy.deepcopy(module).to(_wider(dtypes[0])) if dtypes else module


def _wider(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype.itemsize < 4 else torch.float64


def _layout(leaf: object) -> object:
    if not isinstance(leaf, Tensor):
        return leaf if isinstance(leaf, (bool, int, float, str, type(None))) else id(leaf)
    if leaf.layout is not torch.strided:
        return id(leaf)
    size = leaf.untyped_storage().nbytes()
    return leaf.shape, leaf.stride(), leaf.storage_offset(), leaf.dtype, leaf.device, size


def refilled(
    buffers: Inputs | None, values: Inputs, copy_memory: CopyMemory | None = None
) -> Inputs:
    """`values` in the same tensor objects and memory as `buffers`, or in new if they do not fit."""
    layouts = [[(path, _layout(leaf)) for path, leaf in leaves(each)] for each in (buffers, values)]
    if buffers is None or layouts[0] != layouts[1]:
        return cloned(values, copy_memory)
    overwrite(tensors_in(buffers), tensors_in(values))
    return buffers


def overwrite(targets: list[Tensor], sources: list[Tensor]) -> None:
    """Copy the whole memory of each source to that of its target."""
    # Through the storage, so that a cache keyed on a tensor's version counter sees no change.
    for target, source in zip(targets, sources, strict=True):
        target.untyped_storage().copy_(source.untyped_storage())


def dense(tensor: Tensor) -> Tensor:
    """A view that arithmetic can compare: no gradient, not sparse and not complex."""
    tensor = tensor.detach()
    if tensor.layout is not torch.strided:
        tensor = tensor.to_dense()
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def blocks(*tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Matching views in row-major order, so that no temporary is as large as a whole tensor."""
    first = tensors[0]
    if first.numel() <= CHUNK_ELEMENTS:
        if first.numel():
            yield tensors
    elif first.shape[0] == 1:
        yield from blocks(*(tensor[0] for tensor in tensors))
    else:
        rows = max(1, CHUNK_ELEMENTS * first.shape[0] // first.numel())
        for start in range(0, first.shape[0], rows):
            yield from blocks(*(tensor[start : start + rows] for tensor in tensors))


def chunks(*tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Those blocks, each made flat. One of a strided tensor is a copy."""
    for parts in blocks(*tensors):
        yield tuple(part.reshape(-1) for part in parts)


def storage_bytes(tensor: Tensor) -> Tensor:
    """Return a view of all the memory behind a tensor, padding included."""
    return torch.zeros(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())


def as_bytes(piece: Tensor) -> Tensor:
    """A flat piece's bytes, a row for each element."""
    if piece.stride() != (1,):
        piece = piece.clone(memory_format=torch.contiguous_format)
    return piece.view(torch.uint8).view(piece.numel(), -1)


def identical(first: Tensor, second: Tensor) -> bool:
    """Whether two tensors are equal bit for bit, so that NaN equals itself."""
    return (first.shape, first.dtype) == (second.shape, second.dtype) and all(
        torch.equal(as_bytes(one), as_bytes(other))
        for one, other in chunks(dense(first), dense(second))
    )
