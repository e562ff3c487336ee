"""Which abandoned directions deserve another look, now that their conditions have come true."""

from contextlib import suppress
from dataclasses import dataclass

from ktui.dead_ends import conditions
from ktui.dead_ends.conditions import Facts
from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.state import KernelState
from ktui.model import ids
from ktui.model.job import Environment
from ktui.model.memory import Direction, Outcome
from ktui.model.run import CaseResult

_RUN_METRICS = ("median_us", "host_us", "mbu", "mfu", "intensity")


def facts(state: KernelState, device: Environment | None = None) -> Facts:
    """Gather what conditions are tested against. Without `device`, it is the latest run's."""
    # Imported here, as the first frame should not wait for the profiles' metrics.
    from ktui.loop.remember.targets import standing_metrics

    runs, memory = state.runs[::-1], state.memory
    place = device or next((run.environment for run in runs if run.environment), None)
    cases = next((run.cases for run in runs if run.cases and not run.is_partial), ())
    standing = {each.id for each in memory.standing_decisions if each.outcome is Outcome.KEEP}
    versions = {}
    if place:
        versions = {"triton": place.triton, "cuda": place.cuda, "torch": place.torch}
    return Facts(
        gpu=place.name if place else None,
        versions=versions,
        cases=tuple(case.name for case in cases if case.timed and case.tier is None),
        metrics=_metrics(_standing_case(state)) | standing_metrics(state),
        bottlenecks={each.id: each.resolved for each in memory.bottlenecks if each.id},
        decisions={each.id: each.id in standing for each in memory.decisions if each.id},
    )


def _standing_case(state: KernelState) -> CaseResult | None:
    """The representative case as last measured for source that stands: kept, or unchanged."""
    keep = state.memory.last_keep
    whole = (run for run in reversed(state.runs) if not run.is_partial)
    runs = (run for run in whole if run.unchanged or (keep and run.id == keep.run))
    return next((case for run in runs for case in run.timed_cases if case.representative), None)


def _metrics(case: CaseResult | None) -> dict[str, float | None]:
    metrics: dict[str, float | None] = dict.fromkeys(_RUN_METRICS)
    if case and case.candidate:
        metrics |= {"median_us": case.candidate.median_us, "host_us": case.candidate.host_us}
    if case and case.roofline:
        roof = case.roofline
        metrics |= {
            "mbu": _percent(roof.mbu),
            "mfu": _percent(roof.mfu),
            "intensity": roof.intensity,
        }
    return metrics


def _percent(fraction: float | None) -> float | None:
    return None if fraction is None else fraction * 100


@dataclass(frozen=True)
class Condition:
    """When to reconsider: in the user's words, and as a test in its stored form."""

    text: str
    test: str


def condition(state: KernelState, text: str, test: str) -> Condition:
    """Check and bind a new condition. Either part may stand in for the other."""
    today = facts(state)
    tests = conditions.parse(test, today)
    if not tests:
        with suppress(InputError):
            tests = conditions.parse(text, today)
    return Condition(text if text.strip() else test, conditions.spelt(tests))


def offered_tests(state: KernelState) -> dict[str, str]:
    """Suggest tests for a form, each with its label. The user may adjust their values."""
    today, offers = facts(state), {}
    if today.gpu:
        offers["gpu changed"] = tr("the GPU changes")
    for name, label in (("triton", "Triton"), ("cuda", "CUDA")):
        major, _, rest = (today.versions.get(name) or "").partition(".")
        if (minor := rest.partition(".")[0]).isdigit():
            offers[f"{name} >= {major}.{int(minor) + 1}"] = tr(
                "{name} reaches a version", name=label
            )
    if today.cases:
        offers["case added"] = tr("a case is added")
    if median_us := today.metrics["median_us"]:
        offers[f"median_us < {median_us * 0.8:.1f}"] = tr("a metric crosses a value")
    if occupancy := today.metrics["occupancy"]:
        offers[f"occupancy > {min(95, occupancy + 10):.0f}"] = tr(
            "a profile's metric crosses a value"
        )
    for each in state.memory.bottlenecks:
        if each.id and not each.resolved:
            offers[f"{ids.short(each.id)} resolved"] = each.title
    offers["another keep"] = tr("another decision is kept")
    return offers


@dataclass(frozen=True)
class Reminder:
    """A call to look at a dead end again: its test is true or, if `unreadable`, cannot be read."""

    direction: Direction
    because: str
    unreadable: bool = False

    @property
    def label(self) -> str:
        return tr("test unreadable") if self.unreadable else tr("worth another look")


def reminders(state: KernelState, device: Environment | None = None) -> dict[str, Reminder]:
    """Test every dead end's condition, by id. One that was tried again since is not brought up."""
    tested = [each for each in state.memory.standing_directions if each.test]
    today = facts(state, device) if tested else Facts()
    found = {}
    for direction in tested:
        try:
            reasons = [test.met(today) for test in conditions.parse(direction.test)]
        except InputError as error:
            found[direction.id] = Reminder(direction, str(error), unreadable=True)
            continue
        if any(reasons) and not state.memory.retries_of(direction):
            found[direction.id] = Reminder(direction, "; ".join(filter(None, reasons)))
    return found
