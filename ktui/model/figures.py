"""Figures in words, the same on the screen, on the command line and in stored Markdown."""

import math
from collections.abc import Iterable
from datetime import date, datetime

from ktui.language import tr
from ktui.model.gate import Errors
from ktui.model.job import Environment, Regime
from ktui.model.launch import Ran
from ktui.model.run import Run, Speedup, Version

_COMMIT_DIGITS = 12


def today() -> str:
    """The date that new entries carry."""
    return date.today().isoformat()


def duration(microseconds: float) -> str:
    """A time in three digits and the unit that suits it: "74.6 us", "1.20 ms"."""
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= size:
            return f"{_three_digits(microseconds / size)} {unit}"
    return f"{_three_digits(microseconds)} us"


def _three_digits(value: float) -> str:
    if value < 10:
        return f"{value:.2f}"
    if value < 100:
        return f"{value:.1f}"
    return f"{value:.0f}"


def gain(ratio: float) -> str:
    """A speed-up as a change: "+25.0%" for 1.25."""
    return f"{(ratio - 1) * 100:+.1f}%"


def interval(speedup: Speedup) -> str:
    """A speed-up's interval: "[1.826, 1.913]"."""
    return f"[{speedup.low:.3f}, {speedup.high:.3f}]"


def speedup_with_interval(speedup: Speedup) -> str:
    """A speed-up in full: "1.869x [1.826, 1.913]"."""
    return f"{speedup.geomean:.3f}x {interval(speedup)}"


def geomean(values: Iterable[float]) -> float:
    """The geometric mean of one or more positive values."""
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
    """The device, the versions and the way of timing, as far as they are known."""
    settings = {
        "driver": place.driver,
        "CUDA": place.cuda,
        "torch": place.torch,
        "Triton": place.triton,
        "timer": place.timer.value if place.timer else None,
        "cache": place.cache.value if place.cache else None,
        "regime": Regime.SUSTAINED.value if place.regime is Regime.SUSTAINED else None,
    }
    known = [f"{name} {value}" for name, value in settings.items() if value]
    return ", ".join(filter(None, [place.device_label, *known]))


def draw(ran: Ran | None) -> str:
    """A side's clock and power in long turns, as far as the card tells them."""
    if ran is None:
        return ""
    parts = []
    if ran.clock_mhz:
        parts.append(f"{ran.clock_mhz} MHz")
    if ran.power_w:
        parts.append(f"{ran.power_w:.0f} W")
    return ", ".join(parts)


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
    """A commit's id, shortened."""
    return (full_id or "")[:_COMMIT_DIGITS]


def version(source: Version) -> str:
    """A source's hash, with its commit if it has one."""
    if source.commit is None:
        return source.source_hash
    return tr("{hash} at commit {commit}", hash=source.source_hash, commit=commit(source.commit))


def resolution(run: Run) -> str:
    """How small a change the run could tell, and how long it measured for that."""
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
    """A sentence on a wrong result's largest errors, and the tolerances."""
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
