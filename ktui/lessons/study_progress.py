"""What a reader has chosen, and how far they have come."""

from dataclasses import dataclass, replace
from enum import StrEnum


class Background(StrEnum):
    EXPERT = "expert"
    CUDA = "cuda"
    BEGINNER = "beginner"


class Approach(StrEnum):
    TOP_DOWN = "top-down"
    SKELETON = "skeleton"
    TECHNIQUE = "technique"


@dataclass(frozen=True)
class StudyProgress:
    background: Background = Background.CUDA
    approach: Approach = Approach.TOP_DOWN
    seen: tuple[str, ...] = ()
    """Lessons in the order in which they were first opened."""
    current: str = ""

    def at(self, lesson: str) -> "StudyProgress":
        return replace(self, seen=tuple(dict.fromkeys((*self.seen, lesson))), current=lesson)
