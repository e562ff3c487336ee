"""Looking an idea up among the dead ends, and opening a hypothesis."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ktui.api.arguments import checks_arguments, one_or_more
from ktui.dead_ends.matching.index import Match
from ktui.dead_ends.recall import DeadEnds, RecallResult
from ktui.loop.edits.patches import apply_patch, same_patch
from ktui.loop.evidence.validity import citable, default_evidence
from ktui.loop.measure.devices import device_if_known
from ktui.loop.propose import hypothesis
from ktui.loop.propose.checklist import Checklist, Mark, checklist
from ktui.loop.propose.hypothesis import percent, retry_proposal
from ktui.loop.propose.older_edits import measurement_of_edits
from ktui.loop.remember.raced_values import RacedValue, raced_values
from ktui.loop.remember.reconsider import reminders
from ktui.loop.state import KernelState
from ktui.model.evidence import Evidence
from ktui.model.job import Environment
from ktui.model.memory import Direction, Proposal
from ktui.project.config import Kernel, Project
from ktui.techniques.catalogue import load_catalogue, project_catalogue
from ktui.techniques.technique import Catalogue

__all__ = [
    "Checklist",
    "Mark",
    "PendingHypothesis",
    "RecallResult",
    "Recalled",
    "blank_hypothesis",
    "catalogue_of",
    "look_up",
    "lost_races",
    "percent",
    "propose",
    "recall",
    "restore_edit",
    "retry_hypothesis",
]


@dataclass(frozen=True)
class SimilarDirection:
    """A dead end that an idea resembles, and `why`. `repeat` is true if it is the same idea."""

    id: str
    repeat: bool
    why: str
    direction: str
    reason: str
    figures: str
    reconsider_if: str


@dataclass(frozen=True)
class OtherKernelsDirection(SimilarDirection):
    """The same idea among another kernel's dead ends. It never blocks a hypothesis."""

    kernel: str


@dataclass(frozen=True)
class Recalled:
    """What is known of one idea. `matches` come best first, also when `warn` is false."""

    text: str
    warn: bool
    techniques: tuple[str, ...]
    matches: tuple[SimilarDirection, ...]
    hints: tuple[OtherKernelsDirection, ...]
    raced: tuple[RacedValue, ...] = ()
    """The values that it names, and that have lost a race."""


@checks_arguments
def recall(kernel: Kernel, ideas: str | Iterable[str]) -> list[Recalled]:
    """Look ideas up among the abandoned directions. There is one result for each."""
    looked_up, state = look_up(kernel, one_or_more(ideas, "ideas")), KernelState.of(kernel)
    return [
        replace(_recalled(idea, found), raced=raced_values(state, idea))
        for idea, found in looked_up
    ]


def lost_races(kernel: Kernel, idea: str) -> tuple[RacedValue, ...]:
    """Find the values that an idea names, and that have lost a race."""
    return raced_values(KernelState.of(kernel), idea)


def look_up(kernel: Kernel, ideas: Iterable[str]) -> list[tuple[str, RecallResult]]:
    """Do as `recall`, but keep each direction's whole entry, for showing it."""
    dead_ends = DeadEnds(kernel, KernelState.of(kernel).memory)
    return [(idea, dead_ends.look_up(idea)) for idea in ideas]


def catalogue_of(project: Project | None) -> Catalogue:
    """Load the techniques that ideas are matched by, with the team's own."""
    return project_catalogue(project.root) if project else load_catalogue()


def _recalled(idea: str, found: RecallResult) -> Recalled:
    hints = (
        OtherKernelsDirection(**vars(_similar(hint.match)), kernel=hint.kernel)
        for hint in found.hints
    )
    return Recalled(
        text=idea,
        warn=bool(found.repeats),
        techniques=found.techniques,
        matches=tuple(map(_similar, found.matches)),
        hints=tuple(hints),
    )


def _similar(match: Match) -> SimilarDirection:
    direction = match.direction
    return SimilarDirection(
        id=direction.id,
        repeat=match.is_repeat,
        why=match.why,
        direction=direction.title,
        reason=direction.reason,
        figures=direction.figures,
        reconsider_if=direction.reconsider_if,
    )


