"""What the correctness gate reports."""

from dataclasses import dataclass, replace
from enum import Enum

from ktui.language import tr, translatable

_LINES_AROUND = 2
_LONGEST_LINE = 200


class Fault(str, Enum):
    """Why a run is invalid. The values are stored, and scripts may rely on them."""

    STRUCTURE = "structure"
    SHAPE = "shape"
    DTYPE = "dtype"
    DEVICE = "device"
    NOT_FINITE = "not-finite"
    UNWRITTEN = "unwritten"
    CONSTANT = "constant"
    MISMATCH = "mismatch"
    INPUT_OVERWRITTEN = "input-overwritten"
    CACHED = "cached"
    WRONG_LATER = "wrong-later"
    GLOBAL_SWITCH = "global-switch"
    ABOVE_PEAK = "above-peak"
    COMPILE = "compile"
    RAISED = "raised"
    CRASHED = "crashed"
    TIMED_OUT = "timed-out"
    SPEC = "spec"
    SETUP = "setup"
    CANCELLED = "cancelled"

    @property
    def title(self) -> str:  # type: ignore[override]
        """The fault in a few words, in the current language."""
        return tr(_TITLES[self])


_TITLES = {
    Fault.STRUCTURE: translatable("Wrong structure"),
    Fault.SHAPE: translatable("Wrong shape"),
    Fault.DTYPE: translatable("Wrong dtype"),
    Fault.DEVICE: translatable("Wrong device"),
    Fault.NOT_FINITE: translatable("NaN or infinity"),
    Fault.UNWRITTEN: translatable("Output left unwritten"),
    Fault.CONSTANT: translatable("Constant output"),
    Fault.MISMATCH: translatable("Wrong result"),
    Fault.INPUT_OVERWRITTEN: translatable("Input overwritten"),
    Fault.CACHED: translatable("Cached result"),
    Fault.WRONG_LATER: translatable("Right at first, wrong later"),
    Fault.GLOBAL_SWITCH: translatable("Global switch flipped"),
    Fault.ABOVE_PEAK: translatable("Faster than the card's peak"),
    Fault.COMPILE: translatable("Does not compile"),
    Fault.RAISED: translatable("Error raised"),
    Fault.CRASHED: translatable("Crashed"),
    Fault.TIMED_OUT: translatable("Timed out"),
    Fault.SPEC: translatable("Fault in the spec"),
    Fault.SETUP: translatable("Cannot run"),
    Fault.CANCELLED: translatable("Cancelled"),
}


class Side(str, Enum):
    """One of the two kernels that a run compares."""

    BASELINE = "baseline"
    CANDIDATE = "candidate"

    @property
    def word(self) -> str:
        """The side's name in the current language."""
        return tr("baseline") if self is Side.BASELINE else tr("candidate")


@dataclass(frozen=True)
class Element:
    """One element of an output. Values are text, because JSON has no NaN."""

    index: tuple[int, ...]
    got: str
    want: str


@dataclass(frozen=True)
class Errors:
    """How far an output is from the reference. The largest errors are over finite values."""

    elements: int
    mismatches: int
    max_abs: float
    max_rel: float
    rtol: float
    atol: float
    first: tuple[Element, ...] = ()
    worst: Element | None = None


@dataclass(frozen=True)
class Problem:
    """What made a run invalid, and where."""

    fault: Fault
    message: str
    side: Side | None = None
    case: str | None = None
    draw: str | None = None
    file: str | None = None
    line: int | None = None
    excerpt: str = ""
    errors: Errors | None = None

    @property
    def place(self) -> str:
        """The side, case and draw in words."""
        parts = []
        if self.side:
            parts.append(self.side.word)
        if self.case:
            parts.append(tr("case {name}", name=self.case))
        if self.draw:
            parts.append(tr("{draw} inputs", draw=self.draw))
        return ", ".join(parts)

    @property
    def location(self) -> str:
        """The file and the line, as far as they are known."""
        if self.line:
            return f"{self.file}:{self.line}"
        return self.file or ""

    @property
    def summary(self) -> str:
        """The whole problem as one message: what, where and why."""
        title = f"{self.fault.title} ({self.place})" if self.place else self.fault.title
        return ": ".join(part for part in (title, self.location, self.message) if part)


class Invalid(Exception):
    """Ends a run as invalid."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.problem = problem

    def within(
        self, side: Side | None = None, case: str | None = None, draw: str | None = None
    ) -> "Invalid":
        """Return this error with the unknown parts of its place filled in.

        A spec's fault has no side.
        """
        known = self.problem
        side = None if known.fault is Fault.SPEC else known.side or side
        return Invalid(replace(known, side=side, case=known.case or case, draw=known.draw or draw))


class OwnBug(Invalid):
    """Ends a run for a bug in ktui, which belongs to no side and no case."""

    def within(
        self, side: Side | None = None, case: str | None = None, draw: str | None = None
    ) -> Invalid:
        return OwnBug(self.problem)


@dataclass(frozen=True)
class GateReport:
    """A case that passed. A draw is skipped where the reference is not defined on it.

    The errors are None where a task's or a program's own check was the judge.
    """

    draws: tuple[str, ...]
    skipped_draws: tuple[str, ...]
    max_abs: float | None
    max_rel: float | None


def excerpt(lines: list[str], line: int) -> str:
    """A few numbered lines of source around `line`, which is marked."""
    first, last = max(1, line - _LINES_AROUND), min(len(lines), line + _LINES_AROUND)
    shown = []
    for number in range(first, last + 1):
        mark = ">" if number == line else " "
        shown.append(f"{mark} {number:>4}  {lines[number - 1].rstrip()[:_LONGEST_LINE]}")
    return "\n".join(shown)
