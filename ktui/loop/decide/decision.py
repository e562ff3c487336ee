"""Recording a decision, and carrying it out on the kernel's files."""

from ktui.errors import InputError, Refusal
from ktui.language import tr
from ktui.loop.decide.best import describe_best
from ktui.loop.decide.review import Review
from ktui.loop.decide.review import review as review_of
from ktui.loop.edits import journal
from ktui.loop.edits.patches import files_to_restore
from ktui.loop.remember.notes import reasoned_condition
from ktui.loop.state import KernelState
from ktui.loop.versions import keep_trailer
from ktui.memory import driver, labels
from ktui.memory.document import Fields
from ktui.memory.labels import Field
from ktui.memory.ledger import Ledger
from ktui.memory.store import Edit
from ktui.model import figures, ids
from ktui.model.figures import today
from ktui.model.markdown import Link
from ktui.model.memory import Decision, Hypothesis, Memory, Outcome, Section
from ktui.model.run import Run
from ktui.model.text import one_line
from ktui.project.config import Kernel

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
        review = review_of(state)
        _require_unchanged(state, review, seen)
        if outcome is not Outcome.KEEP:
            condition = reasoned_condition(state, reason, reconsider_if, test)
        elif review.keep_blocker:
            raise Refusal(review.keep_blocker)
        elif review.needs_reason(outcome) and not one_line(reason):
            raise Refusal(
                tr("Keeping goes against the recommendation. Say why. {why}", why=review.because)
            )
        driver.install(state.repository)
        decision_id = _new_decision_id(state.memory)
        reason = reason if one_line(reason) else review.because
        fields = _decision_fields(state, review, outcome, reason)
        edit.document.append_entry(Section.DECISIONS, decision_id, review.hypothesis.title, fields)
        edit.document.remove_entry(Section.STATE, review.hypothesis.id)
        if outcome is Outcome.KEEP:
            _keep(edit, state, review, decision_id)
        else:
            _drop(edit, state, review, decision_id, outcome, {**fields, **condition})
    return decision_id


def _require_unchanged(state: KernelState, review: Review, seen: Review | None) -> None:
    if state.running:
        raise Refusal(tr("{id} is still running. Wait for it, or cancel it.", id=state.running.id))
    if seen is None:
        return
    is_same_hypothesis = seen.hypothesis.id == review.hypothesis.id
    if not is_same_hypothesis or seen.run != review.run or seen.diff != review.diff:
        raise Refusal(tr("The source or the run has changed since this was shown. Open it again."))


def staged_text_of(decision: Decision) -> str | None:
    """Find the git ref under which a keep saved text that was only staged."""
    named = (text for label, text in decision.fields if labels.field_named(label) is Field.STAGED)
    return next(named, None)


def _new_decision_id(memory: Memory) -> str:
    return ids.new_id("D", (decision.id for decision in memory.decisions))


def _cited_run(state: KernelState, review: Review) -> Run | None:
    """An idea that is dropped before it is measured cites the evidence that it started from."""
    return review.run or next(
        (run for run in state.runs if run.id in review.hypothesis.evidence), None
    )


def _decision_fields(state: KernelState, review: Review, outcome: Outcome, reason: str) -> Fields:
    hypothesis, run = review.hypothesis, _cited_run(state, review)
    carried, by_hand = _fields_of(hypothesis)
    environment = run.environment if run else None
    return {
        Field.OUTCOME: labels.OUTCOMES[outcome],
        Field.REASON: reason,
        Field.RESULT: _result(review) or labels.UNMEASURED,
        Field.CASES: figures.changes(review.run) if review.run else None,
        Field.TARGET: str(review.target_change or ""),
        Field.RECOMMENDED: labels.OUTCOMES[review.recommended],
        Field.OVERRIDE: labels.YES if outcome is not review.recommended else None,
        Field.HYPOTHESIS: hypothesis.id,
        **carried,
        Field.RUN: Link(run.id, f"runs/{run.id}/report.md") if run else None,
        Field.ENVIRONMENT: figures.environment(environment) if environment else None,
        Field.SOURCE: figures.version(run.candidate) if run else None,
        Field.SPEC_CHANGED: labels.YES if review.spec_changed else None,
        Field.BASELINE: figures.commit(state.baseline.version().commit),
        Field.NOTES: "\n".join([*by_hand, hypothesis.notes]).strip(),
        Field.DATE: today(),
    }


def _result(review: Review) -> str:
    result = figures.result(review.run) if review.run else ""
    if result and not review.is_current:
        return tr("{result} (the source changed after this run)", result=result)
    return result


def _fields_of(hypothesis: Hypothesis) -> tuple[Fields, list[str]]:
    """The fields that the decision takes over, and the lines of those that a person added."""
    carried: dict[Field, str | None] = dict.fromkeys(_CARRIED)
    by_hand = []
    for label, value in hypothesis.fields:
        name = labels.field_named(label)
        if name in _CARRIED:
            carried[name] = value
        elif name not in _OF_HYPOTHESIS:
            by_hand.append(f"{label}: {value}")
    return carried, by_hand


def _keep(edit: Edit, state: KernelState, review: Review, decision_id: str) -> None:
    kernel, repository, run = state.kernel, state.repository, review.run
    assert run
    edit.document.set_fields(Section.STATE, None, describe_best(decision_id, run))
    subject = f"{kernel.name}: {review.hypothesis.title}"
    body = f"{figures.result(run)}\n{figures.changes(run)}"
    message = f"{subject}\n\n{body}\n\n{keep_trailer(decision_id)}\n"
    folder = str(kernel.folder.relative_to(kernel.root))
    paths = repository.visible_files(*state.own_files, *state.own_spec_files, folder)
    journal.keep(edit, state, decision_id, {*paths, *state.own_changes}, message)


def _drop(
    edit: Edit,
    state: KernelState,
    review: Review,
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
        Field.PATCH: Link(patch, patch) if patch else None,
        Field.FINGERPRINT: state.fingerprint,
        Field.DATE: today(),
    }
    direction_id = ids.new_id("A", (each.id for each in state.memory.directions))
    edit.document.append_entry(Section.ABANDONED, direction_id, review.hypothesis.title, fields)
    journal.drop(edit, state, decision_id, outcome, files_to_restore(state))


def void(kernel: Kernel, typed_id: str, reason: str) -> str:
    """Correct a mistake with a new entry, and return its id. No source is touched."""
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
            _fall_back_on_the_keep_before(edit, KernelState(kernel, memory))
        ledger.record(edit.save())
    return decision_id


def _fall_back_on_the_keep_before(edit: Edit, state: KernelState) -> None:
    """Once the last keep is void, the current state names the one before it, or none."""
    keeps = [each for each in state.memory.standing_decisions if each.outcome is Outcome.KEEP]
    if len(keeps) > 1:
        before = keeps[-2]
        run = next((each for each in state.runs if each.id == before.run), None)
        best = describe_best(before.id, run)
    else:
        best = describe_best(None, None)
    edit.document.set_fields(Section.STATE, None, best)
