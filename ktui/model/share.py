"""Which of a run's cases fall to one of its jobs."""

from collections.abc import Sequence
from dataclasses import dataclass

from ktui.model.job import Case


@dataclass(frozen=True)
class Share:
    """One of the `count` jobs that a run's cases are spread over."""

    index: int = 0
    count: int = 1

    @property
    def is_first(self) -> bool:
        """Whether this share has the representative case, and every case that is only checked."""
        return self.index == 0

    def of(self, cases: Sequence[Case]) -> list[Case]:
        """Return the cases that fall to this share, in their own order."""
        timed = [case for case in cases if case.timed]
        timed.sort(key=lambda case: not case.representative)
        own = timed[self.index :: self.count]
        return [case for case in cases if case in own or (self.is_first and not case.timed)]