@checks_arguments
def propose(
    kernel: Kernel,
    idea: str,
    *,
    evidence: str | Iterable[str],
    expect: float,
    bottleneck: str | None = None,
    retry_because: str = "",
    different_idea: bool = False,
    techniques: str | Iterable[str] = (),
    take: str | Iterable[str] = (),
    leave: str | Iterable[str] = (),
) -> str:
    """Open a hypothesis, and return its id. Raises Refusal with all that blocks it.

    `evidence` has the ids of runs or profiles, and `expect` is the gain in percent. An idea that
    repeats a dead end needs `retry_because` or `different_idea`. `techniques` corrects those that
    ktui would recognise in the idea. `take` and `leave` name files whose uncommitted edits are to
    be its change, or are not.
    """
    proposal = Proposal(
        idea=idea,
        evidence=one_or_more(evidence, "evidence"),
        expected_percent=float(expect),
        bottleneck=bottleneck,
        retry_because=retry_because,
        is_different=different_idea,
        techniques=one_or_more(techniques, "techniques") or None,
        take=one_or_more(take, "take"),
        leave=one_or_more(leave, "leave"),
    )
    return hypothesis.propose(kernel, proposal, device_if_known(kernel))


class PendingHypothesis:
    """A hypothesis while it is being typed. Making one is slow, and checking it is quick.

    `draft` gives the proposal to start from, to which today's evidence is added.
    """

    def __init__(
        self, kernel: Kernel, device: Environment | None, draft: Callable[[KernelState], Proposal]
    ) -> None:
        self.state = KernelState.of(kernel)
        self._device = device
        self.initial = draft(self.state)
        self._dead_ends = DeadEnds(kernel, self.state.memory)
        self.catch_up(self.state)

    def catch_up(self, state: KernelState) -> None:
        """Check against this reading from now on, and start from its evidence."""
        evidence = default_evidence(state, self._device, self.initial.bottleneck)
        initial = replace(self.initial, evidence=evidence)
        # Once here, so that git is not waited for while the user types.
        checklist(state, initial, self._device, self._dead_ends)
        self.state, self.initial = state, initial

    @property
    def citable(self) -> list[Evidence]:
        """The runs and profiles to choose from, newest first."""
        return citable(self.state)

    @property
    def technique_names(self) -> dict[str, str]:
        """The catalogue's names, by id."""
        return {id: each.name for id, each in self._dead_ends.catalogue.techniques.items()}

    def check(self, proposal: Proposal) -> Checklist:
        """List what stands between this proposal and an open hypothesis."""
        return checklist(self.state, proposal, self._device, self._dead_ends)

    def submit(self, proposal: Proposal) -> str:
        """Open the hypothesis, and return its id."""
        return hypothesis.propose(self.state.kernel, proposal, self._device)


def blank_hypothesis(
    kernel: Kernel, device: Environment | None, bottleneck: str | None
) -> PendingHypothesis:
    """Start a hypothesis on a bottleneck, by default the highest that is still open."""

    def draft(state: KernelState) -> Proposal:
        highest = next((each.id for each in state.memory.bottlenecks if not each.resolved), None)
        # An edit that is faster already needs no guess.
        run = None if state.memory.hypothesis else measurement_of_edits(state)
        gain = run.speedup.gain_percent if run and run.speedup else 0
        expected = round(gain, 1) if gain >= kernel.settings.bar_percent else None
        return Proposal("", (), expected, bottleneck or highest)

    return PendingHypothesis(kernel, device, draft)


def retry_hypothesis(
    kernel: Kernel, device: Environment | None, direction: Direction
) -> PendingHypothesis:
    """Start a hypothesis that takes a dead end up again, with its met condition as the reason."""

    def draft(state: KernelState) -> Proposal:
        reminder = reminders(state, device).get(direction.id)
        because = reminder.because if reminder and not reminder.unreadable else ""
        return retry_proposal(state, direction, because)

    return PendingHypothesis(kernel, device, draft)


def restore_edit(kernel: Kernel, direction: Direction) -> None:
    """Apply a dead end's saved patch, unless the working tree has that edit already."""
    if direction not in same_patch(KernelState.of(kernel)):
        apply_patch(kernel, direction.id)
