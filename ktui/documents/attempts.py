"""Everything that was tried on a kernel, each with the run that measured it, if one did."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from ktui.language import Language, speaking
from ktui.loop.lineage import cited_run_id, own_run
from ktui.memory import labels
from ktui.memory.labels import Field
from ktui.model import ids
from ktui.model.evidence import Evidence
from ktui.model.memory import Bottleneck, Decision, Direction, Entry, Memory, Outcome
from ktui.model.run import Run, Speedup

Recogniser = Callable[[str], tuple[str, ...]]


@dataclass(frozen=True)
class Attempt:
    """A decision, or an entry from before ktui. `run` is only ever a run of this very change."""

    title: str
    outcome: Outcome | None
    reason: str
    techniques: tuple[str, ...]
    decision: Decision | None = None
    direction: Direction | None = None
    run: Run | None = None
    lost_run: str | None = None
    caveat: str = ""
    bottleneck: Bottleneck | None = None
    evidence: tuple[Evidence, ...] = ()
    notes: str = ""
    retried: tuple[Direction, ...] = ()
    retry_because: str = ""
    kept_later: str | None = None
    voided_by: Decision | None = None

    @property
    def id(self) -> str:
        entry = self.decision or self.direction
        return entry.id if entry else ""

    @property
    def is_kept(self) -> bool:
        return self.outcome is Outcome.KEEP

    @property
    def speedup(self) -> Speedup | None:
        return self.run and self.run.speedup

    @property
    def date(self) -> str:
        return _field(self.decision, Field.DATE) if self.decision else ""

    @property
    def why(self) -> str:
        """A person's reason as typed. ktui's own is said in the page's language, or left out."""
        for language in Language:
            with speaking(language):
                is_ktuis = self.run and self.reason == _own_reason(self.run)
            if self.run and is_ktuis:
                # After the gate's first line comes advice to whoever ran it.
                return "" if self.is_kept else _own_reason(self.run).partition("\n")[0]
        return self.reason


def _own_reason(run: Run) -> str:
    if run.problem:
        return run.problem.summary
    return run.verdict.reason(run.bar_percent) if run.verdict else ""


def _field(entry: Entry, name: Field) -> str:
    return next((value for label, value in entry.fields if labels.field_named(label) is name), "")


def read_attempts(
    memory: Memory, records: Mapping[str, Evidence], recognise: Recogniser
) -> tuple[Attempt, ...]:
    """Those from before ktui first, then the decisions in order, the voided ones included."""
    decisions = [each for each in memory.decisions if each.outcome not in (None, Outcome.VOID)]
    decided = {each.id for each in decisions if each.id}
    attempts = [
        *_kept_before(memory, recognise),
        *(_dropped(each, recognise) for each in memory.directions if each.decision not in decided),
        *(_decided(each, memory, records, recognise) for each in decisions),
    ]
    keeps = (each for each in memory.standing_decisions if each.outcome is Outcome.KEEP)
    revived = {direction: keep.id for keep in keeps for direction in keep.retries}
    return tuple(
        replace(each, kept_later=revived.get(each.direction.id)) if each.direction else each
        for each in attempts
    )


def _kept_before(memory: Memory, recognise: Recogniser) -> Iterator[Attempt]:
    """An import leaves its kept entries in one note, a line each."""
    for note in memory.state_notes:
        if any(word in note.title for word in labels.UNMEASURED):
            for line in _field(note, Field.NOTES).splitlines():
                title, _, reason = line.partition(" — ")
                yield Attempt(title, Outcome.KEEP, reason, recognise(title))


def _dropped(direction: Direction, recognise: Recogniser) -> Attempt:
    return Attempt(
        title=direction.title,
        outcome=direction.outcome,
        reason=direction.reason,
        techniques=direction.techniques or recognise(direction.title),
        direction=direction,
        notes=_field(direction, Field.NOTES),
    )


def _decided(
    decision: Decision, memory: Memory, records: Mapping[str, Evidence], recognise: Recogniser
) -> Attempt:
    runs = {name: each for name, each in records.items() if isinstance(each, Run)}
    direction = next(
        (d for d in memory.directions if decision.id and d.decision == decision.id), None
    )
    cited, run = cited_run_id(decision), own_run(decision, runs)
    is_lost = cited is not None and ids.resolve(cited, runs) is None
    named = tuple(_field(decision, Field.TECHNIQUES).replace(",", " ").split())
    evidence = (ids.resolve(each, records) for each in ids.ids_in(_field(decision, Field.EVIDENCE)))
    bottlenecks = {each.id: each for each in memory.bottlenecks if each.id}
    return Attempt(
        title=decision.title,
        outcome=decision.outcome,
        reason=direction.reason if direction else decision.reason,
        # Where ktui opened the hypothesis, the user has seen and may have cleared the techniques.
        techniques=(direction.techniques if direction else ())
        or named
        or (() if decision.hypothesis else recognise(decision.title)),
        decision=decision,
        direction=direction,
        run=run,
        lost_run=cited if is_lost else None,
        caveat=decision.result.partition(run.status)[2].strip() if run and run.speedup else "",
        bottleneck=bottlenecks.get(ids.resolve(decision.bottleneck or "", bottlenecks) or ""),
        evidence=tuple(records[each] for each in evidence if each),
        notes=" ".join(filter(None, (_field(decision, Field.NOTES), decision.notes))),
        retried=tuple(each for each in memory.directions if each.id in decision.retries),
        retry_because=_field(decision, Field.RETRY_BECAUSE),
        voided_by=next((each for each in memory.decisions if each.voids == decision.id), None),
    )
