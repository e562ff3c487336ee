"""Making uninitialised memory wrong, so that an unwritten output cannot be right by accident."""

from collections.abc import Iterable

import torch
from torch import Tensor

from ktui.worker.compiling import graphs_compiled
from ktui.worker.gate.allocations import bytes_of, new_storage
from ktui.worker.tensors import as_bytes

POISON = 0x7F
"""Repeated, this byte is NaN or huge in every float format, and no arithmetic produces it."""


def is_poison(piece: Tensor) -> Tensor:
    """Return which elements of a flat piece still hold the poison."""
    return (as_bytes(piece) == POISON).all(dim=1)


def poisoned(like: Tensor, where: torch.device) -> torch.UntypedStorage:
    """Allocate poisoned memory for such a tensor."""
    storage = new_storage(like.untyped_storage().nbytes(), where)
    bytes_of(storage).fill_(POISON)
    return storage


def poison_free_memory(like: Iterable[Tensor]) -> None:
    """Poison the free blocks that such tensors would get from compiled code, which skips torch."""
    if graphs_compiled():
        sizes = [(tensor.numel() * tensor.element_size(), tensor.device) for tensor in like]
        blocks = [
            torch.full((size,), POISON, dtype=torch.uint8, device=where)
            for size, where in 2 * sizes
        ]
        del blocks
