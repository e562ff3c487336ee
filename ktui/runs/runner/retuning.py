"""Whether a tuner that ktui cannot steer chose otherwise when it started afresh."""

from collections.abc import Iterator, Mapping, Sequence

from ktui.language import tr
from ktui.model.gate import Caution, CautionCode, Side
from ktui.model.job import Observation, Tuner
from ktui.model.run import Speedup
from ktui.runs.runner.power import Observations
from ktui.runs.runner.stopping import Round


def tuning_cautions(
    tuners: Mapping[Side, Tuner],
    seen: tuple[Observations, Observations],
    passes: Sequence[Round],
    allowance: float,
) -> Iterator[Caution]:
    """Yield a caution wherever the two passes show that the result depends on a tuner's choice.

    `allowance` is the ratio by which two passes' intervals may lie apart for other reasons.
    """
    before, after = seen
    moved = [
        (case, side)
        for case, side in before
        if side in tuners and _differ(before[case, side], after[case, side])
    ]
    for side, tuner in tuners.items():
        if cases := [case for case, each in moved if each is side]:
            message = tr(
                "The {side} ran other code in {cases} after {tuner} chose afresh, so the result "
                "depends on that choice. Fix the choice, or measure again.",
                side=side.word,
                cases=", ".join(cases),
                tuner=_name(tuner),
            )
            yield Caution(CautionCode.TUNING, message)
    # A choice that is only an argument shows in no launch.
    first, second = passes
    shifted = [
        case
        for case in first.estimates
        if _lie_apart(first.speedup(case), second.speedup(case), allowance)
    ]
    surely = [tuner for tuner in tuners.values() if tuner is not Tuner.UNKNOWN]
    if shifted and surely and not moved:
        message = tr(
            "The speed-up in {cases} changed after {tuner} chose afresh, so the result depends on "
            "that choice. Fix the choice, or measure again.",
            cases=", ".join(shifted),
            tuner=_name(surely[0]),
        )
        yield Caution(CautionCode.TUNING, message)


def _differ(before: Observation, after: Observation) -> bool:
    if before.ran.all_launches_known and after.ran.all_launches_known:
        return before.ran.launches != after.ran.launches
    return (before.ran.launches, before.path) != (after.ran.launches, after.path)


def _lie_apart(first: Speedup | None, second: Speedup | None, allowance: float) -> bool:
    if first is None or second is None:
        return False
    return max(first.low / second.high, second.low / first.high) > allowance


def _name(tuner: Tuner) -> str:
    return tr("its own code") if tuner in (Tuner.OWN, Tuner.UNKNOWN) else tuner.value
