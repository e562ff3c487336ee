"""Recording a decision, and carrying it out on the kernel's files."""

from ktui.errors import InputError, Refusal
from ktui.language import tr
from ktui.loop.decide.best import describe_best
from ktui.loop.decide.review import Review, review
from ktui.loop.edits import journal
from ktui.loop.edits.patches import files_to_restore
from ktui.loop.remember.notes import reasoned_condition
from ktui.loop.state import KernelState, keep_trailer
from ktui.memory import driver, labels
from ktui.memory.document import Fields
from ktui.memory.labels import Field
from ktui.memory.ledger import Ledger
from ktui.memory.store import Edit
from ktui.model import figures, ids
from ktui.model.figures import today
from ktui.model.markdown import Link
from ktui.model.memory import Decision, Memory, Outcome, Section
from ktui.model.run import Run
from ktui.model.text import one_line
from ktui.project.config import Kernel


def decide(
    kernel: Kernel,
    outcome: Outcome,
    reason: str,
    reconsider_if: str = "",
    test: str = "",
    *,
    seen: Review | None = None,
) -> str:
    """Close the open hypothesis and return the decision's id. A failure changes nothing.

    `seen` is the review that the user was shown. If things have moved on since, this refuses.
    """
    with journal.editing(kernel) as edit:
        state = KernelState(kernel, edit.memory)
        case = review(state)
        if state.running:
            raise Refusal(
                tr("{id} is still running. Wait for it, or cancel it.", id=state.running.id)
            )
        if seen and (seen.hypothesis.id, seen.run, seen.diff) != (
            case.hypothesis.id,
            case.run,
            case.diff,
        ):
            raise Refusal(
                tr("The source or the run has changed since this was shown. Open it again.")
            )
        if outcome is not Outcome.KEEP:
            condition = reasoned_condition(state, reason, reconsider_if, test)
        elif case.keep_blocker:
            raise Refusal(case.keep_blocker)
        elif case.needs_reason(outcome) and not one_line(reason):
            raise Refusal(
                tr("Keeping goes against the recommendation. Say why. {why}", why=case.because)
            )
        driver.install(state.repository)
        decision_id = _new_decision_id(state.memory)
        reason = reason if one_line(reason) else case.because
        fields = _decision_fields(state, case, outcome, reason)
        edit.document.append_entry(Section.DECISIONS, decision_id, case.hypothesis.title, fields)
        edit.document.remove_entry(Section.STATE, case.hypothesis.id)
        if outcome is Outcome.KEEP:
            _keep(edit, state, case, decision_id)
        else:
            _drop(edit, state, case, decision_id, outcome, {**fields, **condition})
    return decision_id


def staged_text_of(decision: Decision) -> str | None:
    """The git ref under which a keep saved text that was only staged."""
    named = (text for label, text in decision.fields if labels.field_named(label) is Field.STAGED)
    return next(named, None)


def _new_decision_id(memory: Memory) -> str:
    return ids.new_id("D", (decision.id for decision in memory.decisions))


def _cited_run(state: KernelState, case: Review) -> Run | None:
    """An idea that is dropped before it is measured cites the evidence that it started from."""
    return case.run or next((run for run in state.runs if run.id in case.hypothesis.evidence), None)


def _decision_fields(state: KernelState, case: Review, outcome: Outcome, reason: str) -> Fields:
    hypothesis, run = case.hypothesis, _cited_run(state, case)
    result = case.run and figures.result(case.run)
    if result and not case.is_current:
        result = tr("{result} (the source changed after this run)", result=result)
    written = [(labels.field_named(label), label, value) for label, value in hypothesis.fields]
    carried = {name: value for name, _, value in written if name in _CARRIED}
    by_hand = [f"{label}: {value}" for name, label, value in written if name not in _OF_HYPOTHESIS]
    return {
        Field.OUTCOME: labels.OUTCOMES[outcome],
        Field.REASON: reason,
        Field.RESULT: result or labels.UNMEASURED,
        Field.CASES: case.run and figures.changes(case.run),
        Field.TARGET: str(case.aim or ""),
        Field.RECOMMENDED: labels.OUTCOMES[case.recommended],
        Field.OVERRIDE: labels.YES if outcome is not case.recommended else None,
        Field.HYPOTHESIS: hypothesis.id,
        **{name: carried.get(name) for name in _CARRIED},
        Field.RUN: run and Link(run.id, f"runs/{run.id}/report.md"),
        Field.ENVIRONMENT: run and run.environment and figures.environment(run.environment),
        Field.SOURCE: run and figures.version(run.candidate),
        Field.SPEC_CHANGED: labels.YES if case.spec_changed else None,
        Field.BASELINE: figures.commit(state.baseline.version().commit),
        Field.NOTES: "\n".join([*by_hand, hypothesis.notes]).strip(),
        Field.DATE: today(),
    }


