"""The measured lines of the memory file's current state."""

from ktui.language import tr
from ktui.memory.document import Fields
from ktui.memory.labels import OF_THE_LAST_KEEP, Field
from ktui.model import figures
from ktui.model.headroom import FloorCause, assumption, headroom_of
from ktui.model.run import Run
from ktui.model.scan import rival_matchup
from ktui.model.text import one_line


def describe_best(decision_id: str | None, run: Run | None) -> Fields:
    """Write the state after this keep. With no decision or no run, the lines are cleared."""
    if run is None:
        return dict.fromkeys(OF_THE_LAST_KEEP, "") | {Field.BEST_VERSION: decision_id or ""}
    latencies, shares, is_assumed = [], [], False
    for case in run.timed_cases:
        assert case.candidate
        time_us = case.candidate.median_us
        latencies.append(f"{case.name} {figures.duration(time_us)}")
        left = headroom_of(case, run.environment)
        if left and left.cause is not FloorCause.UNKNOWN:
            shares.append(f"{case.name} {left.share:.0%}")
            is_assumed = is_assumed or left.is_assumed
    if is_assumed:
        roofline = tr(
            "{shares} of the reachable speed (estimate, {assumption})",
            shares="; ".join(shares),
            assumption=assumption(run.environment),
        )
    else:
        roofline = tr("{shares} of peak (estimate)", shares="; ".join(shares)) if shares else ""
    device = run.environment.device_label if run.environment else None
    return {
        Field.BEST_VERSION: ", ".join(filter(None, (decision_id, run.id, device))),
        Field.LATENCY: "; ".join(latencies),
        Field.RIVALS: _rivals(run),
        Field.ROOFLINE: roofline,
    }


def _rivals(run: Run) -> str:
    """For each rival, the kernel's speed-up over it in each case, and the rival's time."""
    cases_by_rival: dict[str, list[str]] = {}
    for case in run.timed_cases:
        for rival in case.rivals:
            figure = tr("no time")
            if matchup := rival_matchup(run, case, rival):
                figure = f"{matchup.ratio:.2f}x ({figures.duration(matchup.time_us)})"
            cases_by_rival.setdefault(rival.name, []).append(f"{case.name} {figure}")
    return "; ".join(
        tr("over {rival}: {cases}", rival=one_line(name), cases=", ".join(cases))
        for name, cases in cases_by_rival.items()
    )
