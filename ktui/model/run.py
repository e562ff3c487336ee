"""A run: the one record of a check or a paired benchmark. Its fields are the JSON's fields."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import final

from ktui.language import tr, translatable
from ktui.model.build import Build
from ktui.model.gate import Fault, GateReport, Problem, Side
from ktui.model.job import Environment, Regime
from ktui.model.launch import Ran


class Status(StrEnum):
    PASS = "PASS"
    REGRESSION = "REGRESSION"
    UNSTABLE = "UNSTABLE"
    PROFILE_PARTIAL = "PROFILE_PARTIAL"
    INVALID = "INVALID"


class Verdict(StrEnum):
    FASTER = "faster"
    SLOWER = "slower"
    BELOW_THRESHOLD = "below-threshold"
    INCONCLUSIVE = "inconclusive"

    @property
    def word(self) -> str:
        return tr(_VERDICT_WORDS[self])

    def reason(self, bar_percent: float) -> str:
        """What ktui logs for a decision that follows from this verdict alone."""
        return tr(_VERDICT_REASONS[self], bar=f"{bar_percent:g}%")


_VERDICT_WORDS = {
    Verdict.FASTER: translatable("faster"),
    Verdict.SLOWER: translatable("slower"),
    Verdict.BELOW_THRESHOLD: translatable("below threshold"),
    Verdict.INCONCLUSIVE: translatable("inconclusive"),
}
_VERDICT_REASONS = {
    Verdict.FASTER: translatable("The gain is past the bar of {bar}, and was confirmed."),
    Verdict.SLOWER: translatable("It is slower, by more than {bar}."),
    Verdict.BELOW_THRESHOLD: translatable("The change is smaller than the bar of {bar}."),
    Verdict.INCONCLUSIVE: translatable("The run could not tell the change from the bar of {bar}."),
}


class Mode(StrEnum):
    CHECK = "check"
    QUICK = "quick"
    FULL = "full"
    PROFILE = "profile"


@final
@dataclass(frozen=True)
class Speedup:
    """Baseline time over candidate time, with its 95% confidence sequence."""

    geomean: float
    low: float
    high: float

    @property
    def gain_percent(self) -> float:
        return (self.geomean - 1) * 100


@final
@dataclass(frozen=True)
class Latency:
    """One side's time per call. `samples_us` is an even selection, in order, of all `calls`."""

    median_us: float
    p10_us: float
    p90_us: float
    min_us: float
    host_us: float
    calls: int
    samples_us: tuple[float, ...]


@final
@dataclass(frozen=True)
class Roofline:
    """An estimate from the spec's formulas and the card's peaks, for the candidate."""

    floor_us: float
    bound: str
    intensity: float | None
    mfu: float | None
    mbu: float | None
    peaks_from: str

    @property
    def lacks_a_peak(self) -> bool:
        """Whether one of two floors is not known, so that the true floor may be far higher."""
        return self.intensity is not None and (self.mfu is None or self.mbu is None)


@dataclass(frozen=True)
class CaseResult:
    name: str
    parameters: str
    timed: bool = True
    tier: str | None = None
    representative: bool = False
    gate: GateReport | None = None
    baseline: Latency | None = None
    candidate: Latency | None = None
    speedup: Speedup | None = None
    verdict: Verdict | None = None
    reference_us: float | None = None
    speedup_over_reference: float | None = None
    roofline: Roofline | None = None
    blocks: int = 0
    throttled_blocks: int = 0
    regime: Regime = Regime.BURST
    baseline_ran: Ran | None = None
    candidate_ran: Ran | None = None
    same_code: bool | None = None


@final
@dataclass(frozen=True)
class Version:
    """The source on one side of a run. `files` maps each path to the hash of its content."""

    entry: str
    source_hash: str
    commit: str | None = None
    files: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class CardReading:
    """The card's state at one moment. A field that it does not report is None."""

    clock_mhz: int | None = None
    temperature_c: int | None = None
    power_w: float | None = None
    throttling: tuple[str, ...] | None = None
    other_processes: int | None = None
    error: str | None = None
    graphics_processes: int | None = None


