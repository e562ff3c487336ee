"""Which of the edits that are already in the working tree a new hypothesis takes in."""

from collections.abc import Sequence
from dataclasses import dataclass

from ktui.language import tr
from ktui.loop.change.choosing import checked_choice
from ktui.loop.edits.patches import same_patch
from ktui.loop.state import KernelState
from ktui.model.evidence import Evidence
from ktui.model.memory import Proposal
from ktui.model.run import Run, Verdict


@dataclass(frozen=True)
class OlderEdits:
    """The files whose edits are `taken` in, and those that are `staying` out.

    `measured_by` is the run that has measured the edits already, if they are taken in.
    """

    taken: tuple[str, ...] = ()
    staying: tuple[str, ...] = ()
    measured_by: Run | None = None

    @property
    def remarks(self) -> list[str]:
        """Tell the user of both kinds."""
        remarks = []
        if self.taken:
            names = ", ".join(self.taken)
            remarks.append(tr("The uncommitted edits to {files} are its change.", files=names))
        if run := self.measured_by:
            text = tr(
                "{id} has measured them, so it is logged as proposed after the fact.", id=run.id
            )
            remarks.append(text)
        if self.staying:
            names = ", ".join(self.staying)
            text = tr(
                "The uncommitted edits to {files} are older, and stay out of it.", files=names
            )
            remarks.append(text)
        return remarks


def older_edits(state: KernelState, proposal: Proposal) -> OlderEdits:
    """Sort the kernel's uncommitted edits, by the user's word or else by the evidence."""
    if state.memory.hypothesis:
        return OlderEdits()
    edits = state.change.own
    choice = checked_choice(
        state.kernel, state.checkout, state.change, proposal.take, proposal.leave
    )
    run = measurement_of_edits(state)
    taken = set(choice.take)
    if edits and _is_about_them(state, run, state.cited(proposal.evidence)):
        taken.update(path for path in edits if path not in choice.leave)
    return OlderEdits(
        taken=tuple(sorted(taken)),
        staying=tuple(path for path in edits if path not in taken),
        measured_by=run if taken.intersection(edits) else None,
    )


def measurement_of_edits(state: KernelState) -> Run | None:
    """The last benchmark of the uncommitted edits against the tree without them."""
    if not state.change.own:
        return None
    timed = (run for run in reversed(state.runs) if run.speedup and not run.named_baseline)
    return next((run for run in timed if state.is_up_to_date(run)), None)


def _is_about_them(state: KernelState, run: Run | None, evidence: Sequence[Evidence]) -> bool:
    """Whether the edits are the idea, and not other work that happens to be there.

    They are if they changed the speed, if they are a dead end's patch, or if they were made after
    the evidence was gathered.
    """
    if run and run.verdict in (Verdict.FASTER, Verdict.SLOWER):
        return True
    today = state.candidate.version().source_hash
    sources = [each.candidate if isinstance(each, Run) else each.source for each in evidence]
    is_later = bool(sources) and all(each.source_hash != today for each in sources)
    return is_later or bool(same_patch(state))
