"""What is expected of one output or gradient: the right values, and how close to come to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from ktui.worker.gate.tolerance import (
    EXACT,
    Tolerance,
    Yardstick,
    carried_over,
    derived_tolerance,
    edge_tolerance,
    yardstick_for,
)
from ktui.worker.spec import Spec
from ktui.worker.tensors import Inputs, dense, tensors_in

ANY_FINITE = Tolerance(0, 1e300)


@dataclass(frozen=True)
class Expected:
    """One output: `want` in high precision, and `native` as the reference gives it unaided.

    `usual` is the tolerance that ktui derives, whether it is the one in force or not.
    """

    name: str
    want: Tensor
    native: Tensor
    tolerance: Tolerance
    allow_nan: bool
    yardstick: Yardstick | None = None
    usual: Tolerance = EXACT
    is_judged_whole: bool = False
    """Whether the RMS and the bias of its error count. They mean nothing on extreme inputs."""


@dataclass(frozen=True)
class Expectations:
    """Works out what is expected on one set of inputs. `edge` is for those with extremes."""

    spec: Spec
    values: Inputs
    allow_nan: bool
    edge: bool

    def of_output(self, name: str, position: int, want: Tensor, native: Tensor) -> Expected:
        """Return what is expected of the output at this position."""
        stick = self._yardstick(want, native)
        usual = derived_tolerance(stick, native.dtype, is_gradient=False) if stick else EXACT
        tolerance = _stated(self.spec.tolerance(position)) or usual
        if self.edge and not native.is_floating_point():
            tolerance = ANY_FINITE  # Extremes tie, and then several indices are right.
        elif self.edge and stick:
            allowed = replace(stick, rtol=max(stick.rtol, tolerance.rtol))
            tolerance = edge_tolerance(allowed).at_least(usual).at_least(tolerance)
        return Expected(name, want, native, tolerance, self.allow_nan, stick, usual, not self.edge)

    def of_gradient(
        self, name: str, want: Tensor, native: Tensor, outputs: Sequence[Expected]
    ) -> Expected:
        """Return what is expected of a gradient that has come through these outputs."""
        stick = self._yardstick(want, native)
        usual = derived_tolerance(stick, native.dtype, is_gradient=True) if stick else EXACT
        tolerance = _stated(self.spec.gradient_tolerance) or usual
        # A gradient that is zero in theory consists of rounding errors, which need not agree.
        if self.edge or (stick and stick.error > stick.scale / 2):
            return Expected(name, want, native, ANY_FINITE, self.allow_nan)
        if stick and not tolerance.is_stated:
            for output in outputs:
                if output.tolerance.is_stated and output.yardstick:
                    carried = carried_over(output.tolerance, output.yardstick, stick)
                    tolerance = tolerance.at_least(carried)
        return Expected(name, want, native, tolerance, self.allow_nan, stick, usual, True)

    def _yardstick(self, want: Tensor, native: Tensor) -> Yardstick | None:
        default = self.spec.default_tolerances.get(native.dtype)
        return yardstick_for(dense(want), dense(native), tensors_in(self.values), default)


def _stated(limits: dict[str, float] | None) -> Tolerance | None:
    if limits is None:
        return None
    rtol, atol, one_step = (limits.get(name, 0) for name in ("rtol", "atol", "one_step"))
    return Tolerance(rtol, atol, one_step, is_stated=True)
