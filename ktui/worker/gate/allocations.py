"""Taking over what torch allocates, for Python code and C++ extensions alike.

`empty`, `zeros`, `full`, `clone`, `contiguous`, `to` and their kin all end in one of two operators,
whose kernels are replaced for a while. A dispatch mode would see more, but `torch.compile` falls
back on eager code under one, and the gate would then check another kernel than is timed.
"""

import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch._C._dynamo.eval_frame import set_eval_frame

from ktui.worker import device

Allocate = Callable[[Tensor, torch.device], torch.UntypedStorage]
"""Returns the memory for a tensor like this one, which is on the meta device."""

_OPERATORS = {
    "empty.memory_format": torch.ops.aten.empty.memory_format,
    "empty_strided": torch.ops.aten.empty_strided.default,
}
_GRAPH_TREES = "torch._inductor.cudagraph_trees"
_allocators: list[Allocate | None] = []


@contextmanager
def allocating_with(allocate: Allocate | None) -> Iterator[None]:
    """Give the block's new tensors their memory by `allocate`, or as usual for None."""
    library = _replace_kernels() if allocate and not any(_allocators) else None
    _allocators.append(allocate)
    try:
        yield
    finally:
        _allocators.pop()
        if library:
            library._destroy()


def new_storage(size: int, where: torch.device) -> torch.UntypedStorage:
    """Return so many bytes straight from torch's allocator."""
    return torch.UntypedStorage(size, device=where)  # type: ignore[no-untyped-call]


def bytes_of(storage: torch.UntypedStorage) -> Tensor:
    """Return a storage as a tensor of bytes, without calling either operator."""
    # This is the one factory that allocates by itself.
    blank = torch.tril_indices(0, 0, device=storage.device)
    return blank.view(-1).view(torch.uint8).data.set_(storage)


def _replace_kernels() -> Any:
    library = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That a kernel is overridden.
        for name in _OPERATORS:
            library.impl(name, _kernel(name), device.name().upper())  # type: ignore[no-untyped-call]
    return library


def _kernel(name: str) -> Callable[..., Tensor]:
    def allocate(*sizes: Any, **options: Any) -> Tensor:
        # torch.compile passes over a frame that names nothing of torch's, and must skip the rest.
        compiler = set_eval_frame(None)
        try:
            return _new_tensor(name, sizes, options)
        finally:
            set_eval_frame(compiler)

    return allocate


def _new_tensor(name: str, sizes: tuple[Any, ...], options: dict[str, Any]) -> Tensor:
    where = options.get("device") or torch.device("cpu")
    like = _OPERATORS[name](*sizes, **{**options, "device": "meta"})
    size = like.untyped_storage().nbytes()
    allocate = _allocators[-1] if _allocators else None
    if allocate and size and not _is_for_a_graph():
        storage = allocate(like, where)
    else:
        storage = new_storage(size, where)
    typed = bytes_of(storage)[:0].view(like.dtype)
    return typed.data.set_(storage, 0, like.shape, like.stride())


def _is_for_a_graph() -> bool:
    """A CUDA graph would replay whatever is done to the memory, and Inductor's count their own."""
    if not device.on_gpu():
        return False
    if torch.cuda.is_current_stream_capturing():
        return True
    if _GRAPH_TREES not in sys.modules:
        return False
    callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    return _GRAPH_TREES in callers
