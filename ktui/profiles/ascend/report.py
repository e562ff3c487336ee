"""What a roofline check found."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import msgspec

from ktui.profiles.ascend.settings import AscendSettings
from ktui.profiles.ascend.tensors import Operator, Work

OVERESTIMATE_ABOVE = 1.5


class Judgement(StrEnum):
    NEEDS_WORK = "needs-work"
    ADVISED = "advised"
    OPTIONAL = "optional"
    NEAR_ROOFLINE = "near-roofline"
    OVERESTIMATED = "overestimated"

    @classmethod
    def of(cls, efficiency: float) -> "Judgement":
        if efficiency < 0.4:
            return cls.NEEDS_WORK
        if efficiency < 0.7:
            return cls.ADVISED
        if efficiency < 0.8:
            return cls.OPTIONAL
        return cls.NEAR_ROOFLINE if efficiency <= OVERESTIMATE_ABOVE else cls.OVERESTIMATED


@dataclass(frozen=True, eq=False)
class OperatorEstimate:
    """Shared by all launches of one type on the same tensors."""

    operator: Operator
    work: Work
    compute_us: float
    memory_us: float

    @property
    def theory_us(self) -> float:
        return max(self.compute_us, self.memory_us)

    @property
    def is_memory_bound(self) -> bool:
        return self.memory_us > self.compute_us


class ModelledLaunch(msgspec.Struct, frozen=True, gc=False):
    """A modelled launch. It is a struct, as there may be a million."""

    line: int
    name: str
    estimate: OperatorEstimate
    theory_us: float
    actual_us: float
    mac_ratio: float | None
    reaches_threshold: bool

    @property
    def efficiency(self) -> float:
        return self.theory_us / self.actual_us

    @property
    def waste_us(self) -> float:
        return self.actual_us - self.theory_us

    @property
    def counted(self) -> bool:
        return self.reaches_threshold and self.theory_us / self.actual_us <= OVERESTIMATE_ABOVE


@dataclass(frozen=True)
class Sum:
    worst: ModelledLaunch
    launches: int
    theory_us: float
    actual_us: float

    @classmethod
    def of(cls, ranked: list[ModelledLaunch]) -> "Sum":
        theory, actual = sum(r.theory_us for r in ranked), sum(r.actual_us for r in ranked)
        return cls(ranked[0], len(ranked), theory, actual)

    @property
    def efficiency(self) -> float:
        return self.theory_us / self.actual_us

    @property
    def waste_us(self) -> float:
        return self.actual_us - self.theory_us


def sums(
    ranked: Iterable[ModelledLaunch], key: Callable[[OperatorEstimate], Hashable]
) -> tuple[Sum, ...]:
    groups: dict[Hashable, list[ModelledLaunch]] = {}
    for row in ranked:
        groups.setdefault(key(row.estimate), []).append(row)
    return tuple(sorted(map(Sum.of, groups.values()), key=lambda each: -each.waste_us))


@dataclass(frozen=True, kw_only=True)
class Gap:
    """The launches of one type that are unmodelled for one reason."""

    type: str
    reason: str
    has_model: bool
    line: int
    """Of the first."""
    launches: int
    actual_us: float | None
    reaching_threshold: int


@dataclass(frozen=True, kw_only=True)
class AscendReport:
    path: Path
    settings: AscendSettings
    launches: int
    total_us: float | None
    has_shapes: bool
    has_mac_ratios: bool
    counted: tuple[ModelledLaunch, ...]
    """The most waste first, as in the next four."""
    below_threshold: tuple[ModelledLaunch, ...]
    overestimated: tuple[ModelledLaunch, ...]
    by_type: tuple[Sum, ...]
    by_shape: tuple[Sum, ...]
    total: Sum | None
    """Of the counted rows, as are the sums. Without one there is no judgement."""
    gaps: tuple[Gap, ...]
    notes: tuple[str, ...]

    @property
    def rows(self) -> tuple[ModelledLaunch, ...]:
        return self.counted + self.below_threshold + self.overestimated
