"""How far a run has come, as those who follow it see it."""

from dataclasses import dataclass
from enum import StrEnum

from ktui.language import tr, translatable
from ktui.model.run import Run


class Stage(StrEnum):
    """What a run is doing."""

    QUEUED = "queued"
    STARTING = "starting"
    WAITING = "waiting"
    LOADING = "loading"
    GATE = "gate"
    WARMING = "warming"
    MEASURING = "measuring"
    SUSTAINING = "sustaining"
    CONFIRMING = "confirming"
    LAYOUTS = "layouts"
    SANITIZING = "sanitizing"
    TRACING = "tracing"
    COUNTING = "counting"
    TIMELINE = "timeline"
    FINISHED = "finished"

    @property
    def word(self) -> str:
        """The stage in the user's language."""
        return tr(_STAGE_WORDS[self])


_STAGE_WORDS = {
    Stage.QUEUED: translatable("Waiting for Slurm:"),
    Stage.STARTING: translatable("Starting the worker"),
    Stage.WAITING: translatable("Waiting for the card, held by"),
    Stage.LOADING: translatable("Loading"),
    Stage.GATE: translatable("Checking correctness"),
    Stage.WARMING: translatable("Warming up"),
    Stage.MEASURING: translatable("Measuring"),
    Stage.SUSTAINING: translatable("Measuring in long turns"),
    Stage.CONFIRMING: translatable("Confirming on fresh buffers"),
    Stage.LAYOUTS: translatable("Trying other layouts"),
    Stage.SANITIZING: translatable("Running compute-sanitizer"),
    Stage.TRACING: translatable("Tracing with the PyTorch profiler"),
    Stage.COUNTING: translatable("Reading counters with ncu"),
    Stage.TIMELINE: translatable("Tracing with nsys"),
    Stage.FINISHED: translatable("Finished"),
}


@dataclass(frozen=True)
class Block:
    """Two calls of each side, timed together. `order` is ABBA or BAAB."""

    case: str
    order: str
    speedup: float


@dataclass(frozen=True)
class Progress:
    """A run as far as it has come. Its status means nothing until it is finished."""

    run: Run
    stage: Stage
    case: str | None = None
    fraction: float = 1
    """How much of the run is done, from 0 to 1."""
    blocks: tuple[Block, ...] = ()
    awaited: str | None = None
    """The job, or the card's holder."""

    @property
    def activity(self) -> str:
        """What the run is doing, in words for the user."""
        return f"{self.stage.word} {self.awaited or self.case or ''}".strip()

    @property
    def finished(self) -> bool:
        """Whether the run has ended, however it went."""
        return self.stage is Stage.FINISHED
