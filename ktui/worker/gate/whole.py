"""An output's error as a whole: its RMS, its bias, and values that were flushed to zero.

A bound on each element must leave room for the worst of millions, so it cannot see these.
They are estimated from an even sample of the elements.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ktui.language import tr
from ktui.worker.gate.expected import Expected
from ktui.worker.gate.tolerance import ROUNDING
from ktui.worker.tensors import chunks, dense

_SAMPLE_ELEMENTS = 1 << 15
# With fewer values than these, chance decides how two errors compare, and how large the RMS is.
_FEWEST_TO_COMPARE, _FEWEST_TO_REFUSE = 256, 1024
_FEW_VALUES_MARGIN = 4
# Shares of the tolerance for an element of typical size.
_RMS_LIMIT, _BIAS_LIMIT, _NEGLIGIBLE = 1 / 3, 0.05, 0.02
_OWN_ERROR_MARGIN = 3
_STANDARD_ERRORS = 6
_FLUSHED_SHARE = 0.005
_ROUNDING_TO_INTEGERS = 12**-0.5


@dataclass(frozen=True)
class WholeError:
    """Shares of the right values' RMS. `bias` is None if rounding or chance explains it."""

    rms: float
    rms_limit: float | None
    floor: float
    bias: float | None
    flushed: float
    """The share of values that are zero and should not be, less those that are the reverse."""


def whole_error(output: Tensor, expected: Expected) -> WholeError | None:
    """Sum up the error of an output, unless it must be exact or has no size to compare with."""
    tolerance = expected.tolerance
    is_exact = not (tolerance.rtol or tolerance.atol or tolerance.one_step)
    if is_exact or not expected.is_judged_whole or not output.numel():
        return None
    got, want, native = _sample(output, expected)
    size = _rms(want)
    if not size:
        return None
    stick = expected.yardstick
    scale = max(size, stick.scale) if stick else size
    if output.is_floating_point():
        usual = expected.usual.rtol + expected.usual.atol / scale
        rounding = ROUNDING * torch.finfo(output.dtype).eps
    else:
        usual, rounding = 1 / scale, _ROUNDING_TO_INTEGERS / scale
    in_force = tolerance.rtol + tolerance.atol / scale
    floor = max(rounding, _NEGLIGIBLE * usual)
    if len(want) < _FEWEST_TO_COMPARE:
        floor *= _FEW_VALUES_MARGIN
    # In fp32 the order of a sum moves the RMS by far more than rounding does, so it has no limit.
    is_coarse = stick is not None and stick.epsilon >= torch.finfo(torch.float16).eps
    has_limit = (is_coarse or is_8_bit_float(output)) and len(want) >= _FEWEST_TO_REFUSE
    rms_limit = None
    if has_limit and not tolerance.is_stated:
        rms_limit = max(_RMS_LIMIT * in_force, _OWN_ERROR_MARGIN * _rms(native - want) / scale)
    # A lean that the reference has too, at this precision, is not the kernel's.
    bias = min(_bias(got - want, want), _bias(got - native, want), key=abs)
    is_biased = abs(bias) > _BIAS_LIMIT * max(usual, in_force)
    flushed = 0.0
    if is_8_bit_float(output):
        flushed = float((got == 0).double().mean() - (native == 0).double().mean())
    rms = _rms(got - want) / scale
    return WholeError(rms, rms_limit, floor, bias if is_biased else None, flushed)


def objection(whole: WholeError, expected: Expected) -> str | None:
    """Say what is wrong with an output as a whole, though each element is within its tolerance."""
    # One step of such a format is an eighth or more, and hides a wrong scale.
    is_refusable = is_8_bit_float(expected.native) and not expected.tolerance.is_stated
    if is_refusable and whole.bias:
        return tr("{name} has a bias of {bias:+.2%}.", name=expected.name, bias=whole.bias)
    if is_refusable and whole.flushed > _FLUSHED_SHARE:
        return tr(
            "{share:.1%} of the elements of {name} are flushed to zero.",
            share=whole.flushed,
            name=expected.name,
        )
    if whole.rms_limit and whole.rms > whole.rms_limit:
        return tr(
            "the RMS error of {name} is {error:.2%} of its values, and the limit is {limit:.2%}.",
            name=expected.name,
            error=whole.rms,
            limit=whole.rms_limit,
        )
    return None


def is_8_bit_float(tensor: Tensor) -> bool:
    """Return whether a tensor is in one of the fp8 formats."""
    return tensor.is_floating_point() and tensor.element_size() == 1


def _sample(output: Tensor, expected: Expected) -> tuple[Tensor, Tensor, Tensor]:
    """The same elements of all three, without infinities, NaN and a mask's filler."""
    step = max(1, output.numel() // _SAMPLE_ELEMENTS) | 1
    pieces = chunks(output, dense(expected.want), dense(expected.native))
    parts = [torch.stack([each[::step].double() for each in three]) for three in pieces]
    sample = torch.cat(parts, dim=1)
    mask_from = expected.yardstick.mask_from if expected.yardstick else None
    got, want, native = sample[:, (sample.abs() < (mask_from or math.inf)).all(dim=0)]
    return got, want, native


def _rms(values: Tensor) -> float:
    return float(values.square().mean().sqrt()) if len(values) else 0


def _bias(error: Tensor, want: Tensor) -> float:
    """The larger of a wrong factor and a wrong offset, or 0 if chance could explain both."""
    products = error * want
    sums = [products.sum(), products.norm(), error.sum(), error.norm(), want.square().sum()]
    along, along_spread, total, total_spread, squares = torch.stack(sums).tolist()
    factor = along / squares if abs(along) > _STANDARD_ERRORS * along_spread else 0
    offset = total / math.sqrt(len(want) * squares)
    if abs(total) <= _STANDARD_ERRORS * total_spread:
        offset = 0
    return float(max(factor, offset, key=abs))
