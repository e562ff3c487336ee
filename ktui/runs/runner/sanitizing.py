"""compute-sanitizer's four tools on the candidate's small cases, each in a process of its own."""

import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ktui.cuda.toolkit import find_sanitizer
from ktui.errors import InputError
from ktui.language import tr
from ktui.model.gate import (
    Fault,
    Invalid,
    Problem,
    SanitizerOutcome,
    SanitizerResult,
    Side,
    excerpt,
)
from ktui.model.job import PROGRAM_DEVICE, Environment, Program, SanitizingJob, ToolJob
from ktui.model.run import Run
from ktui.runs.folder import Request
from ktui.runs.runner.cautions import Gated
from ktui.runs.runner.sanitizer_report import SanitizerRecord, read_records
from ktui.runs.runner.tools import BACKSTOP_S, ToolExit, Tools, last_words
from ktui.storage import files

FAULTS = {
    "memcheck": Fault.OUT_OF_BOUNDS,
    "racecheck": Fault.RACE,
    "initcheck": Fault.UNINITIALISED,
    "synccheck": Fault.RACE,
}
"""Each tool, and the fault that it finds."""

_SMALL_BYTES = 16 << 20
_MOST_CASES = 4
_OPTIONS = {
    # Past the end of one allocation there is then no other. Libraries probe with calls that fail.
    "memcheck": ("--padding", "512", "--report-api-errors", "no"),
}
# In torch's own slabs, an access past a tensor lands on valid memory.
_VARIABLES = {
    "PYTORCH_NO_CUDA_MEMORY_CACHING": "1",
    "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:False",
    "PYTORCH_ALLOC_CONF": "expandable_segments:False",
}


def obstacle(environment: Environment) -> str | None:
    """Say why the tools make no sense for a run in this environment, if they do not."""
    if environment.device == PROGRAM_DEVICE:
        return tr("A benchmark program can run it in its own check command.")
    if not environment.on_gpu or environment.rocm:
        return tr("It needs an NVIDIA GPU.")
    return None


def job_for(
    request: Request, run: Run, gated: Mapping[str, Gated], seconds: float
) -> SanitizingJob:
    """Return the job for the smallest cases. The ragged ones are usually among them."""
    sizes = {case: each.remarks.input_bytes for case, each in gated.items()}
    smallest, *others = sorted(sizes, key=sizes.__getitem__)[:_MOST_CASES]
    chosen = [smallest, *(case for case in others if sizes[case] <= _SMALL_BYTES)]
    pins = {case.name: case.candidate_ran.pins for case in run.cases if case.candidate_ran}
    return SanitizingJob(
        spec=request.spec,
        candidate=request.candidate,
        pins={case: pins.get(case, ()) for case in chosen},
        seed=run.seed,
        language=request.language,
        seconds=seconds + BACKSTOP_S,
    )


def not_run(why: str) -> list[SanitizerResult]:
    """Return the results of tools that could not be run at all."""
    return [SanitizerResult(tool, SanitizerOutcome.NOT_RUN, detail=why) for tool in FAULTS]


@dataclass(frozen=True)
class Sanitized:
    """Each tool's result, and the first problem that one of them has found."""

    results: Sequence[SanitizerResult]
    problem: Problem | None = None

    @property
    def shortfall(self) -> str | None:
        """Which tools have not run to their end, and why."""
        missing = [each for each in self.results if each.outcome is SanitizerOutcome.NOT_RUN]
        if not missing:
            return None
        return tr(
            "compute-sanitizer has not checked the kernel with {tools}. {why}",
            tools=", ".join(each.tool for each in missing),
            why=missing[0].detail,
        )


