"""What a kernel's profiles say of a bottleneck, of an attempt on it, and of today's version."""

from dataclasses import dataclass

from ktui.loop.remember.targets import TargetMetric, recorded_target
from ktui.model import ids
from ktui.model.evidence import ProfileRecord
from ktui.model.memory import Bottleneck, Decision, Memory
from ktui.profiles.comparison import MetricChange, compare
from ktui.profiles.diagnosis import diagnose_recorded
from ktui.profiles.finding import Finding

_FINDINGS_SHOWN = 3


@dataclass(frozen=True)
class ProfiledMetric:
    """A bottleneck's metric in one profile and, if the edit was profiled, in a second."""

    change: MetricChange
    before: ProfileRecord
    after: ProfileRecord | None


def read_metric(
    entry: Bottleneck | Decision, memory: Memory, recorded_profiles: ids.IdIndex[ProfileRecord]
) -> ProfiledMetric | None:
    """Read the target metric of a bottleneck, or of a decision on one.

    It comes from the profiles themselves, so that no figure is taken from what was typed.
    A decision names its two profiles. A bottleneck has the latest that it cites.
    """
    recorded = recorded_target(entry) or ""
    if isinstance(entry, Decision):
        bottleneck = memory.bottleneck_of(entry)
        profiles = _profiles(recorded_profiles, ids.ids_in(recorded))
    else:
        bottleneck = entry
        profiles = _profiles(recorded_profiles, entry.evidence)[-1:]
    target = TargetMetric.of(bottleneck) if bottleneck else None
    # The bottleneck may have been given another target since the decision.
    if target is None or target.metric not in recorded or not profiles:
        return None
    before, after = profiles[0], profiles[-1]
    change = compare(before.profile, after.profile).change(target.metric, target.kernel)
    if change.before is None:
        return None
    has_after = after is not before and change.after is not None
    return ProfiledMetric(change, before, after if has_after else None)


def main_findings(record: ProfileRecord) -> tuple[Finding, ...]:
    """Diagnose a profile, as far as a document has room for it."""
    return diagnose_recorded(record)[:_FINDINGS_SHOWN]


def _profiles(
    recorded: ids.IdIndex[ProfileRecord], cited_ids: tuple[str, ...]
) -> list[ProfileRecord]:
    """The profiles among the ids, or none if one is gone: an "after" would pass for a "before"."""
    if not all(recorded.get(each) for each in cited_ids if each.startswith("P")):
        return []
    return list(filter(None, map(recorded.get, cited_ids)))