@dataclass(frozen=True)
class TracePoint:
    """The overall speed-up after `seconds` of measuring."""

    seconds: float
    speedup: Speedup
    confirming: bool = False


@dataclass(frozen=True)
class LintFinding:
    rule: str
    file: str
    line: int
    message: str
    source: str
    fix: str
    silence: str
    """The comment that turns it off."""


class CautionCode(StrEnum):
    """The values are stored, and scripts may rely on them."""

    TUNING = "tuning"


@dataclass(frozen=True)
class Caution:
    """Something that passed but could bite. It changes no status."""

    code: CautionCode
    message: str


@final
@dataclass(frozen=True, kw_only=True)
class Run:
    id: str
    status: Status = Status.INVALID
    verdict: Verdict | None = None
    speedup: Speedup | None = None
    reasons: tuple[str, ...] = ()
    cautions: tuple[Caution, ...] = ()
    notes: tuple[str, ...] = ()
    lint: tuple[LintFinding, ...] = ()
    kernel: str | None = None
    hypothesis: str | None = None
    mode: Mode
    started: str
    command: str
    seed: int
    bar_percent: float
    confirmed: bool = False
    separate_processes: bool = False
    resolution_percent: float | None = None
    measuring_s: float = 0
    baseline: Version | None = None
    named_baseline: str | None = None
    candidate: Version
    spec: Version
    environment: Environment | None = None
    builds: tuple[Build, ...] = ()
    telemetry: CardReading | None = None
    problem: Problem | None = None
    profile: str | None = None
    cases: tuple[CaseResult, ...] = ()
    trace: tuple[TracePoint, ...] = ()

    @property
    def timed_cases(self) -> tuple[CaseResult, ...]:
        return tuple(case for case in self.cases if case.candidate)

    @property
    def slower_cases(self) -> tuple[str, ...]:
        return tuple(case.name for case in self.cases if case.verdict is Verdict.SLOWER)

    @property
    def unchanged(self) -> bool:
        """Whether both sides were the same source."""
        baseline, candidate = self.baseline, self.candidate
        return baseline is not None and (baseline.entry, baseline.files) == (
            candidate.entry,
            candidate.files,
        )

    @property
    def tuning_moved(self) -> Caution | None:
        """The caution that a tuner chose otherwise in the second pass, if the run has it."""
        return next((each for each in self.cautions if each.code is CautionCode.TUNING), None)

    @property
    def cancelled(self) -> bool:
        return self.problem is not None and self.problem.fault is Fault.CANCELLED

    @property
    def candidate_is_wrong(self) -> bool:
        """Whether the candidate gave a wrong answer, as opposed to not getting to give one."""
        problem = self.problem
        if problem is None or problem.side is not Side.CANDIDATE:
            return False
        return problem.fault not in _NOT_AN_ANSWER


_NOT_AN_ANSWER = {
    Fault.COMPILE,
    Fault.RAISED,
    Fault.CRASHED,
    Fault.TIMED_OUT,
    Fault.SETUP,
    Fault.CANCELLED,
    Fault.ABOVE_PEAK,
}


class Stage(StrEnum):
    QUEUED = "queued"
    STARTING = "starting"
    WAITING = "waiting"
    LOADING = "loading"
    GATE = "gate"
    WARMING = "warming"
    MEASURING = "measuring"
    SUSTAINING = "sustaining"
    CONFIRMING = "confirming"
    TRACING = "tracing"
    COUNTING = "counting"
    TIMELINE = "timeline"
    FINISHED = "finished"

    @property
    def word(self) -> str:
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
    Stage.TRACING: translatable("Tracing with the PyTorch profiler"),
    Stage.COUNTING: translatable("Reading counters with ncu"),
    Stage.TIMELINE: translatable("Tracing with nsys"),
    Stage.FINISHED: translatable("Finished"),
}


@dataclass(frozen=True)
class Block:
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
    blocks: tuple[Block, ...] = ()
    awaited: str | None = None
    """The job, or the card's holder."""

    @property
    def activity(self) -> str:
        return f"{self.stage.word} {self.awaited or self.case or ''}".strip()

    @property
    def finished(self) -> bool:
        return self.stage is Stage.FINISHED
