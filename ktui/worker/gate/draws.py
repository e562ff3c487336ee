"""The gate's inputs: the spec's own, and the same tensors drawn again from other distributions."""

from collections import Counter

import torch
from torch import Tensor

from ktui.worker.gate.allocations import allocating_with
from ktui.worker.gate.poison import poisoned
from ktui.worker.spec import Spec
from ktui.worker.tensors import Inputs, blocks, chunks, cloned, identical, tensors_in

SPEC = "spec"
EDGE = "edge"

_SAMPLE_ELEMENTS = 1024
# Shorter than this, random values are sorted by chance too often.
_TELLING_LENGTH = 8
_SPECIAL_SHARE = 1 / 32
# Past where exp overflows fp32 (88), and its square still fits fp16.
_LARGE = 100
_TINY = 1e-4


def draw(spec: Spec, case: str, kind: str, seed: int) -> Inputs | None:
    """Inputs of this kind, or None if the case has nothing that could be drawn again."""
    with allocating_with(poisoned):
        inputs = spec.make_inputs(case, seed)
    # A spec may hand out the same tensors every time, and those must not be changed.
    inputs = cloned(inputs)
    if kind == SPEC:
        return inputs
    torch.manual_seed(seed)
    scaled = [(tensor, scale) for tensor in tensors_in(inputs) if (scale := _scale(tensor))]
    for index, (tensor, scale) in enumerate(scaled):
        # Extremes in two operands multiply into a problem that no honest kernel can solve.
        own_kind = kind if index == 0 or kind != EDGE else "normal"
        limit = torch.finfo(tensor.dtype).max
        for (block,) in blocks(tensor.detach()):
            block.copy_(_values(block, own_kind).mul_(scale).clamp_(-limit, limit))
    return inputs if scaled else None


def _scale(tensor: Tensor) -> float | None:
    """The size of a tensor's values, if they look random.

    Masks, constants, scalars, triangles, symmetric matrices, sorted values, probabilities and
    output buffers mean something as they are.
    """
    plain = tensor.layout is torch.strided and tensor.is_floating_point()
    if not plain or tensor.numel() < 2 or 0 in tensor.stride():
        return None
    (piece,) = next(chunks(tensor.detach()))
    step = max(1, piece.numel() // _SAMPLE_ELEMENTS) | 1
    sample = piece[::step].contiguous().cpu().double()
    commonest = Counter(sample.tolist()).most_common(1)[0][1]
    if commonest > max(1, sample.numel() // 4) or not sample.isfinite().all():
        return None
    row = tensor.detach()[(0,) * (tensor.dim() - 1)]
    start = row[:_SAMPLE_ELEMENTS].contiguous().cpu().double()
    is_sorted = len(start) >= _TELLING_LENGTH and bool((start.diff() >= 0).all())
    is_probability = sample.min() >= 0 and abs(float(row.double().sum()) - 1) < 0.01
    is_symmetric = tensor.dim() == 2 and identical(tensor[0], tensor[:, 0])
    if is_sorted or is_probability or is_symmetric:
        return None
    return float(sample.square().mean().sqrt())


def _values(like: Tensor, kind: str) -> Tensor:
    dtype = torch.float64 if like.dtype is torch.float64 else torch.float32
    values = torch.empty(like.shape, dtype=dtype, device=like.device)
    if kind == "uniform":
        return values.uniform_(-(3**0.5), 3**0.5)
    values.normal_()
    if kind == EDGE:
        specials = (_LARGE, -_LARGE, 0, _TINY)
        lot = torch.rand_like(values)
        for index, special in reversed(list(enumerate(specials, start=1))):
            values.masked_fill_(lot < index * _SPECIAL_SHARE, special)
    return values