_CARRIED = (
    Field.EXPECTED,
    Field.BOTTLENECK,
    Field.EVIDENCE,
    Field.TECHNIQUES,
    Field.RETRIES,
    Field.DIFFERS_FROM,
    Field.RETRY_BECAUSE,
)
_OF_HYPOTHESIS = {*_CARRIED, Field.BASELINE, Field.DATE}


def _keep(edit: Edit, state: KernelState, case: Review, decision_id: str) -> None:
    kernel, repository, run = state.kernel, state.repository, case.run
    assert run
    edit.document.set_fields(Section.STATE, None, describe_best(decision_id, run))
    subject = f"{kernel.name}: {case.hypothesis.title}"
    body = f"{figures.result(run)}\n{figures.changes(run)}"
    message = f"{subject}\n\n{body}\n\n{keep_trailer(decision_id)}\n"
    folder = str(kernel.folder.relative_to(kernel.root))
    paths = repository.visible_files(*state.own_files, *state.own_spec_files, folder)
    journal.keep(edit, state, decision_id, {*paths, *state.own_changes}, message)


def _drop(
    edit: Edit,
    state: KernelState,
    case: Review,
    decision_id: str,
    outcome: Outcome,
    decided: Fields,
) -> None:
    patch = journal.patch_name(decision_id) if state.patch else None
    fields = {
        Field.OUTCOME: decided[Field.OUTCOME],
        Field.REASON: decided[Field.REASON],
        Field.FIGURES: decided[Field.RESULT],
        Field.RECONSIDER_IF: decided[Field.RECONSIDER_IF],
        Field.TEST: decided[Field.TEST],
        Field.TECHNIQUES: decided[Field.TECHNIQUES],
        Field.DECISION: decision_id,
        Field.RUN: decided[Field.RUN],
        Field.PATCH: patch and Link(patch, patch),
        Field.FINGERPRINT: state.fingerprint,
        Field.DATE: today(),
    }
    direction_id = ids.new_id("A", (each.id for each in state.memory.directions))
    edit.document.append_entry(Section.ABANDONED, direction_id, case.hypothesis.title, fields)
    journal.drop(edit, state, decision_id, outcome, files_to_restore(state))


def void(kernel: Kernel, typed_id: str, reason: str) -> str:
    """Correct a mistake with a new entry. The log only grows, and no source is touched."""
    if not one_line(reason):
        raise Refusal(tr("Say why the decision is void."))
    with journal.editing(kernel) as edit:
        memory, ledger = edit.memory, Ledger(kernel.memory_path)
        found = ids.resolve(typed_id, (decision.id for decision in memory.decisions))
        if not found:
            raise InputError(tr("There is no decision {id}.", id=typed_id))
        target = next((each for each in memory.standing_decisions if each.id == found), None)
        if target is None:
            raise Refusal(tr("{id} is void already, or is itself a correction.", id=found))
        decision_id = _new_decision_id(memory)
        fields: Fields = {
            Field.OUTCOME: labels.OUTCOMES[Outcome.VOID],
            Field.VOIDS: found,
            Field.REASON: reason,
            Field.DATE: today(),
        }
        edit.document.append_entry(Section.DECISIONS, decision_id, target.title, fields)
        if target is memory.last_keep:
            keeps = [each for each in memory.standing_decisions if each.outcome is Outcome.KEEP]
            before = keeps[-2] if len(keeps) > 1 else None
            runs = KernelState(kernel, memory).runs
            run = next((each for each in runs if before and each.id == before.run), None)
            edit.document.set_fields(Section.STATE, None, describe_best(before and before.id, run))
        ledger.record(edit.save())
    return decision_id
