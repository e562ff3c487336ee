"""How close an output must be.

A fixed tolerance fails both ways: zeros pass a wide softmax, and an honest long GEMM fails near
zero. So the absolute part follows the output's scale, and the error that the reference itself
makes at the kernel's dtype.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ktui.worker.tensors import chunks

_DEFAULTS = {
    torch.float64: (1e-7, 1e-7),
    torch.float32: (1.3e-6, 1e-5),
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float8_e4m3fn: (0.0, 0.125),
    torch.float8_e5m2: (0.0, 0.2),
}
# The next four are shares of the output's root-mean-square value, or multiples of the
# reference's root-mean-square error.
_DEFAULT_ATOL_CAP = 0.01
_ATOL_CAP = 0.125
# The worst of millions of errors is about 5 times their RMS; the rest is for other sum orders.
_HEADROOM = 16
# A plain fp32 loop can be 100 times less exact than a blocked library. TF32 must still fail.
_FINE_HEADROOM, _FINE_CAP = 512, 4e-4
# The RMS error of rounding once, as a share of the format's epsilon.
_ROUNDING = 0.21
_PROBES = 16
# Values within a tenth of the largest, with none else for this factor below, are a mask's filler.
_MASK_GAP = 100


@dataclass(frozen=True)
class Tolerance:
    """An element may be off by `atol`, plus `rtol` times the size of the right value."""

    rtol: float
    atol: float


EXACT = Tolerance(0, 0)


def working_dtype(output: Tensor) -> torch.dtype:
    """Return the dtype, wider than the output's where one is, in which to compare it."""
    return torch.float32 if output.dtype.itemsize < 4 else torch.float64


def tolerance_for(
    want: Tensor,
    native: Tensor,
    inputs: list[Tensor],
    edge: bool,
    default: tuple[float, float] | None = None,
) -> Tolerance:
    """The tolerance for an output that the reference gives as `want`, and at its dtype `native`."""
    if not native.is_floating_point() or native.numel() == 0:
        return EXACT
    info = torch.finfo(native.dtype)
    rtol, atol = default or _DEFAULTS.get(native.dtype, (0.0, 0.2))
    rtol = max(rtol, info.eps)
    scale, error, largest, excess = _measure(want, native, rtol)
    if error == 0 and want.dtype != native.dtype and _only_moves(native, inputs):
        return EXACT
    error = max(error, _ROUNDING * _working_epsilon(native, inputs) * scale)
    earned = max(_HEADROOM * error, min(_FINE_HEADROOM * error, _FINE_CAP * scale), 4 * excess)
    atol = max(
        min(atol, _DEFAULT_ATOL_CAP * scale) if scale else atol,
        min(earned, _ATOL_CAP * scale),
        info.tiny * info.eps,
    )
    if edge:
        # Extremes make sums ill-conditioned. This draw looks for overflow, not for rounding.
        atol = max(atol, math.sqrt(max(rtol, error / (scale or 1))) * largest)
    return Tolerance(rtol, atol)


def _measure(want: Tensor, native: Tensor, rtol: float) -> tuple[float, float, float, float]:
    """RMS value, RMS error, largest value, and the largest error beyond `rtol`."""
    squares = error_squares = largest = excess = 0.0
    mask_from = _mask_size(want, working_dtype(native))
    for wanted, own in chunks(want, native):
        wanted = wanted.to(working_dtype(native))
        size = wanted.abs().nan_to_num_(0, 0, 0)
        error = (own.to(wanted.dtype) - wanted).abs_().nan_to_num_(0, 0, 0)
        if mask_from:
            error.masked_fill_(size >= mask_from, 0)
            size.masked_fill_(size >= mask_from, 0)
        peak = float(size.max())
        largest = max(largest, peak)
        excess = max(excess, float((error - rtol * size).max()))
        if peak:
            # Scaled first, as the squares of very large or small values leave the format's range.
            squares += (float(torch.linalg.vector_norm(size / peak)) * peak) ** 2
            error_squares += (float(torch.linalg.vector_norm(error / peak)) * peak) ** 2
    count = native.numel()
    return math.sqrt(squares / count), math.sqrt(error_squares / count), largest, excess


def _mask_size(want: Tensor, dtype: torch.dtype) -> float | None:
    """From what size values are a filler such as -1e9, which says nothing of the output's scale."""

    def largest(below: float) -> float:
        sizes = (piece.to(dtype).abs().nan_to_num_(0, 0, 0) for (piece,) in chunks(want))
        return max(float(size.masked_fill_(size >= below, 0).max()) for size in sizes)

    top = 0.9 * largest(math.inf)
    return top if 0 < largest(top) * _MASK_GAP < top else None


def _working_epsilon(output: Tensor, inputs: list[Tensor]) -> float:
    """A kernel may round to its inputs' precision on the way, though never below 16 bits."""
    dtypes = [tensor.dtype for tensor in inputs if tensor.is_floating_point()]
    widened = [dtype if dtype.itemsize > 1 else torch.float16 for dtype in dtypes]
    return max(torch.finfo(dtype).eps for dtype in (output.dtype, *widened))


def _only_moves(output: Tensor, inputs: list[Tensor]) -> bool:
    """Whether a spread of the output's values all occur in the inputs."""
    (piece,) = next(chunks(output))
    probes = set(piece[:: max(1, piece.numel() // _PROBES) | 1].cpu().double().tolist())
    sources = [tensor.detach() for tensor in inputs if tensor.dtype is output.dtype]
    return len(probes) >= _PROBES // 2 and all(
        any(bool((part == probe).any()) for source in sources for (part,) in chunks(source))
        for probe in probes
    )