class Sanitizer:
    """Runs the tools on a job, with their files in `folder`. `interrupt` raises to stop them."""

    def __init__(
        self,
        python: str,
        folder: Path,
        error_log: Path,
        job: SanitizingJob,
        interrupt: Callable[[], None],
    ) -> None:
        self._job = job
        self._scratch = folder
        self._tools = Tools(python, folder, interrupt, error_log, _VARIABLES)

    def run(self, tools: Collection[str] = FAULTS) -> Sanitized:
        """Run them all at once, as each spends most of its time on starting."""
        program = find_sanitizer(self._job.candidate.nvcc)
        if program is None:
            why = tr("compute-sanitizer was not found. It is part of the CUDA toolkit.")
            return Sanitized(not_run(why))
        with files.naming(self._scratch):
            shutil.rmtree(self._scratch, ignore_errors=True)  # A requeued job has been here before.
            self._scratch.mkdir()
        with ThreadPoolExecutor(len(tools)) as pool:
            going = {tool: pool.submit(self._start, program, tool) for tool in tools}
        found = [self._read(tool, future.result) for tool, future in going.items()]
        problems = [each.problem for each in found if each.problem]
        return Sanitized([each.results[0] for each in found], problems[0] if problems else None)

    def _start(self, program: str, tool: str) -> ToolExit:
        command = [
            *(program, "--tool", tool, *_OPTIONS.get(tool, ())),
            *("--xml", "--save", f"{tool}.xml", "--strip-paths", "no"),
            *("--show-backtrace", "device", "--target-processes", "application-only"),
            *("--launch-timeout", "0"),
        ]
        return self._tools.around(tool, command, ToolJob(sanitizing=self._job))

    def _read(self, tool: str, ending: Callable[[], ToolExit]) -> Sanitized:
        cases = tuple(self._job.pins)
        try:
            ended = ending()
        except InputError as error:
            return _unfinished(tool, cases, str(error))
        except Invalid as invalid:
            if invalid.problem.fault is not Fault.TIMED_OUT:
                raise
            return _unfinished(
                tool, cases, tr("It ran out of time. Add a small case to EDGE_CASES.")
            )
        progress = self._scratch / f"{tool}-job.case"
        last_case = progress.read_text(encoding="utf-8") if progress.exists() else None
        try:
            records = read_records((self._scratch / f"{tool}.xml").read_bytes())
        except (OSError, ValueError):
            records, last_case = [], None
        if errors := [each for each in records if each.is_error and each.kernel]:
            problem = self._problem(tool, errors, last_case)
            result = SanitizerResult(tool, SanitizerOutcome.FAULTY, cases, problem.message)
            return Sanitized([result], problem)
        refusals = [each.text for each in records if each.is_error]
        if last_case != "" or ended.status or refusals:
            return _unfinished(tool, cases, last_words([*ended.output.splitlines(), *refusals[:1]]))
        return Sanitized([SanitizerResult(tool, SanitizerOutcome.CLEAN, cases)])

    def _problem(self, tool: str, errors: list[SanitizerRecord], case: str | None) -> Problem:
        program = self._job.candidate
        placed = [(each, place) for each in errors for place in each.places]
        own = [(each, place) for each, place in placed if _own_file(program, place[0])]
        record, (path, line) = next(iter(own or placed), (errors[0], (program.file, 0)))
        message = tr(
            "{tool} found, in {kernel}: {text}", tool=tool, kernel=record.kernel, text=record.text
        )
        file = _own_file(program, path)
        text = program.frozen.get(file or "")
        return Problem(
            FAULTS[tool],
            message,
            Side.CANDIDATE,
            case or (next(iter(self._job.pins)) if len(self._job.pins) == 1 else None),
            file=file or path,
            line=line or None,
            excerpt=excerpt(text.split("\n"), line) if text and line else "",
        )


def _unfinished(tool: str, cases: tuple[str, ...], why: str) -> Sanitized:
    return Sanitized([SanitizerResult(tool, SanitizerOutcome.NOT_RUN, cases, why)])


def _own_file(program: Program, path: str) -> str | None:
    """A path in the tool's report, from the side's root, if it is one of the side's files."""
    absolute = Path(program.root, path)
    if not absolute.is_relative_to(program.root):
        return None
    relative = str(absolute.relative_to(program.root))
    return relative if relative in program.frozen else None
