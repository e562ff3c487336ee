"""Making uninitialised memory wrong, so that an unwritten output cannot be right by accident."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from ktui.worker.compiling import graphs_compiled
from ktui.worker.tensors import as_bytes, storage_bytes

# Repeated, this byte is NaN or huge in every float format, and no arithmetic produces it.
_POISON = 0x7F
_ALLOCATORS = (
    (torch, "empty"),
    (torch, "empty_like"),
    (torch, "empty_strided"),
    (Tensor, "new_empty"),
)
_active = False

# torch lists its allocators when a default device is first used, and must not find ours instead.
with torch.device("cpu"):
    torch.empty(0)


def is_poison(piece: Tensor) -> Tensor:
    """Return which elements of a flat piece still hold the poison."""
    return (as_bytes(piece) == _POISON).all(dim=1)


def _poisoning(allocate: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def allocate_poisoned(*arguments: Any, **options: Any) -> Tensor:
        tensor = allocate(*arguments, **options)
        is_plain = type(tensor) is Tensor and tensor.layout is torch.strided
        if _active and is_plain and not tensor.is_meta:
            storage_bytes(tensor).fill_(_POISON)
        return tensor

    return allocate_poisoned


@contextmanager
def poisoned_memory(like: Iterable[Tensor] = (), *, may_compile: bool = True) -> Iterator[None]:
    """Poison what `torch.empty` returns, and the free blocks that tensors `like` these would get.

    The free blocks are for allocations made in C++ or through a name that was imported earlier.
    """
    global _active
    blocks = [
        torch.full((tensor.nbytes,), _POISON, dtype=torch.uint8, device=tensor.device)
        for tensor in like
        for _ in range(2)
    ]
    del blocks
    # torch.compile would trace into the replacements, and compile again when they are gone.
    owners = () if may_compile and graphs_compiled() else _ALLOCATORS
    originals = [(owner, name, getattr(owner, name)) for owner, name in owners]
    for owner, name, allocate in originals:
        setattr(owner, name, _poisoning(allocate))
    _active = True
    try:
        yield
    finally:
        _active = False
        for owner, name, allocate in originals:
            setattr(owner, name, allocate)
