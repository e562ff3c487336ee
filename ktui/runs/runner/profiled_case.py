"""Which of a run's cases is profiled."""

from collections.abc import Mapping, Sequence

from ktui.model.job import Case
from ktui.runs.folder import Request

# Cases that take about as long must not take turns, as their profiles could not be compared.
_CLEARLY_LONGER = 1.2


def eligible_cases(request: Request, cases: Sequence[Case]) -> list[Case]:
    """The one case that the hypothesis or the spec names, or else all that a quick run times."""
    own = request.share.of(list(cases))
    named = [case for case in own if case.name == request.profiled_case]
    stated = [case for case in own if case.is_stated]
    quick = [case for case in own if case.timed and case.tier is None]
    return named or stated or quick or own


def case_to_profile(request: Request, cases: Sequence[Case], times_us: Mapping[str, float]) -> Case:
    """The eligible case that takes the most time. Of those that come close, it is the last."""
    eligible = eligible_cases(request, cases)
    longest_us = max(times_us.get(case.name, 0) for case in eligible)
    close = [
        each for each in eligible if _CLEARLY_LONGER * times_us.get(each.name, 0) >= longest_us
    ]
    return close[-1]
