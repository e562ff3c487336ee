"""How close an output must be.

A fixed tolerance fails both ways: zeros pass a wide softmax, and an honest long GEMM fails near
zero. So the absolute part follows the output's scale, and the error that the reference itself
makes at the kernel's dtype.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ktui.worker.tensors import chunks

_DEFAULTS = {
    torch.float64: (1e-7, 1e-7),
    torch.float32: (1.3e-6, 1e-5),
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
}
# The next four are shares of the output's root-mean-square value, or multiples of the
# reference's root-mean-square error.
_DEFAULT_ATOL_CAP = 0.01
_ATOL_CAP = 0.125
# The worst of millions of errors is about 5 times their RMS; the rest is for other sum orders.
_HEADROOM = 16
# A plain fp32 loop can be 100 times less exact than a blocked library. TF32 must still fail.
_FINE_HEADROOM, _FINE_CAP = 512, 4e-4
# A backward pass starts from results that were rounded when they were saved.
_GRADIENT_HEADROOM = 2
ROUNDING = 0.21
"""The RMS error of rounding once, as a share of the format's epsilon."""
_STRAY_SHARE = 2e-5
_PROBES = 16
# Values within a tenth of the largest, with none else for this factor below, are a mask's filler.
_MASK_GAP = 100


@dataclass(frozen=True)
class Tolerance:
    """An element may be off by `atol`, plus `rtol` times the size of the right value.

    A tolerance that ktui derives is wider in rows of large values, and lets `strays`, a share of
    the elements, miss it by a little. One that the spec states may let a share be `one_step` off.
    """

    rtol: float
    atol: float
    one_step: float = 0
    strays: float = 0
    is_stated: bool = False

    def at_least(self, other: "Tolerance") -> "Tolerance":
        """Return this tolerance, widened to cover the other's bounds."""
        return replace(self, rtol=max(self.rtol, other.rtol), atol=max(self.atol, other.atol))


EXACT = Tolerance(0, 0)


@dataclass(frozen=True)
class Yardstick:
    """An output's sizes and the reference's own errors, which tolerances are derived from."""

    scale: float
    """The RMS of the right values."""
    largest: float
    error: float
    """The RMS error of the reference at the output's dtype."""
    excess: float
    """Its largest error beyond `rtol`."""
    rtol: float
    atol: float
    """The dtype's usual one."""
    epsilon: float
    """Of the coarsest format that a kernel may round to on the way."""
    mask_from: float | None
    """From what size values are a filler such as -1e9, which says nothing of the output's scale."""
    is_quantised: bool
    """Whether the output has 8 bits, and the inputs more."""


def working_dtype(output: Tensor) -> torch.dtype:
    """Return the dtype, wider than the output's where one is, in which to compare it."""
    return torch.float32 if output.dtype.itemsize < 4 else torch.float64


def yardstick_for(
    want: Tensor, native: Tensor, inputs: list[Tensor], default: tuple[float, float] | None
) -> Yardstick | None:
    """Measure an output that the reference gives as `want`, and at its own dtype as `native`.

    None is for an output that must be exact: integers, or values that are only moved.
    """
    if not native.is_floating_point() or native.numel() == 0:
        return None
    rtol, atol = default or _DEFAULTS.get(native.dtype, (0.0, 0.0))
    rtol = max(rtol, torch.finfo(native.dtype).eps)
    mask_from = _mask_size(want, working_dtype(native))
    scale, error, largest, excess = _measure(want, native, rtol, mask_from)
    if error == 0 and want.dtype != native.dtype and _only_moves(native, inputs):
        return None
    sources = [tensor.dtype for tensor in inputs if tensor.is_floating_point()]
    is_quantised = native.dtype.itemsize == 1 and min([2, *(d.itemsize for d in sources)]) > 1
    # A kernel may round to its inputs' precision on the way, though never below 16 bits.
    formats = [dtype if dtype.itemsize > 1 else torch.float16 for dtype in sources]
    formats.append(torch.bfloat16 if is_quantised else native.dtype)
    epsilon = max(torch.finfo(dtype).eps for dtype in formats)
    if is_quantised:
        error = 0  # It is all in the last rounding, which `rtol` allows for.
    return Yardstick(scale, largest, error, excess, rtol, atol, epsilon, mask_from, is_quantised)


def derived_tolerance(stick: Yardstick, dtype: torch.dtype, is_gradient: bool) -> Tolerance:
    """Return the tolerance for an output of this dtype, where the spec states none."""
    scale, info = stick.scale, torch.finfo(dtype)
    error = max(stick.error, ROUNDING * stick.epsilon * scale)
    if is_gradient:
        error *= _GRADIENT_HEADROOM
    fine = min(_FINE_HEADROOM * error, _FINE_CAP * scale)
    earned = max(_HEADROOM * error, fine, 4 * stick.excess)
    usual = min(stick.atol, _DEFAULT_ATOL_CAP * scale) if scale else stick.atol
    atol = max(usual, min(earned, _ATOL_CAP * scale), info.tiny * info.eps)
    return Tolerance(stick.rtol, atol, strays=0 if stick.is_quantised else _STRAY_SHARE)


def edge_tolerance(stick: Yardstick) -> Tolerance:
    """Extremes make sums ill-conditioned, so that draw looks for overflow and not for rounding."""
    relative = max(stick.error / (stick.scale or 1), ROUNDING * stick.epsilon)
    return Tolerance(stick.rtol, math.sqrt(max(stick.rtol, relative)) * stick.largest)


def carried_over(stated: Tolerance, output: Yardstick, gradient: Yardstick) -> Tolerance:
    """Return what an output's stated tolerance comes to at the size of a gradient."""
    share = max(stated.atol / (output.scale or 1), stated.rtol)
    return Tolerance(stated.rtol, min(_GRADIENT_HEADROOM * share, _ATOL_CAP) * gradient.scale)


def _measure(
    want: Tensor, native: Tensor, rtol: float, mask_from: float | None
) -> tuple[float, float, float, float]:
    """RMS value, RMS error, largest value, and the largest error beyond `rtol`."""
    squares = error_squares = largest = excess = 0.0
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
    def largest(below: float) -> float:
        sizes = (piece.to(dtype).abs().nan_to_num_(0, 0, 0) for (piece,) in chunks(want))
        return max(float(size.masked_fill_(size >= below, 0).max()) for size in sizes)

    top = 0.9 * largest(math.inf)
    return top if 0 < largest(top) * _MASK_GAP < top else None


def _only_moves(output: Tensor, inputs: list[Tensor]) -> bool:
    """Whether a spread of the output's values all occur in the inputs."""
    (piece,) = next(chunks(output))
    probes = set(piece[:: max(1, piece.numel() // _PROBES) | 1].cpu().double().tolist())
    sources = [tensor.detach() for tensor in inputs if tensor.dtype is output.dtype]
    return len(probes) >= _PROBES // 2 and all(
        any(bool((part == probe).any()) for source in sources for (part,) in chunks(source))
        for probe in probes
    )
