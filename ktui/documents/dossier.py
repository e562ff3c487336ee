"""All that is known of one kernel. The documents are written from these and the catalogue."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ktui.documents.attempts import Attempt
from ktui.documents.changes import SourceChange
from ktui.documents.computation import Computation
from ktui.documents.contract import quoted, split_opening
from ktui.documents.counters import Shift
from ktui.documents.markup import Markup, opening
from ktui.documents.results import Results
from ktui.loop.lineage import MeasuredDecision
from ktui.model.evidence import Evidence, ProfileRecord
from ktui.model.memory import Entry, Memory
from ktui.project.config import Kernel
from ktui.project.repository import Commit
from ktui.source.anatomy.analysis import Anatomy


@dataclass(frozen=True)
class Dossier:
    """`source` is the accepted version, which an edit under test is no part of yet."""

    kernel: Kernel
    memory: Memory
    written_contract: str
    operation: Computation
    spec_hash: str
    source: Mapping[str, str]
    source_hash: str
    anatomy: Anatomy | None
    attempts: tuple[Attempt, ...]
    lineage: tuple[MeasuredDecision, ...]
    results: tuple[Results, ...]
    profile: ProfileRecord | None
    """The latest of `source`."""
    reports: Mapping[str, Path]
    shift: Callable[[Entry], Shift | None]
    """Of a bottleneck, or of a decision on one."""
    commits: Callable[[], list[Commit]]
    """The latest to `source` that no decision made, newest first."""
    change: Callable[[Attempt], SourceChange | None]
    """Asked only for what a page shows, as it takes git."""

    @property
    def name(self) -> str:
        return self.kernel.name

    def report(self, record: Evidence) -> Path:
        return self.reports[record.id]

    @cached_property
    def summary(self) -> Markup:
        """What it computes, in the spec's words or else in the contract's opening."""
        if self.operation.summary:
            return opening(self.operation.summary)
        return quoted(split_opening(self.written_contract)[0])

    @cached_property
    def contract(self) -> Markup:
        whole = self.written_contract
        return quoted(whole if self.operation.summary else split_opening(whole)[1])

    @cached_property
    def standing(self) -> tuple[Attempt, ...]:
        return tuple(each for each in self.attempts if not each.voided_by)

    @property
    def decided(self) -> tuple[Attempt, ...]:
        return tuple(each for each in self.standing if each.decision)

    @property
    def steps(self) -> tuple[Attempt, ...]:
        return tuple(each for each in self.decided if each.is_kept)

    @property
    def kept_before(self) -> tuple[Attempt, ...]:
        return tuple(each for each in self.standing if each.is_kept and not each.decision)

    @property
    def dead_ends(self) -> tuple[Attempt, ...]:
        return tuple(each for each in self.standing if not each.is_kept and not each.kept_later)

    @property
    def voided(self) -> tuple[Attempt, ...]:
        return tuple(each for each in self.attempts if each.voided_by)

    @cached_property
    def techniques(self) -> frozenset[str]:
        """Those that were tried on it, and those that its source shows."""
        found = self.anatomy.findings if self.anatomy else ()
        tried = (technique for each in self.standing for technique in each.techniques)
        return frozenset({*tried, *(each.technique for each in found)})
