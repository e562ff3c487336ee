"""Weighing the open hypothesis: the run that speaks to it, and what ktui recommends."""

from dataclasses import dataclass

from ktui.errors import Refusal
from ktui.language import tr
from ktui.loop.remember.targets import TargetChange, target_change
from ktui.loop.state import KernelState
from ktui.model.memory import Hypothesis, Outcome
from ktui.model.run import Run, Status, Verdict
from ktui.runs.statistics import verdict_of


@dataclass(frozen=True)
class Review:
    """`run` is None if nothing was measured. `keep_blocker` says why keeping is not allowed."""

    hypothesis: Hypothesis
    run: Run | None
    is_current: bool
    recommended: Outcome
    because: str
    keep_blocker: str | None
    diff: str
    spec_changed: bool
    aim: TargetChange | None = None

    @property
    def measured_percent(self) -> float | None:
        speedup = self.run and self.run.speedup
        return speedup.gain_percent if speedup else None

    def needs_reason(self, outcome: Outcome) -> bool:
        return outcome is not Outcome.KEEP or outcome is not self.recommended


def review(state: KernelState) -> Review:
    hypothesis = state.memory.hypothesis
    if hypothesis is None:
        raise Refusal(tr("No hypothesis is open, so there is nothing to decide."))
    run = state.wrong_run or state.latest_run
    is_current = state.wrong_run is not None or (run is not None and state.is_up_to_date(run))
    evidence = state.cited(hypothesis.evidence)
    blocker = _keep_blocker(state, run, is_current)
    if not evidence:
        blocker = blocker or tr("The hypothesis cites no recorded run or profile as its evidence.")
    specs = {each.spec.source_hash for each in evidence}
    spec_changed = bool(specs) and state.spec.version().source_hash not in specs
    recommended, because = _recommendation(state, run) if run and is_current else (Outcome.KEEP, "")
    if recommended is Outcome.KEEP and (blocker or spec_changed):
        doubt = tr("The spec has changed since the hypothesis was opened. Look at that change.")
        recommended, because = Outcome.SHELVE, blocker or doubt
    patch = state.patch
    if spec_changed and state.baseline.revision:
        patch += state.repository.patch(
            state.baseline.revision.commit, state.own_spec_files - state.own_files
        )
    diff = patch.decode(errors="replace")
    return Review(
        hypothesis,
        run,
        is_current,
        recommended,
        because,
        blocker,
        diff,
        spec_changed,
        target_change(state),
    )


def _keep_blocker(state: KernelState, run: Run | None, is_current: bool) -> str | None:
    if run is None:
        return tr("Nothing has been measured for this hypothesis. Benchmark it first.")
    if not is_current:
        return tr(
            "The source, its baseline or the spec has changed since {id}. Benchmark again.",
            id=run.id,
        )
    if run.candidate_is_wrong:
        return tr("A wrong kernel can never be kept. {why}", why=run.reasons[0])
    if run.status is Status.INVALID:
        return tr("{id} is invalid. {why}", id=run.id, why=" ".join(run.reasons))
    if not state.changed_files:
        return tr("The source is the same as the baseline, so there is nothing to keep.")
    if strays := _uncommitted_strays(state):
        return tr(
            "{files} changed and was measured, but is not this kernel's to commit. "
            "Commit it yourself, or list it under sources in ktui.toml.",
            files=", ".join(strays),
        )
    return None


def _uncommitted_strays(state: KernelState) -> list[str]:
    """Without these, the kept commit would not be the source that was measured."""
    strays = set(state.changed_files) - set(state.own_changes) - {state.kernel.spec}
    visible = state.repository.visible_files(*strays) if strays else []
    return [path for path in visible if state.repository.patch("HEAD", [path])]


def _slower_cases(state: KernelState) -> list[str]:
    """By each case's latest timing, so that a Quick run does not hide what a Full one found."""
    runs = (run for run in state.hypothesis_runs if state.is_up_to_date(run))
    verdicts = {case.name: case.verdict for run in runs for case in run.timed_cases}
    return [name for name, verdict in verdicts.items() if verdict is Verdict.SLOWER]


def _recommendation(state: KernelState, run: Run) -> tuple[Outcome, str]:
    # The project's bar, whatever the run was given.
    bar_percent = state.kernel.settings.bar_percent
    verdict = run.speedup and verdict_of(run.speedup, bar_percent)
    if run.problem:
        return Outcome.DISCARD if run.candidate_is_wrong else Outcome.SHELVE, run.problem.summary
    if run.status is Status.UNSTABLE:
        return Outcome.SHELVE, tr("The card was not steady. {why}", why=" ".join(run.reasons))
    if caution := run.tuning_moved:
        return Outcome.SHELVE, caution.message
    if verdict is Verdict.SLOWER or verdict is Verdict.BELOW_THRESHOLD:
        return Outcome.DISCARD, verdict.reason(bar_percent)
    if cases := ", ".join(_slower_cases(state)):
        return Outcome.SHELVE, tr("It is slower in {cases}, whatever the mean.", cases=cases)
    if verdict is Verdict.FASTER and run.confirmed:
        return Outcome.KEEP, verdict.reason(bar_percent)
    return Outcome.SHELVE, Verdict.INCONCLUSIVE.reason(bar_percent)
