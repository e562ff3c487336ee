"""The reference in high precision on inputs so large that a widened copy might not fit.

Most operators treat each entry of the first dimension alone. Those are computed a few at a time.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from ktui.model.gate import Invalid
from ktui.worker.gate.reference import Outputs, call_reference
from ktui.worker.gate.switches import tf32_off
from ktui.worker.spec import Spec
from ktui.worker.tensors import Inputs, bytes_in, chunks, dense, mapped

PIECE_BYTES = 2 << 30
"""Inputs above this size are taken in pieces of about a quarter of it."""

# A library may sum a whole batch in another order than a piece of it.
_OTHER_ORDER = 4


def precise_in_pieces(spec: Spec, values: Inputs, native: Mapping[str, Tensor]) -> Outputs | None:
    """Return the precise outputs, or None if the inputs are small or cannot be taken apart."""
    size = bytes_in(values)
    lengths = {len(tensor) if tensor.dim() else 1 for tensor in native.values()}
    if size <= PIECE_BYTES or len(lengths) > 1 or lengths == {1}:
        return None
    (length,) = lengths
    step = math.ceil(length * PIECE_BYTES / 4 / size)
    whole: dict[str, Tensor] = {}
    try:
        for start in range(0, length, step):
            rows = slice(start, start + step)
            piece = _piece_of(values, length, rows)
            with tf32_off():
                precise = call_reference(spec, piece, widen=True).outputs
            # A running sum is right in its first piece, and one from the end in its last.
            is_outer = not start or start + step >= length
            if is_outer and not _is_separable(spec, piece, precise, native, rows):
                return None
            for name, part in precise.items():
                assert isinstance(part, Tensor)
                if name not in whole:
                    whole[name] = part.new_empty(native[name].shape)
                whole[name][rows] = part.detach()
    except (Invalid, torch.OutOfMemoryError):
        return None
    return dict(whole)


def _piece_of(values: Inputs, length: int, rows: slice) -> Inputs:
    def cut(tensor: Tensor) -> Tensor:
        if tensor.dim() == 0 or len(tensor) != length:
            return tensor
        return tensor.detach()[rows].clone().requires_grad_(tensor.requires_grad)

    return tuple(mapped(values, cut))


def _is_separable(
    spec: Spec, piece: Inputs, precise: Outputs, native: Mapping[str, Tensor], rows: slice
) -> bool:
    """Whether these rows come out alone as they did among the others, to within rounding."""
    alone = call_reference(spec, piece).outputs
    for name, among in native.items():
        want, own = precise.get(name), alone.get(name)
        if not isinstance(want, Tensor) or not isinstance(own, Tensor):
            return False
        if not want.shape == own.shape == among[rows].shape:
            return False
        if not _squared_error(among[rows], want) <= _OTHER_ORDER**2 * _squared_error(own, want):
            return False
    return True


def _squared_error(got: Tensor, want: Tensor) -> float:
    pieces = chunks(dense(got), dense(want))
    errors = ((own.double() - right.double()).nan_to_num_(0, 0, 0) for own, right in pieces)
    return sum(float(error.square_().sum()) for error in errors)
