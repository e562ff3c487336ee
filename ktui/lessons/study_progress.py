"""What a reader has chosen, and how far they have come."""

from dataclasses import dataclass, replace
from enum import StrEnum


class Background(StrEnum):
    """What a reader knows already, which decides how much is explained."""

    EXPERT = "expert"
    CUDA = "cuda"
    BEGINNER = "beginner"


class Approach(StrEnum):
    """The order in which a reader is led through the code."""

    TOP_DOWN = "top-down"
    SKELETON = "skeleton"
    TECHNIQUE = "technique"


@dataclass(frozen=True)
class StudyProgress:
    """A reader's choices and place in a course, as progress.json stores them."""

    background: Background = Background.CUDA
    approach: Approach = Approach.TOP_DOWN
    seen: tuple[str, ...] = ()
    """Lessons in the order in which they were first opened."""
    current: str = ""

    def at(self, lesson: str) -> "StudyProgress":
        """The progress after opening the lesson with this id."""
        return replace(self, seen=tuple(dict.fromkeys((*self.seen, lesson))), current=lesson)
