"""Which of the edits that are already in the working tree a new hypothesis takes in."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.edits.choosing import checked_choice, committed_edit
from ktui.loop.edits.patches import same_patch
from ktui.loop.state import KernelState
from ktui.model.evidence import Evidence
from ktui.model.imports import content_hash
from ktui.model.memory import Proposal
from ktui.model.run import Run, Verdict
from ktui.project.contents import Content


@dataclass(frozen=True)
class OlderEdits:
    """The files whose edits are `taken` in, and those that are `staying` out.

    `measured_by` is the run that has measured the edits already, if they are taken in.
    """

    taken: tuple[str, ...] = ()
    staying: tuple[str, ...] = ()
    measured_by: Run | None = None
    as_evidenced: Mapping[str, Content] = field(default_factory=dict)
    """Files of which only the edits since the evidence are taken in, as they were then."""
    committed: tuple[str, ...] = ()
    """Files whose edit the evidence measured, and which were committed afterwards."""
    since: str | None = None
    """If those are taken in, the commit that the hypothesis starts from."""

    @property
    def in_the_change(self) -> tuple[str, ...]:
        return tuple(sorted({*self.taken, *self.as_evidenced}))

    @property
    def remarks(self) -> list[str]:
        """Tell the user of both kinds."""
        remarks = []
        if self.taken:
            remarks.append(tr("The edits to {files} are its change.", files=", ".join(self.taken)))
        if self.as_evidenced:
            names = ", ".join(self.as_evidenced)
            remarks.append(
                tr("The edits to {files} since the evidence are its change.", files=names)
            )
        if self.committed:
            text = tr(
                "The measured edit to {files} is committed, and stays out unless you take it in.",
                files=", ".join(self.committed),
            )
            remarks.append(text)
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
    edits, evidence = state.change.own, state.cited(proposal.evidence)
    choice = checked_choice(state, proposal.take, proposal.leave)
    if not edits:
        return _committed_since_the_run(state, evidence, choice.take)
    run = measurement_of_edits(state)
    taken, as_evidenced = set(choice.take), {}
    unchosen = [path for path in edits if path not in (*choice.take, *choice.leave)]
    if _is_later(state, evidence):
        as_evidenced = _edits_in_the_evidence(state, evidence, unchosen)
        taken.update(path for path in unchosen if path not in as_evidenced)
    elif (run and _found_a_difference(run)) or same_patch(state):
        taken.update(unchosen)
    partly = [path for path, then in as_evidenced.items() if then != state.checkout.today(path)]
    return OlderEdits(
        taken=tuple(sorted(taken)),
        staying=tuple(path for path in edits if path not in taken and path not in partly),
        measured_by=run if partly or taken.intersection(edits) else None,
        as_evidenced={path: as_evidenced[path] for path in partly},
    )


def measurement_of_edits(state: KernelState) -> Run | None:
    """The last benchmark of the uncommitted edits against the tree without them."""
    if not state.change.own:
        return None
    whole = (run for run in reversed(state.runs) if not run.is_partial)
    timed = (run for run in whole if run.speedup and not run.named_baseline)
    return next((run for run in timed if state.is_up_to_date(run)), None)


def _found_a_difference(run: Run) -> bool:
    """Edits that changed the speed are the idea, and not other work that happens to be there."""
    return run.verdict in (Verdict.FASTER, Verdict.SLOWER)


def _is_later(state: KernelState, evidence: Sequence[Evidence]) -> bool:
    """Whether the source has been edited since all this evidence was gathered."""
    today = state.candidate.version().source_hash
    sources = [each.candidate if isinstance(each, Run) else each.source for each in evidence]
    return bool(sources) and all(each.source_hash != today for each in sources)


def _edits_in_the_evidence(
    state: KernelState, evidence: Sequence[Evidence], paths: Collection[str]
) -> dict[str, Content]:
    """Those of the files that had other work in them already, as the evidence had them."""
    runs = [each for each in evidence if isinstance(each, Run)]
    if not runs or runs[-1].hypothesis or _found_a_difference(runs[-1]):
        return {}
    run, frozen = runs[-1], {}
    with suppress(InputError):
        frozen = state.folder(run.id).read_request().candidate.frozen
    found = {}
    for path in frozen.keys() & paths:
        today = state.checkout.today(path)
        had_an_edit = run.candidate.files[path] != state.tree_without_change.hash_of(path)
        is_same_commit = run.candidate.commit == state.head
        if today and had_an_edit and is_same_commit and not today.is_link:
            # A run keeps Python's text with plain line endings.
            text = frozen[path].replace("\n", "\r\n") if b"\r\n" in today.data else frozen[path]
            if content_hash(text.encode()) == run.candidate.files[path]:
                found[path] = replace(today, data=text.encode())
    return found


def _committed_since_the_run(
    state: KernelState, evidence: Sequence[Evidence], take: Collection[str]
) -> OlderEdits:
    """An edit that was measured and then committed. It may be done with, so it is only offered."""
    found = committed_edit(state, evidence)
    if found is None:
        return OlderEdits(tuple(take))
    if not set(take).isdisjoint(found.paths):
        taken = tuple(sorted({*take, *found.paths}))
        return OlderEdits(taken, measured_by=found.run, since=found.commit)
    return OlderEdits(tuple(take), committed=found.paths if _found_a_difference(found.run) else ())
