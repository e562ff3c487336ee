"""The measured lines of the memory file's current state."""

from ktui.language import tr
from ktui.memory.document import Fields
from ktui.memory.labels import Field
from ktui.model import figures
from ktui.model.run import Run


def describe_best(decision_id: str | None, run: Run | None) -> Fields:
    """Write the state after this keep. With no decision or no run, the lines are cleared."""
    if run is None:
        return {Field.BEST_VERSION: decision_id or "", Field.LATENCY: "", Field.ROOFLINE: ""}
    latencies, shares = [], []
    for case in run.timed_cases:
        assert case.candidate
        time_us = case.candidate.median_us
        latencies.append(f"{case.name} {figures.duration(time_us)}")
        if case.roofline and not case.roofline.lacks_a_peak:
            shares.append(f"{case.name} {case.roofline.floor_us / time_us:.0%}")
    roofline = tr("{shares} of peak (estimate)", shares="; ".join(shares)) if shares else ""
    device = run.environment.device_label if run.environment else None
    return {
        Field.BEST_VERSION: ", ".join(filter(None, (decision_id, run.id, device))),
        Field.LATENCY: "; ".join(latencies),
        Field.ROOFLINE: roofline,
    }
