"""Weighing the open hypothesis: the run that speaks to it, and what ktui recommends."""

from dataclasses import dataclass

from ktui.errors import Refusal
from ktui.language import tr
from ktui.loop.change.belonging import Belonging, EditedFile
from ktui.loop.decide.cautions import standing_cautions
from ktui.loop.decide.plan import plan
from ktui.loop.remember.targets import TargetChange, target_change
from ktui.loop.state import KernelState
from ktui.model.gate import Caution
from ktui.model.job import Objective
from ktui.model.memory import Hypothesis, Outcome
from ktui.model.run import Run, Status, Verdict
from ktui.project.patching import make_patch
from ktui.runs.statistics import verdict_of


@dataclass(frozen=True)
class Review:
    """The open hypothesis, weighed: what ktui recommends, and `because` of what.

    `run` is None if nothing was measured, and `is_current` tells whether it is of today's source.
    `keep_blocker` says why a keep would be refused. `diff` is the change, and `files` are the
    edited files that bear on the kernel, in the change or not.
    """

    hypothesis: Hypothesis
    run: Run | None
    is_current: bool
    recommended: Outcome
    because: str
    keep_blocker: str | None
    diff: str
    spec_changed: bool
    target_change: TargetChange | None = None
    files: tuple[EditedFile, ...] = ()
    after_the_fact: str | None = None
    cautions: tuple[Caution, ...] = ()
    """From every run of today's source. One that `is_new` withholds the recommendation to keep."""

    @property
    def measured_percent(self) -> float | None:
        """The run's gain, to set beside the expected one."""
        if self.run is None or self.run.speedup is None:
            return None
        if self.run.objective is Objective.MEMORY and self.run.memory_ratio:
            return (self.run.memory_ratio - 1) * 100
        return self.run.speedup.gain_percent

    def needs_reason(self, outcome: Outcome) -> bool:
        """Whether the user must say why. Only a recommended keep needs no reason."""
        return outcome is not Outcome.KEEP or outcome is not self.recommended


def review(state: KernelState) -> Review:
    """Weigh the open hypothesis. Raises Refusal if there is none."""
    hypothesis = state.memory.hypothesis
    if hypothesis is None:
        raise Refusal(tr("No hypothesis is open, so there is nothing to decide."))
    change = state.change
    run = state.wrong_run or state.latest_run
    # A run of the source against itself says nothing of the idea.
    was_idle = run is not None and run.unchanged and not run.problem
    if was_idle:
        run = None
    is_current = run is not None and (run is state.wrong_run or state.is_up_to_date(run))
    evidence = state.cited(hypothesis.evidence)
    blocker = _keep_blocker(state, run, is_current)
    if was_idle and not change.own:
        blocker = _nothing_to_keep()
    if not blocker and not evidence:
        blocker = tr("The hypothesis cites no recorded run or profile as its evidence.")
    specs_then = {each.spec.source_hash for each in evidence}
    is_comparable = bool(evidence) and state.is_readable
    spec_changed = is_comparable and state.spec.version().source_hash not in specs_then

    recommended, because = Outcome.KEEP, ""
    cautions = run.cautions if run and not run.problem else ()
    if run and is_current:
        recommended, because = _recommendation(state, run)
        cautions = () if run.problem else standing_cautions(state, run)
    if recommended is Outcome.KEEP and (blocker or spec_changed):
        doubt = tr("The spec has changed since the hypothesis was opened. Look at that change.")
        recommended, because = Outcome.SHELVE, blocker or doubt
    new = [each for each in cautions if each.is_new]
    if recommended is Outcome.KEEP and new:
        codes = ", ".join(dict.fromkeys(each.code.value for each in new))
        doubt = tr("It has a caution that the baseline lacks: {codes}.", codes=codes)
        recommended, because = Outcome.SHELVE, doubt
    return Review(
        hypothesis=hypothesis,
        run=run,
        is_current=is_current,
        recommended=recommended,
        because=because,
        keep_blocker=blocker,
        diff=_diff(state, with_spec=spec_changed),
        spec_changed=spec_changed,
        target_change=target_change(state) if state.is_readable else None,
        files=change.files,
        after_the_fact=state.after_the_fact,
        cautions=cautions,
    )


def _diff(state: KernelState, with_spec: bool) -> str:
    patch = state.patch
    if with_spec:
        patch += make_patch(state.repository, state.change.rewrites(Belonging.SPEC))
    return patch.decode(errors="replace")


def _nothing_to_keep() -> str:
    return tr("The source is the same as the baseline, so there is nothing to keep.")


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
    if not state.change.own:
        return _nothing_to_keep()
    try:
        plan(state, Outcome.KEEP)
    except Refusal as refusal:
        return str(refusal)
    return None


def _slower_cases(state: KernelState) -> list[str]:
    """By each case's latest timing, so that a Quick run does not hide what a Full one found."""
    runs = (run for run in state.measurements if state.is_up_to_date(run))
    verdicts = {case.name: case.verdict for run in runs for case in run.cases if case.verdict}
    return [name for name, verdict in verdicts.items() if verdict is Verdict.SLOWER]


def _recommendation(state: KernelState, run: Run) -> tuple[Outcome, str]:
    # The project's bar, whatever the run was given.
    bar_percent = state.kernel.settings.bar_percent
    verdict = verdict_of(run.speedup, bar_percent) if run.speedup else None
    if run.problem:
        outcome = Outcome.DISCARD if run.candidate_is_wrong else Outcome.SHELVE
        return outcome, run.problem.summary
    if run.status is Status.UNSTABLE:
        return Outcome.SHELVE, tr("The card was not steady. {why}", why=" ".join(run.reasons))
    if caution := run.tuning_moved:
        return Outcome.SHELVE, caution.message
    if state.kernel.settings.optimise is Objective.MEMORY:
        return _for_memory(run, bar_percent)
    if verdict is Verdict.SLOWER or verdict is Verdict.BELOW_THRESHOLD:
        return Outcome.DISCARD, verdict.reason(bar_percent)
    if cases := ", ".join(_slower_cases(state)):
        return Outcome.SHELVE, tr("It is slower in {cases}, whatever the mean.", cases=cases)
    if verdict is Verdict.FASTER and run.confirmed:
        return Outcome.KEEP, verdict.reason(bar_percent)
    return Outcome.SHELVE, Verdict.INCONCLUSIVE.reason(bar_percent)


def _for_memory(run: Run, bar_percent: float) -> tuple[Outcome, str]:
    """A saving may cost time, though no more in proportion than it saves."""
    saving, bar = run.memory_ratio, 1 + bar_percent / 100
    if saving is None:
        return Outcome.SHELVE, tr("The run has no figure for peak memory.")
    change = f"{1 / saving - 1:+.1%}"
    if saving <= bar:
        reason = tr(
            "Peak memory changes by {change}, which is no saving past the bar.", change=change
        )
        return Outcome.DISCARD, reason
    larger = [case.name for case in run.cases if (case.memory_ratio or 1) < 1 / bar]
    if larger:
        return Outcome.SHELVE, tr("It needs more memory in {cases}.", cases=", ".join(larger))
    slowest = min(case.speedup.geomean for case in run.cases if case.speedup)
    reason = tr(
        "Peak memory changes by {change}, and the time of the worst case by {cost:+.1%}.",
        change=change,
        cost=1 / slowest - 1,
    )
    return Outcome.KEEP if slowest * saving >= 1 else Outcome.SHELVE, reason
