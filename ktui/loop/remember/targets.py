"""The metric that a bottleneck is about, and whether an edit has moved it."""

from contextlib import suppress
from dataclasses import dataclass

from ktui.errors import KtuiError
from ktui.language import tr
from ktui.loop.state import KernelState
from ktui.memory.labels import Field, field_named
from ktui.model import ids
from ktui.model.evidence import ProfileRecord
from ktui.model.memory import Bottleneck, Entry
from ktui.profiles.comparison import MetricChange, compare, mismatch
from ktui.profiles.metrics import METRICS, TOTALS, totals_of, values_of


@dataclass(frozen=True)
class TargetMetric:
    """The metric that a bottleneck is about, written as `bank_conflicts @ transpose`.

    Without a kernel's name it is of the kernel that takes the longest.
    """

    metric: str
    kernel: str | None = None

    def __str__(self) -> str:
        return f"{self.metric} @ {self.kernel}" if self.kernel else self.metric

    @classmethod
    def of(cls, bottleneck: Bottleneck) -> "TargetMetric | None":
        parts = (recorded_target(bottleneck) or "").partition("@")
        metric, _, kernel = (part.strip(" `") for part in parts)
        return cls(metric, kernel or None) if metric in METRICS | TOTALS else None


def recorded_target(entry: Entry) -> str | None:
    """Read a bottleneck's target, or what a decision says became of it."""
    return next((text for label, text in entry.fields if field_named(label) is Field.TARGET), None)


@dataclass(frozen=True)
class TargetChange:
    """How an edit moved the target. `before` and `after` are ids of profiles.

    `after` is None until the edit has been profiled.
    """

    target: TargetMetric
    change: MetricChange
    before: str
    after: str | None

    def __str__(self) -> str:
        old, new = self.change.spelt
        if self.after is None:
            return tr(
                "{target} was {value} in {id}. The edit has no profile of that kind yet.",
                target=self.target,
                value=old,
                id=self.before,
            )
        moved = self.change.movement.word
        return f"{self.target}: {old} → {new}, {moved} ({self.before} → {self.after})"


def target_change(state: KernelState) -> TargetChange | None:
    """Follow the open hypothesis's target, if its bottleneck has one and a profile."""
    hypothesis = state.memory.hypothesis
    if hypothesis is None or not hypothesis.bottleneck:
        return None
    found = ids.resolve(hypothesis.bottleneck, (each.id for each in state.memory.bottlenecks))
    bottleneck = next((each for each in state.memory.bottlenecks if each.id == found), None)
    target = TargetMetric.of(bottleneck) if bottleneck else None
    if bottleneck is None or target is None:
        return None
    cited = [*state.cited(bottleneck.evidence), *state.cited(hypothesis.evidence)]
    before = next((each for each in reversed(cited) if isinstance(each, ProfileRecord)), None)
    if before is None:
        return None
    after = _profile_of_the_edit(state, before)
    change = compare(before.profile, (after or before).profile).change(target.metric, target.kernel)
    if after is None:
        return TargetChange(
            target, MetricChange(change.metric, change.before, None), before.id, None
        )
    return TargetChange(target, change, before.id, after.id)


def _profile_of_the_edit(state: KernelState, before: ProfileRecord) -> ProfileRecord | None:
    edited = state.candidate.version().source_hash
    if not state.change.own:
        return None
    for each in reversed(state.profiles):
        is_other_case = before.call and each.call and before.call.case.name != each.call.case.name
        is_alike = not (is_other_case or mismatch(before.profile, each.profile))
        if each.source.source_hash == edited and each.id != before.id and is_alike:
            return each
    return None


def standing_metrics(state: KernelState) -> dict[str, float | None]:
    """Read every metric for the longest kernel of the source that stands.

    The latest profile that has a metric gives it.
    """
    metrics: dict[str, float | None] = dict.fromkeys(METRICS | TOTALS)
    with suppress(KtuiError):
        for record in state.profiles:
            if record.source.source_hash == state.without_change.version().source_hash:
                longest = (values_of(each) for each in record.profile.kernels[:1])
                values = {**next(longest, {}), **totals_of(record.profile)}
                metrics |= {name: value.number for name, value in values.items()}
    return metrics
