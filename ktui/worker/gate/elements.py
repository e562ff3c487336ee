"""Comparing one output with what is expected of it, element by element and in chunks."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ktui.language import tr
from ktui.model.gate import Element, Errors, Fault, Invalid, Problem
from ktui.worker.gate.expected import Expected
from ktui.worker.gate.poison import is_poison
from ktui.worker.gate.tolerance import working_dtype
from ktui.worker.tensors import chunks, dense

_LISTED = 5
# A stray may be this many times as far off as the tolerance allows.
_STRAY_REACH = 4
_SHORTEST_ROW = 16
_MOST_ROW_FACTOR = 16
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


@dataclass
class Differences:
    """An output's errors, summed up chunk by chunk. `misses` are outside the tolerance."""

    elements: int = 0
    misses: int = 0
    far_misses: int = 0
    """Those that no exception would excuse."""
    beyond_a_step: int = 0
    """Those that are not a neighbour of the right value either."""
    max_abs: float = 0
    max_rel: float = 0
    first: list[Element] = field(default_factory=list)
    worst: Element | None = None
    worst_error: float = 0
    fault: Fault | None = None

    def errors(self, expected: Expected) -> Errors:
        """Return the summary that a run records."""
        rtol, atol = expected.tolerance.rtol, expected.tolerance.atol
        largest = self.max_abs, self.max_rel
        return Errors(self.elements, self.misses, *largest, rtol, atol, (*self.first,), self.worst)


def exceptions_allowed(expected: Expected) -> int:
    """Return how many elements may miss the tolerance by a little."""
    share = expected.tolerance.one_step or expected.tolerance.strays
    return math.floor(share * expected.native.numel())


def differences(output: Tensor, expected: Expected) -> Differences:
    """Compare an output that has the right form."""
    found = Differences()
    rows = _Rows(expected)
    for piece, want, native in chunks(output, dense(expected.want), dense(expected.native)):
        wrong, error = _outside(piece, want, native, expected)
        finite = error.nan_to_num(0, 0, 0)
        found.max_abs = max(found.max_abs, float(finite.max()))
        relative = finite.div_(want.to(error.dtype).abs()).nan_to_num_(0, 0, 0)
        found.max_rel = max(found.max_rel, float(relative.max()))
        if wrong.any():
            places = wrong.nonzero().flatten()
            size = want.to(error.dtype)[places].abs().nan_to_num_(0, 0, 0)
            atol = expected.tolerance.atol * rows.factors(found.elements + places)
            allowed = size * expected.tolerance.rtol + atol
            is_miss = ~(error[places] <= allowed) | (allowed == 0)
            if expected.tolerance.strays:
                # Where rounding has tipped a ReLU over, the reference at this dtype is as far off.
                apart = piece.to(error.dtype)[places] - native.to(error.dtype)[places]
                is_miss &= ~(apart.abs() <= allowed)
            places, allowed = places[is_miss], allowed[is_miss]
            if len(places):
                _count(found, expected, (piece, native, error), places, allowed)
                _list(found, output, (piece, want, error), places)
        found.elements += piece.numel()
    return found


def _outside(
    got: Tensor, want: Tensor, native: Tensor, expected: Expected
) -> tuple[Tensor, Tensor]:
    """Which elements are outside the plain tolerance, and each one's absolute error."""
    if not got.is_floating_point() and expected.tolerance.atol == expected.tolerance.rtol == 0:
        return (got != want) & (got != native), (got.double() - want.double()).abs_()
    got, want, native = (each.to(working_dtype(got)) for each in (got, want, native))
    error = (got - want).abs_()
    atol = min(expected.tolerance.atol, torch.finfo(error.dtype).max / 2)
    allowed = want.abs().nan_to_num_(0, 0, 0).mul_(expected.tolerance.rtol).add_(atol)
    # Agreeing with the unaided reference also passes. That is how infinities match, and how a
    # step such as rounding may fall on its other side.
    right = (error <= allowed) | (got == native)
    if expected.allow_nan:
        right |= got.isnan() & native.isnan()
    return ~right, error


