"""Figures in words, the same on the screen, on the command line and in stored Markdown."""

import math
from collections.abc import Iterable
from datetime import date, datetime

from ktui.language import tr
from ktui.model.gate import Errors
from ktui.model.job import Environment, Regime
from ktui.model.launch import Ran
from ktui.model.run import Run, Speedup, Version


def today() -> str:
    """The date that new entries carry."""
    return date.today().isoformat()


def duration(microseconds: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= size:
            return f"{_three_digits(microseconds / size)} {unit}"
    return f"{_three_digits(microseconds)} us"


def _three_digits(value: float) -> str:
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"


def gain(ratio: float) -> str:
    return f"{(ratio - 1) * 100:+.1f}%"


def interval(speedup: Speedup) -> str:
    return f"[{speedup.low:.3f}, {speedup.high:.3f}]"


def speedup_with_interval(speedup: Speedup) -> str:
    return f"{speedup.geomean:.3f}x {interval(speedup)}"


def geomean(values: Iterable[float]) -> float:
    logs = [math.log(value) for value in values]
    return math.exp(sum(logs) / len(logs))


def result(run: Run) -> str:
    """A run's outcome in one line."""
    if run.problem:
        return f"{run.status}, {run.problem.summary}"
    if run.speedup and run.verdict:
        return f"{speedup_with_interval(run.speedup)}, {run.verdict.word}, {run.status}"
    return tr("{status}, not timed", status=run.status)


def changes(run: Run) -> str:
    """Each case's median before and after."""
    return "; ".join(
        f"{case.name} {duration(case.baseline.median_us)} → {duration(case.candidate.median_us)}"
        for case in run.cases
        if case.baseline and case.candidate
    )


def environment(place: Environment) -> str:
    parts = [
        place.device_label,
        place.driver and f"driver {place.driver}",
        place.cuda and f"CUDA {place.cuda}",
        place.torch and f"torch {place.torch}",
        place.triton and f"Triton {place.triton}",
        place.timer and f"timer {place.timer.value}",
        place.cache and f"cache {place.cache.value}",
        place.regime is Regime.SUSTAINED and f"regime {place.regime.value}",
    ]
    return ", ".join(part for part in parts if part)


def draw(ran: Ran | None) -> str:
    """A side's clock and power in long turns, as far as the card tells them."""
    if ran is None:
        return ""
    parts = [ran.clock_mhz and f"{ran.clock_mhz} MHz", ran.power_w and f"{ran.power_w:.0f} W"]
    return ", ".join(part for part in parts if part)


def same_code(run: Run) -> str:
    """A sentence on the cases in which two unlike sources ran the same code, if there are any."""
    cases = ", ".join(case.name for case in run.cases if case.same_code)
    if not cases or run.unchanged:
        return ""
    return tr(
        "Both sides launched the same instructions in {cases}. Their arguments may still differ.",
        cases=cases,
    )


def commit(full_id: str | None) -> str:
    return (full_id or "")[:12]


def version(source: Version) -> str:
    if source.commit is None:
        return source.source_hash
    return tr("{hash} at commit {commit}", hash=source.source_hash, commit=commit(source.commit))


def resolution(run: Run) -> str:
    if run.resolution_percent is None:
        return ""
    text = tr(
        "±{percent:.2f}% after {seconds:.2f} s",
        percent=run.resolution_percent,
        seconds=run.measuring_s,
    )
    return f"{text}, {tr('confirmed on fresh buffers')}" if run.confirmed else text


def largest_error(run: Run) -> str:
    """The largest absolute error in any case, for a run that passed the gate."""
    errors = (case.gate.max_abs for case in run.cases if case.gate)
    found = [error for error in errors if error is not None]
    return f"{max(found):.2g}" if found and not run.problem else ""


def errors(found: Errors) -> str:
    return tr(
        "Largest finite error: {abs:.3g} absolute, {rel:.3g} relative "
        "(atol {atol:.3g}, rtol {rtol:.3g}).",
        abs=found.max_abs,
        rel=found.max_rel,
        atol=found.atol,
        rtol=found.rtol,
    )


def moment(timestamp: str) -> str:
    """A stored time, in the reader's own zone."""
    try:
        return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}"
    except ValueError:
        return timestamp
