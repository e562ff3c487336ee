"""What a kernel's memory file says."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import final

from ktui.language import Language, tr, translatable


class Section(StrEnum):
    STATE = "state"
    CONTRACT = "contract"
    BOTTLENECKS = "bottlenecks"
    DECISIONS = "decisions"
    ABANDONED = "abandoned"


class Outcome(StrEnum):
    KEEP = "keep"
    DISCARD = "discard"
    SHELVE = "shelve"
    VOID = "void"

    @property
    def word(self) -> str:
        return tr(_OUTCOME_WORDS[self])


_OUTCOME_WORDS = {
    Outcome.KEEP: translatable("keep"),
    Outcome.DISCARD: translatable("discard"),
    Outcome.SHELVE: translatable("shelve"),
    Outcome.VOID: translatable("void"),
}


@dataclass(frozen=True)
class Entry:
    """A titled entry as it is written: every field, known to ktui or not, and any other text."""

    id: str
    title: str
    line: int
    fields: tuple[tuple[str, str], ...]
    notes: str


@final
@dataclass(frozen=True)
class Hypothesis(Entry):
    bottleneck: str | None
    evidence: tuple[str, ...]
    expected_percent: float | None
    baseline_commit: str | None
    retries: tuple[str, ...]
    differs_from: tuple[str, ...]
    retry_because: str
    techniques: tuple[str, ...]


@dataclass(frozen=True)
class Bottleneck(Entry):
    resolved: bool
    evidence: tuple[str, ...]


@final
@dataclass(frozen=True)
class Decision(Entry):
    outcome: Outcome | None
    run: str | None
    hypothesis: str | None
    bottleneck: str | None
    expected_percent: float | None
    baseline_commit: str | None
    reason: str
    result: str
    against_recommendation: bool
    retries: tuple[str, ...]
    voids: str | None


@dataclass(frozen=True)
class Direction(Entry):
    """An abandoned or shelved direction. One dropped before ktui has no decision."""

    outcome: Outcome | None
    reason: str
    figures: str
    reconsider_if: str
    decision: str | None
    run: str | None
    patch: str | None
    techniques: tuple[str, ...] = ()
    test: str = ""
    fingerprint: str = ""


@dataclass(frozen=True)
class Proposal:
    """A hypothesis that is not open yet.

    `techniques` corrects those that would be recognised. `retries` names a direction that this
    takes up on purpose. A repeat needs `retry_because`, or `is_different`.
    """

    idea: str
    evidence: tuple[str, ...]
    expected_percent: float | None
    bottleneck: str | None = None
    retry_because: str = ""
    is_different: bool = False
    techniques: tuple[str, ...] | None = None
    retries: str | None = None


@dataclass(frozen=True)
class Heading:
    """A section's heading as written, and the text under it that belongs to no entry."""

    title: str
    line: int
    text: str


@dataclass(frozen=True)
class Memory:
    language: Language
    headings: dict[Section, Heading]
    state: Entry
    next_step: str
    hypotheses: tuple[Hypothesis, ...]
    state_notes: tuple[Entry, ...]
    bottlenecks: tuple[Bottleneck, ...]
    decisions: tuple[Decision, ...]
    directions: tuple[Direction, ...]

    @property
    def contract(self) -> str:
        return self.headings[Section.CONTRACT].text

    @property
    def hypothesis(self) -> Hypothesis | None:
        """The open hypothesis. A merge can leave several, which are then decided in turn."""
        return self.hypotheses[0] if self.hypotheses else None

    @cached_property
    def voided(self) -> frozenset[str]:
        return frozenset(decision.voids for decision in self.decisions if decision.voids)

    @property
    def standing_decisions(self) -> tuple[Decision, ...]:
        """Keeps, discards and shelves that no later entry has voided."""
        return tuple(
            decision
            for decision in self.decisions
            if decision.outcome not in (None, Outcome.VOID) and decision.id not in self.voided
        )

    @property
    def standing_directions(self) -> tuple[Direction, ...]:
        """Directions that are still dead ends: not voided, and not kept on a later try."""
        keeps = (each for each in self.standing_decisions if each.outcome is Outcome.KEEP)
        revived = {direction for keep in keeps for direction in keep.retries}
        return tuple(
            each
            for each in self.directions
            if each.decision not in self.voided and each.id not in revived
        )

    def retries_of(self, direction: Direction) -> tuple[Hypothesis | Decision, ...]:
        translatable: tuple[Hypothesis | Decision, ...] = (
            *self.standing_decisions,
            *self.hypotheses,
        )
        return tuple(each for each in translatable if direction.id in each.retries)

    @property
    def last_keep(self) -> Decision | None:
        keeps = [each for each in self.standing_decisions if each.outcome is Outcome.KEEP]
        return keeps[-1] if keeps else None