class _Rows:
    """By how much each row's values are larger than the whole output's.

    Rounding errors grow with a row's values, as in the first rows of causal attention.
    """

    def __init__(self, expected: Expected) -> None:
        self._want, stick = dense(expected.want), expected.yardstick
        has_rows = self._want.dim() > 1 and self._want.shape[-1] >= _SHORTEST_ROW
        applies = has_rows and expected.tolerance.strays and stick and not stick.mask_from
        self._scale = stick.scale if stick and applies else 0
        self._factors: Tensor | None = None

    def factors(self, places: Tensor) -> Tensor | float:
        if not self._scale or self._want.element_size() == 1:
            return 1
        length = self._want.shape[-1]
        if self._factors is None:
            dtype = torch.promote_types(self._want.dtype, torch.float32)
            sizes = torch.linalg.vector_norm(self._want, dim=-1, dtype=dtype).flatten()
            factors = (sizes / (math.sqrt(length) * self._scale)).nan_to_num_(1, 1, 1)
            self._factors = factors.clamp_(1, _MOST_ROW_FACTOR)
        return self._factors[places // length]


def _count(
    found: Differences,
    expected: Expected,
    pieces: tuple[Tensor, Tensor, Tensor],
    places: Tensor,
    allowed: Tensor,
) -> None:
    piece, native, error = pieces
    steps = (_ordinals(piece, places) - _ordinals(native, places)).abs()
    beyond_a_step = int(((steps > 1) | ~error[places].isfinite()).sum())
    found.misses += len(places)
    found.beyond_a_step += beyond_a_step
    if expected.tolerance.one_step:
        found.far_misses += beyond_a_step
    else:
        found.far_misses += int((~(error[places] <= _STRAY_REACH * allowed)).sum())
    found.fault = found.fault or _kind_of_fault(piece, places)


def _ordinals(piece: Tensor, places: Tensor) -> Tensor:
    """Number these values so that a format's neighbouring values are 1 apart."""
    if not piece.is_floating_point():
        return piece.long()[places]
    integers = _INTEGERS[piece.element_size()]
    bits = piece.view(integers)[places].long()
    magnitude = bits & torch.iinfo(integers).max
    return torch.where(bits < 0, -magnitude, magnitude)


def _list(
    found: Differences, output: Tensor, pieces: tuple[Tensor, Tensor, Tensor], places: Tensor
) -> None:
    piece, want, error = pieces
    ranked = error[places].nan_to_num(torch.inf)
    listed = [*places[: _LISTED - len(found.first)].tolist(), int(places[ranked.argmax()])]
    *new, top = (_element(output, found.elements, piece, want, place) for place in listed)
    found.first += new
    if found.worst is None or float(ranked.max()) > found.worst_error:
        found.worst, found.worst_error = top, float(ranked.max())


def checked_form(got: object, expected: Expected) -> Tensor:
    """Return an output ready to compare. Raises Invalid if its form is not the reference's."""

    def differs(fault: Fault, found: object, wanted: object, advice: str = "") -> Invalid:
        message = tr(
            "{name} is {found}, where the reference gives {wanted}.",
            name=expected.name,
            found=found,
            wanted=wanted,
        )
        return Invalid(Problem(fault, message, advice=advice))

    native = expected.native
    if not isinstance(got, Tensor):
        raise differs(Fault.STRUCTURE, type(got).__name__, "Tensor")
    if got.shape != native.shape:
        raise differs(Fault.SHAPE, tuple(got.shape), tuple(native.shape))
    if got.dtype != native.dtype:
        advice = tr(
            "If that is meant, end the spec's reference with .to({dtype}).", dtype=got.dtype
        )
        raise differs(Fault.DTYPE, got.dtype, native.dtype, advice)
    if got.device != native.device:
        raise differs(Fault.DEVICE, got.device, native.device)
    return dense(got)


def _kind_of_fault(piece: Tensor, places: Tensor) -> Fault:
    if is_poison(piece)[places].float().mean() > 0.5:
        return Fault.UNWRITTEN
    values = piece.double()
    if not values[places].isfinite().all():
        return Fault.NOT_FINITE
    if piece.numel() > 1 and values.min() == values.max():
        return Fault.CONSTANT
    return Fault.MISMATCH


def _element(output: Tensor, offset: int, got: Tensor, want: Tensor, place: int) -> Element:
    flat, index = offset + place, []
    for size in reversed(output.shape):
        flat, position = divmod(flat, size)
        index.append(position)
    got_text, want_text = (
        format(each[place].item(), ".8g" if each.is_floating_point() else "")
        for each in (got, want)
    )
    return Element(tuple(reversed(index)), got_text, want_text)
