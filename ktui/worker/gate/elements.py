"""Comparing one output with what is expected of it, element by element and in chunks."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ktui.language import tr
from ktui.model.gate import Element, Errors, Fault, Invalid, Problem
from ktui.worker.gate.poison import is_poison
from ktui.worker.gate.tolerance import Tolerance, working_dtype
from ktui.worker.tensors import chunks, dense

_LISTED = 5


@dataclass(frozen=True)
class Expected:
    """One output: `want` in high precision, and `native` as the reference gives it unaided."""

    name: str
    want: Tensor
    native: Tensor
    tolerance: Tolerance
    allow_nan: bool


def compare(got: object, expected: Expected) -> Errors:
    """The errors of an output that passes. Raises Invalid for one that does not."""
    output = _checked_form(got, expected)
    tolerance = expected.tolerance
    max_abs = max_rel = worst_error = 0.0
    mismatches = offset = 0
    first: list[Element] = []
    worst = fault = None
    for piece, want, native in chunks(output, dense(expected.want), dense(expected.native)):
        wrong, error = _differences(piece, want, native, expected)
        finite = error.nan_to_num(0, 0, 0)
        max_abs = max(max_abs, float(finite.max()))
        relative = finite.div_(want.to(error.dtype).abs()).nan_to_num_(0, 0, 0)
        max_rel = max(max_rel, float(relative.max()))
        if wrong.any():
            places = wrong.nonzero().flatten()
            mismatches += len(places)
            ranked = error[places].nan_to_num(torch.inf)
            listed = [*places[: _LISTED - len(first)].tolist(), int(places[ranked.argmax()])]
            *new, top = (_element(output, offset, piece, want, place) for place in listed)
            first += new
            if worst is None or float(ranked.max()) > worst_error:
                worst, worst_error = top, float(ranked.max())
            fault = fault or _kind_of_fault(piece, places)
        offset += piece.numel()
    errors = Errors(
        offset, mismatches, max_abs, max_rel, tolerance.rtol, tolerance.atol, tuple(first), worst
    )
    if fault is None:
        return errors
    message = tr(
        "{count} of {total} elements of {name} are wrong.",
        count=f"{mismatches:,}",
        total=f"{offset:,}",
        name=expected.name,
    )
    raise Invalid(Problem(fault, message, errors=errors))


def _checked_form(got: object, expected: Expected) -> Tensor:
    def differs(fault: Fault, found: object, wanted: object) -> Invalid:
        message = tr(
            "{name} is {found}, where the reference gives {wanted}.",
            name=expected.name,
            found=found,
            wanted=wanted,
        )
        return Invalid(Problem(fault, message))

    native = expected.native
    if not isinstance(got, Tensor):
        raise differs(Fault.STRUCTURE, type(got).__name__, "Tensor")
    if got.shape != native.shape:
        raise differs(Fault.SHAPE, tuple(got.shape), tuple(native.shape))
    if got.dtype != native.dtype:
        raise differs(Fault.DTYPE, got.dtype, native.dtype)
    if got.device != native.device:
        raise differs(Fault.DEVICE, got.device, native.device)
    return dense(got)


def _differences(
    got: Tensor, want: Tensor, native: Tensor, expected: Expected
) -> tuple[Tensor, Tensor]:
    """Which elements are wrong, and each one's absolute error."""
    if not got.is_floating_point() and expected.tolerance.atol == expected.tolerance.rtol == 0:
        return (got != want) & (got != native), (got.double() - want.double()).abs_()
    got, want, native = (each.to(working_dtype(got)) for each in (got, want, native))
    error = (got - want).abs_()
    allowed = want.abs().nan_to_num_(0, 0, 0).mul_(expected.tolerance.rtol)
    # Agreeing with the unaided reference also passes. That is how infinities match, and how a
    # step such as rounding may fall on its other side.
    right = (error <= allowed.add_(expected.tolerance.atol)) | (got == native)
    if expected.allow_nan:
        right |= got.isnan() & native.isnan()
    return ~right, error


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
