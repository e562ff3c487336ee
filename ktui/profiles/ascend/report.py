"""What a roofline check found."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import msgspec

from ktui.profiles.ascend.settings import AscendSettings
from ktui.profiles.ascend.tensors import Operator, Work

# Efficiencies: the roofline's time over the launch's.
_NEEDS_WORK_BELOW, _ADVISED_BELOW, _OPTIONAL_BELOW = 0.4, 0.7, 0.8
_OVERESTIMATE_ABOVE = 1.5


class Judgement(StrEnum):
    """How much tuning could gain, by a launch's distance from the roofline."""

    NEEDS_WORK = "needs-work"
    ADVISED = "advised"
    OPTIONAL = "optional"
    NEAR_ROOFLINE = "near-roofline"
    OVERESTIMATED = "overestimated"

    @classmethod
    def of(cls, efficiency: float) -> "Judgement":
        """The judgement of an efficiency, where 1 is the roofline."""
        if efficiency < _NEEDS_WORK_BELOW:
            return cls.NEEDS_WORK
        if efficiency < _ADVISED_BELOW:
            return cls.ADVISED
        if efficiency < _OPTIONAL_BELOW:
            return cls.OPTIONAL
        return cls.NEAR_ROOFLINE if efficiency <= _OVERESTIMATE_ABOVE else cls.OVERESTIMATED


@dataclass(frozen=True, eq=False)
class OperatorEstimate:
    """The least time for one type of operator on given tensors. Its launches share it."""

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
    is_in_a_graph: bool = False
    uses_hf32: bool = False
    overlapped_share: float = 0
    """The share of its time in which other streams' kernels ran on the cores too."""

    @property
    def efficiency(self) -> float:
        return self.theory_us / self.actual_us

    @property
    def waste_us(self) -> float:
        return self.actual_us - self.theory_us

    @property
    def counted(self) -> bool:
        """Whether it goes into the totals."""
        return self.reaches_threshold and self.theory_us / self.actual_us <= _OVERESTIMATE_ABOVE


@dataclass(frozen=True)
class Sum:
    """Several launches together, and the one of them that wastes the most."""

    worst: ModelledLaunch
    launches: int
    theory_us: float
    actual_us: float

    @classmethod
    def of(cls, ranked: list[ModelledLaunch]) -> "Sum":
        """The sum of launches that are in order of waste."""
        theory_us = sum(row.theory_us for row in ranked)
        actual_us = sum(row.actual_us for row in ranked)
        return cls(ranked[0], len(ranked), theory_us, actual_us)

    @property
    def efficiency(self) -> float:
        return self.theory_us / self.actual_us

    @property
    def waste_us(self) -> float:
        return self.actual_us - self.theory_us


def sums(
    ranked: Iterable[ModelledLaunch], key: Callable[[OperatorEstimate], Hashable]
) -> tuple[Sum, ...]:
    """A sum for each value of `key`, the most waste first."""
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
    """A table's launches against the roofline, and those that could not be modelled."""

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
        """Every modelled launch."""
        return self.counted + self.below_threshold + self.overestimated
