"""Deciding on the open hypothesis, and correcting or reviving earlier decisions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ktui.api.arguments import checks_arguments
from ktui.errors import InputError
from ktui.language import tr
from ktui.loop.decide import decision as deciding
from ktui.loop.decide import review as reviewing
from ktui.loop.decide.decision import void
from ktui.loop.decide.review import Review
from ktui.loop.edits.patches import apply_patch, patch_path
from ktui.loop.remember import notes
from ktui.loop.remember.targets import recorded_target
from ktui.loop.state import KernelState
from ktui.model.memory import Outcome
from ktui.project.config import Kernel

__all__ = ["Decided", "Review", "abandon", "apply_patch", "decide", "review", "void"]

_OUTCOMES = (Outcome.KEEP, Outcome.DISCARD, Outcome.SHELVE)


@dataclass(frozen=True)
class Decided:
    """A decision as it was logged.

    `result` is the cited run's figures in words. `patch` holds a dropped edit. `staged` is the git
    ref under which a keep saved text that was only staged. `target` says what became of the
    bottleneck's metric.
    """

    id: str
    outcome: Outcome
    run: str | None
    result: str
    patch: Path | None
    staged: str | None
    target: str | None
    against_recommendation: bool


@checks_arguments
def review(kernel: Kernel) -> Review:
    """Weigh the open hypothesis: its run, its diff, and what ktui recommends. Nothing changes."""
    return reviewing.review(KernelState.of(kernel))


@checks_arguments
def decide(
    kernel: Kernel,
    outcome: Literal["keep", "discard", "shelve"] | Outcome,
    *,
    reason: str = "",
    reconsider_if: str = "",
    checked_by: str = "",
    seen: Review | None = None,
) -> Decided:
    """Close the open hypothesis. If this raises, nothing has changed.

    A keep makes one commit. A discard or a shelve saves the edit as a patch and restores the
    sources, and needs `reason` and `reconsider_if`. `checked_by` is a test for that condition.
    With `seen`, it is refused if the source or the run has changed since that review.
    """
    if outcome not in _OUTCOMES:
        raise InputError(tr("{outcome} is not keep, discard or shelve.", outcome=outcome))
    chosen = Outcome(outcome)
    decision_id = deciding.decide(kernel, chosen, reason, reconsider_if, checked_by, seen=seen)
    memory = KernelState.of(kernel).memory
    decision = next(each for each in memory.decisions if each.id == decision_id)
    dropped = next((each for each in memory.directions if each.decision == decision_id), None)
    return Decided(
        id=decision_id,
        outcome=chosen,
        run=decision.run,
        result=decision.result,
        patch=patch_path(kernel, dropped) if dropped else None,
        staged=deciding.staged_text_of(decision),
        target=recorded_target(decision),
        against_recommendation=decision.against_recommendation,
    )


@checks_arguments
def abandon(
    kernel: Kernel, direction: str, *, reason: str, reconsider_if: str, checked_by: str = ""
) -> str:
    """Record a direction that was dropped before ktui, as unmeasured, and return its id."""
    return notes.abandon(kernel, direction, reason, reconsider_if, checked_by)
