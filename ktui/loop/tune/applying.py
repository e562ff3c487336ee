"""Writing a race's winner into the source, as one hypothesis and one decision."""

from dataclasses import dataclass, replace

from ktui.errors import Refusal
from ktui.language import tr
from ktui.loop.decide.decision import decide
from ktui.loop.decide.review import review
from ktui.loop.propose.checklist import checklist
from ktui.loop.propose.hypothesis import propose
from ktui.loop.state import KernelState
from ktui.loop.tune.racing import source_has_changed, source_with
from ktui.model import figures
from ktui.model.memory import Outcome, Proposal
from ktui.model.race import Race, params_text
from ktui.model.run import Run, Status, Verdict
from ktui.project.config import Kernel
from ktui.runs.racing.editing import Editor
from ktui.storage import files


@dataclass(frozen=True)
class Applied:
    """The `files` that a winner was written to, and the hypothesis whose change that is.

    `decision` is the keep. Where there is none, the hypothesis is open, and `why_open` says why.
    """

    files: tuple[str, ...]
    hypothesis: str
    decision: str | None = None
    why_open: str | None = None


def why_not_applied(race: Race) -> str | None:
    """Say why a race's edit is not worth writing, or return None if it is."""
    if not race.finished:
        return tr("{id} is still running. Wait for it, or cancel it.", id=race.id)
    if not (race.setting and race.verdict and race.speedup):
        return tr("{id} has no confirmed winner.", id=race.id)
    if not race.diff:
        return tr("Today's version is the winner, so there is nothing to write.")
    if race.status is Status.REGRESSION:
        advice = tr("It is not written. To try another row, race that row's values alone.")
        return " ".join([*race.reasons, advice])
    if race.verdict is Verdict.FASTER or _only_prunes(race):
        return None
    return tr(
        "Against today's version the winner is {result}, so it is not written.",
        result=f"{figures.speedup_with_interval(race.speedup)}, {race.verdict.word}",
    )


def _only_prunes(race: Race) -> bool:
    """A shorter autotune list that is no slower is a gain too, as it starts sooner."""
    lists = race.setting.lists if race.setting else ()
    is_shorter = any(len(each.configs) < each.length_today for each in lists)
    return is_shorter and race.verdict is Verdict.BELOW_THRESHOLD and race.status is Status.PASS


def apply_winner(kernel: Kernel, race: Race) -> Applied:
    """Write the confirmed edit, and keep it unless the user has something to weigh first.

    With a hypothesis open, the edit joins its change, and the decision is left to the user.
    """
    if reason := why_not_applied(race):
        raise Refusal(reason)
    state = KernelState.of(kernel)
    assert race.run
    run = state.folder(race.run).read()
    assert run.baseline
    # The run's baseline is what was raced, with the files that it loaded without naming them.
    if not state.is_of_today(replace(run, candidate=run.baseline)):
        raise source_has_changed(race)
    changes = _confirmed_edit(state, race, run)
    open_one = state.memory.hypothesis
    hypothesis_id = open_one.id if open_one else _open_hypothesis(state, race, run)
    for path, content in changes.items():
        files.write_atomically(kernel.root / path, content)
    applied = Applied(tuple(changes), hypothesis_id)
    if open_one and open_one.after_the_fact != run.id:
        return replace(
            applied, why_open=tr("It was open before the race, so it is yours to decide.")
        )
    if race.caveats:
        return replace(applied, why_open=" ".join(race.caveats))
    weighed = review(KernelState.of(kernel))
    is_clean = not weighed.keep_blocker and not any(each.is_new for each in weighed.cautions)
    if weighed.recommended is Outcome.KEEP:
        reason = ""
    elif _only_prunes(race) and is_clean:
        reason = tr("It is as fast as the whole list, with fewer configs to tune.")
    else:
        return replace(applied, why_open=weighed.because)
    try:
        decision_id, _ = decide(kernel, Outcome.KEEP, reason, seen=weighed)
    except Refusal as refusal:
        return replace(applied, why_open=str(refusal))
    return replace(applied, decision=decision_id)


def _confirmed_edit(state: KernelState, race: Race, run: Run) -> dict[str, bytes]:
    assert race.setting
    file = race.setting.file
    sources = {file: source_with(state, state.kernel.root / file)} if file else {}
    editor = Editor(state.candidate, sources)
    edited = editor.edited(race.setting)
    if edited.version().source_hash != run.candidate.source_hash:
        message = tr(
            "{file} has changed since {id}. Race again.", file=file or state.kernel.file, id=race.id
        )
        raise Refusal(message)
    return editor.changes(edited)


def _open_hypothesis(state: KernelState, race: Race, run: Run) -> str:
    assert run.speedup
    proposal = Proposal(
        idea=_idea(race),
        evidence=(run.id,),
        expected_percent=round(run.speedup.gain_percent, 1),
        leave=tuple(state.change.own),
        measured_by=run.id,
    )
    if checklist(state, proposal, run.environment).repeats:
        because = tr("The race {id} has measured it on today's source.", id=race.id)
        proposal = replace(proposal, retry_because=because)
    return propose(state.kernel, proposal, run.environment)


def _idea(race: Race) -> str:
    assert race.setting and race.winner
    count = len(race.variants)
    lists = race.setting.lists
    is_pruned = all(len(each.configs) < each.length_today for each in lists)
    if is_pruned and any(len(each.configs) > 1 for each in lists):
        return tr(
            "Prune the autotune list to the winners of {count} ({id})", count=count, id=race.id
        )
    # Only what has changed, as the idea's words decide which techniques get the credit.
    params = race.winner.params
    winner = params_text({name: params[name] for name in race.winner.changed} or params)
    return tr(
        "Tune to {winner}, the best of {count} ({id})", winner=winner, count=count, id=race.id
    )
