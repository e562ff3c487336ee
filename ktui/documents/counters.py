"""What a kernel's profiles say of a bottleneck, of an attempt on it, and of today's version."""

from dataclasses import dataclass

from ktui.model.evidence import ProfileRecord
from ktui.profiles.comparison import MetricChange, compare
from ktui.profiles.diagnosis import diagnose
from ktui.profiles.finding import Finding

_FINDINGS_SHOWN = 3


@dataclass(frozen=True)
class Shift:
    """A bottleneck's metric in one profile and, if the edit was profiled, in a second."""

    change: MetricChange
    before: ProfileRecord
    after: ProfileRecord | None


def read_shift(metric: str, kernel: str | None, records: list[ProfileRecord]) -> Shift | None:
    """From the records themselves, so that no figure is taken from what was typed."""
    if not records:
        return None
    before, after = records[0], records[-1]
    change = compare(before.profile, after.profile).change(metric, kernel)
    if change.before is None:
        return None
    return Shift(change, before, None if after is before or change.after is None else after)


def main_findings(record: ProfileRecord) -> tuple[Finding, ...]:
    return diagnose(record.profile, record.call)[:_FINDINGS_SHOWN]
