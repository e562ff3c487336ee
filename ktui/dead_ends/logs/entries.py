"""What a log says, and what was passed over."""

from dataclasses import dataclass

from ktui.model.memory import Outcome


@dataclass(frozen=True)
class LogEntry:
    """One attempt. `reason` is the rest of what the log says of it, figures included."""

    line: int
    outcome: Outcome
    direction: str
    reason: str
    reconsider_if: str = ""
    kernel: str = ""


@dataclass(frozen=True)
class Skipped:
    """A line that gave no entry, and the reason in words for the user."""

    line: int
    text: str
    why: str


EntryOrSkipped = LogEntry | Skipped


@dataclass(frozen=True)
class Log:
    """All that was read from one file, in the order of its lines."""

    entries: tuple[LogEntry, ...]
    skipped: tuple[Skipped, ...]
