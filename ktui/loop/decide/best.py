"""The measured lines of the memory file's current state."""

from ktui.language import tr
from ktui.memory.document import Fields
from ktui.memory.labels import Field
from ktui.model import figures
from ktui.model.run import Run


def describe_best(decision_id: str | None, run: Run | None) -> Fields:
    """The state after this keep. With no decision or no run, the lines are cleared."""
    cases = run.timed_cases if run else ()
    latency = [f"{c.name} {figures.duration(c.candidate.median_us)}" for c in cases if c.candidate]
    shares = [
        f"{case.name} {case.roofline.floor_us / case.candidate.median_us:.0%}"
        for case in cases
        if case.roofline and case.candidate and not case.roofline.lacks_a_peak
    ]
    device = run and run.environment and run.environment.device_label
    return {
        Field.BEST_VERSION: ", ".join(filter(None, (decision_id, run and run.id, device))),
        Field.LATENCY: "; ".join(latency),
        Field.ROOFLINE: tr("{shares} of peak (estimate)", shares="; ".join(shares))
        if shares
        else "",
    }
