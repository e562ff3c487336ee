"""Two profiles, metric by metric."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from ktui.language import tr, translatable
from ktui.model.kernel_names import kernels_called, short_name, shown_names
from ktui.model.profile import Profile, ProfiledKernel
from ktui.profiles.metrics import (
    METRICS,
    TOTALS,
    Better,
    Metric,
    MetricValues,
    totals_of,
    values_of,
)

# Counters differ by this much between two profiles of one kernel.
_NOISE_SHARE, _NOISE_POINTS = 0.05, 1
# By the full name, then by the short one, then by nothing.
_PAIRING_KEYS: tuple[Callable[[str], str], ...] = (str, short_name, lambda name: "")


class Movement(StrEnum):
    """Which way a metric went from one profile to the next."""

    BETTER = "better"
    WORSE = "worse"
    MOVED = "moved"
    SAME = "same"
    UNKNOWN = "unknown"

    @property
    def word(self) -> str:
        return tr(_MOVEMENT_WORDS[self])


_MOVEMENT_WORDS = {
    Movement.BETTER: translatable("improved"),
    Movement.WORSE: translatable("got worse"),
    Movement.MOVED: translatable("moved"),
    Movement.SAME: translatable("did not move"),
    Movement.UNKNOWN: translatable("not in both"),
}


@dataclass(frozen=True)
class MetricChange:
    """One metric in two profiles. A side is None where that profile lacks it."""

    metric: Metric
    before: float | None
    after: float | None

    @property
    def movement(self) -> Movement:
        """Which way it went, if it went beyond the counters' noise."""
        if self.before is None or self.after is None:
            return Movement.UNKNOWN
        step = self.after - self.before
        noise = _NOISE_SHARE * abs(self.before)
        if self.metric.unit == "%":
            noise = max(noise, _NOISE_POINTS)
        if abs(step) <= noise:
            return Movement.SAME
        if self.metric.better is Better.NEITHER:
            return Movement.MOVED
        return Movement.BETTER if step * self.metric.better > 0 else Movement.WORSE

    @property
    def spelt(self) -> tuple[str, ...]:
        """Before and after, as text."""
        sides = (self.before, self.after)
        return tuple("n/a" if number is None else self.metric.spell(number) for number in sides)


@dataclass(frozen=True)
class KernelPair:
    """A kernel and its counterpart. A side is None where the other profile has none."""

    before: str | None
    after: str | None
    changes: tuple[MetricChange, ...]


@dataclass(frozen=True)
class Comparison:
    """Two profiles side by side. `caveat` says why their times do not compare, if so."""

    totals: tuple[MetricChange, ...]
    pairs: tuple[KernelPair, ...]
    caveat: str | None

    def change(self, metric: str, kernel: str | None) -> MetricChange:
        """How a metric changed, in the totals or in the kernel with that short name.

        If the first profile has no such kernel, its longest is meant.
        """
        changes = list(self.totals)
        if pair := self._pair_named(kernel):
            changes += pair.changes
        for change in changes:
            if change.metric.name == metric:
                return change
        return MetricChange((METRICS | TOTALS)[metric], None, None)

    def _pair_named(self, kernel: str | None) -> KernelPair | None:
        pairs = {pair.before: pair for pair in self.pairs if pair.before}
        called = kernels_called(kernel, shown_names(pairs)) if kernel else []
        for name, pair in pairs.items():
            if name in called or not called:
                return pair
        return None

    @property
    def names(self) -> dict[str, str]:
        """The shown name of each kernel in either profile, by its full name."""
        sides = (side for pair in self.pairs for side in (pair.before, pair.after))
        return shown_names(filter(None, sides))


def compare(before: Profile, after: Profile) -> Comparison:
    """Set two profiles against each other, in total and kernel by kernel.

    Kernels pair by name. Those left over pair in order of time, as after a renaming.
    """
    unpaired = list(after.kernels)
    partners: dict[str, ProfiledKernel] = {}
    for key in _PAIRING_KEYS:
        waiting: dict[str, list[ProfiledKernel]] = {}
        for kernel in unpaired:
            waiting.setdefault(key(kernel.name), []).append(kernel)
        for kernel in before.kernels:
            if kernel.name not in partners and (namesakes := waiting.get(key(kernel.name))):
                partners[kernel.name] = namesakes.pop(0)
        taken = {each.name for each in partners.values()}
        unpaired = [each for each in unpaired if each.name not in taken]
    pairs = [_pair(kernel, partners.get(kernel.name)) for kernel in before.kernels]
    pairs += [_pair(None, kernel) for kernel in unpaired]
    totals = _changes(totals_of(before), totals_of(after))
    return Comparison(totals, tuple(pairs), mismatch(before, after))


def mismatch(before: Profile, after: Profile) -> str | None:
    """Why two profiles' times cannot be set against each other, if they cannot."""
    tools = [each.format.partition("-")[0] for each in (before, after)]
    for first, second in (tools, (before.device, after.device)):
        if first and second and first != second:
            return tr(
                "One is from {first} and one from {second}: their times do not compare.",
                first=first,
                second=second,
            )
    return None


def _pair(before: ProfiledKernel | None, after: ProfiledKernel | None) -> KernelPair:
    old, new = (values_of(each) if each else {} for each in (before, after))
    return KernelPair(
        before.name if before else None, after.name if after else None, _changes(old, new)
    )


def _changes(before: MetricValues, after: MetricValues) -> tuple[MetricChange, ...]:
    return tuple(
        MetricChange(metric, _number(before, name), _number(after, name))
        for name, metric in (TOTALS | METRICS).items()
        if name in before or name in after
    )


def _number(values: MetricValues, name: str) -> float | None:
    return values[name].number if name in values else None
