"""Two profiles, metric by metric."""

from dataclasses import dataclass
from enum import StrEnum

from ktui.language import tr, translatable
from ktui.model.profile import Profile, ProfiledKernel
from ktui.profiles.finding import short_name
from ktui.profiles.metrics import METRICS, TOTALS, Better, Metric, MetricValue, totals_of, values_of

# Counters differ by this much between two profiles of one kernel.
_NOISE_SHARE, _NOISE_POINTS = 0.05, 1


class Movement(StrEnum):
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
    metric: Metric
    before: float | None
    after: float | None

    @property
    def movement(self) -> Movement:
        if self.before is None or self.after is None:
            return Movement.UNKNOWN
        step, floor = self.after - self.before, _NOISE_POINTS * (self.metric.unit == "%")
        if abs(step) <= max(floor, _NOISE_SHARE * abs(self.before)):
            return Movement.SAME
        if self.metric.better is Better.NEITHER:
            return Movement.MOVED
        return Movement.BETTER if step * self.metric.better > 0 else Movement.WORSE

    @property
    def spelt(self) -> tuple[str, ...]:
        return tuple(
            "n/a" if n is None else self.metric.spell(n) for n in (self.before, self.after)
        )


@dataclass(frozen=True)
class KernelPair:
    """A kernel and its counterpart. A side is None where the other profile has none."""

    before: str | None
    after: str | None
    changes: tuple[MetricChange, ...]


@dataclass(frozen=True)
class Comparison:
    totals: tuple[MetricChange, ...]
    pairs: tuple[KernelPair, ...]
    caveat: str | None

    def change(self, metric: str, kernel: str | None) -> MetricChange:
        """`kernel` is a short name in the first profile. Without one, the longest is meant."""
        pairs = [each for each in self.pairs if each.before]
        named = next((p for p in pairs if short_name(p.before or "") == kernel), None)
        pair = named or next(iter(pairs), None)
        known = (*self.totals, *(pair.changes if pair else ()))
        missing = MetricChange((METRICS | TOTALS)[metric], None, None)
        return next((each for each in known if each.metric.name == metric), missing)


def compare(before: Profile, after: Profile) -> Comparison:
    """Kernels pair by name. Those left over pair in order of time, as after a renaming."""
    unpaired = list(after.kernels)
    partners: dict[str, ProfiledKernel] = {}
    for key in (str, short_name, lambda _: ""):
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
    return Comparison(
        _changes(totals_of(before), totals_of(after)), tuple(pairs), mismatch(before, after)
    )


def mismatch(before: Profile, after: Profile) -> str | None:
    """Why their times cannot be set against each other, if they cannot."""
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


def _changes(
    before: dict[str, MetricValue], after: dict[str, MetricValue]
) -> tuple[MetricChange, ...]:
    return tuple(
        MetricChange(
            metric, *(side[name].number if name in side else None for side in (before, after))
        )
        for name, metric in (TOTALS | METRICS).items()
        if name in before or name in after
    )
