"""The same values in other memory layouts. The gaps hold NaN, or -1 among integers."""

import torch
from torch import Tensor

from ktui.model.gate import Layout
from ktui.worker.gate.bands import extent_of

# A multiple of this many elements keeps every row aligned as it was.
_PADDING = 16
_GAP = 0xFF


def strides_for(tensor: Tensor, layout: Layout) -> tuple[int, ...] | None:
    """Return a tensor's strides in that layout, or None if the layout makes no difference to it."""
    shape = tensor.shape
    if tensor.layout is not torch.strided or tensor.numel() < 2 or 0 in tensor.stride():
        return None
    if layout is Layout.OFFSET:
        return tensor.stride()
    if layout is Layout.SLICED and tensor.numel() == shape[-1]:
        return tuple(2 * stride for stride in _dense_strides(shape))
    if layout is Layout.SLICED:
        return _dense_strides((*shape[:-1], shape[-1] + _PADDING))
    if tensor.dim() < 2 or 1 in shape[-2:]:
        return None
    *outer, columns, rows = _dense_strides((*shape[:-2], shape[-1], shape[-2]))
    swapped = (*outer, rows, columns)
    return _dense_strides(shape) if swapped == tensor.stride() else swapped


def laid_out(tensor: Tensor, layout: Layout) -> Tensor | None:
    """Return a copy in that layout, or None if the layout makes no difference to the tensor."""
    strides = strides_for(tensor, layout)
    if strides is None:
        return None
    offset = int(layout is Layout.OFFSET)
    length = extent_of(torch.empty_strided(tensor.shape, strides, device="meta"))
    copy = _gaps(tensor, offset + length).as_strided(tensor.shape, strides, offset)
    return copy.copy_(tensor.detach()).detach().requires_grad_(tensor.requires_grad)


def expanded(tensor: Tensor) -> Tensor:
    """Return a tensor's first value with strides of 0, in memory that would hold the whole."""
    memory = _gaps(tensor, tensor.numel())
    memory[:1] = tensor.flatten()[:1]
    return memory.as_strided(tensor.shape, [0] * tensor.dim())


def _gaps(like: Tensor, length: int) -> Tensor:
    size = length * like.element_size()
    filling = 0 if like.dtype is torch.bool else _GAP
    return torch.full((size,), filling, dtype=torch.uint8, device=like.device).view(like.dtype)


def _dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return torch.empty(shape, device="meta").stride()
