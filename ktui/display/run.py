"""A run: its verdict, its cases, and what went wrong."""

from collections.abc import Callable
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from ktui.display import words
from ktui.display.build import resources
from ktui.display.ran import what_ran
from ktui.display.words import joined, plain
from ktui.language import tr, translatable
from ktui.model import figures
from ktui.model.evidence import ProfileRecord
from ktui.model.gate import Fault, Problem
from ktui.model.run import CardReading, CaseResult, Latency, Progress, Run, Stage

_NONE = Text("–", words.QUIET)


def headline(run: Run) -> Text:
    """The result of a finished run."""
    status = plain(f" {run.status} ", f"bold reverse {words.STATUS_STYLES[run.status]}")
    if run.problem:
        return joined(status, plain(run.problem.fault.title, f"bold {words.BAD}"), between="  ")
    if run.speedup is None and run.profile:
        return joined(status, plain(tr("Profile {id}", id=run.profile)), between="  ")
    if run.speedup is None:
        return joined(status, plain(tr("Every case passed the gate.")), between="  ")
    doubt = plain(tr("not confirmed"), words.UNSURE) if run.tuning_moved else None
    return joined(status, estimate(run), doubt, between="  ")


def estimate(run: Run) -> Text:
    if run.speedup is None or run.verdict is None:
        return Text()
    return joined(
        plain(f"{run.speedup.geomean:.3f}x", "bold"),
        plain(f"{figures.interval(run.speedup)} ", words.QUIET),
        plain(run.verdict.word, f"bold {words.VERDICT_STYLES[run.verdict]}"),
    )


def brief(run: Run) -> Text:
    """A finished run's result, for a row of a list."""
    status = plain(run.status, words.STATUS_STYLES[run.status])
    if run.problem:
        return joined(status, plain(run.problem.fault.title))
    if run.speedup is None:
        what = tr("Profile {id}", id=run.profile) if run.profile else tr("gate only")
        return joined(status, plain(what, words.QUIET))
    if run.unchanged:
        times = (case.candidate.median_us for case in run.cases if case.candidate)
        typical = figures.duration(figures.geomean(times))
        return joined(status, plain(typical), plain(tr("against itself"), words.QUIET))
    return joined(status, plain(f"{run.speedup.geomean:.3f}x"), words.verdict_word(run.verdict))


def profile_brief(record: ProfileRecord) -> Text:
    """A recorded profile, for a row of a list."""
    tool = record.profile.format.partition("-")[0]
    origin = record.file or (record.call and record.call.case.name) or ""
    partial = plain(tr("partial"), words.UNSURE) if record.shortfalls else None
    return joined(plain(tool, "bold"), _time(record.profile.total_us), partial, plain(origin))


def _gate_cell(case: CaseResult, progress: Progress) -> Text:
    problem = progress.run.problem
    if problem and problem.case == case.name and not progress.run.cancelled:
        return plain(f"✗ {tr('fail')}", words.BAD)
    if case.gate:
        return plain(f"✓ {tr('pass')}", words.GOOD)
    if progress.stage is Stage.GATE and progress.case == case.name:
        return plain(f"… {tr('checking')}", words.ACCENT)
    return _NONE


def _time(microseconds: float | None) -> Text:
    return _NONE if microseconds is None else plain(figures.duration(microseconds))


def _median(latency: Latency | None) -> Text:
    return _time(latency and latency.median_us)


def _roofline_cell(case: CaseResult) -> Text:
    if case.roofline is None or case.candidate is None:
        return _NONE
    share = f"{case.roofline.floor_us / case.candidate.median_us:.0%}"
    if case.roofline.lacks_a_peak:
        return plain(tr("{share} or more", share=share), words.QUIET)
    return plain(f"{share} {tr(case.roofline.bound)}")


@dataclass(frozen=True)
class _Column:
    heading: str
    cell: Callable[[CaseResult], Text | None]
    min_width: int = 0


def _ratio(value: float | None, digits: int, style: str = "") -> Text | None:
    return plain(f"{value:.{digits}f}x", style) if value else None


def _interval(case: CaseResult) -> Text | None:
    return case.speedup and plain(figures.interval(case.speedup), words.QUIET)


def _spread(case: CaseResult) -> Text | None:
    new = case.candidate
    return new and joined(_time(new.p10_us), _time(new.p90_us), between=" – ")


def _columns(run: Run) -> list[_Column]:
    """Each column, with the width from which there is room for it."""
    columns = [
        _Column(tr("baseline"), lambda case: _median(case.baseline), 64),
        _Column(tr("candidate"), lambda case: _median(case.candidate), 52),
        _Column(tr("speed-up"), lambda c: _ratio(c.speedup and c.speedup.geomean, 3, "bold")),
        _Column("95%", _interval, 92),
        _Column(tr("P10 – P90"), _spread, 136),
    ]
    if run.environment and run.environment.on_gpu:
        columns.append(
            _Column(tr("host"), lambda c: _time(c.candidate and c.candidate.host_us), 72)
        )
    if any(case.speedup_over_reference for case in run.cases):
        columns.append(
            _Column(tr("over reference"), lambda c: _ratio(c.speedup_over_reference, 2), 120)
        )
    if any(case.roofline for case in run.cases):
        columns.append(_Column(tr("roofline est."), _roofline_cell, 104))
    return columns


@dataclass(frozen=True)
class CaseRows:
    """A row for each case, with as many columns as fit."""

    progress: Progress

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        progress, run = self.progress, self.progress.run
        if not run.timed_cases and (progress.finished or run.baseline is None):
            yield _gate_table(progress, detailed=options.max_width >= 64)
            return
        columns = [column for column in _columns(run) if column.min_width <= options.max_width]
        gated = options.max_width >= 44 or not progress.finished
        headings = [tr("case"), *[tr("gate")] * gated, *(column.heading for column in columns)]
        table = words.table(*headings, tr("verdict"), numeric=range(1 + gated, len(headings)))
        for case in run.cases if gated else run.timed_cases:
            cells = [column.cell(case) or _NONE for column in columns] if case.timed else []
            verdict = words.verdict_word(case.verdict)
            table.add_row(
                plain(case.name, "bold"), *[_gate_cell(case, progress)] * gated, *cells, verdict
            )
        yield table


def _gate_table(progress: Progress, detailed: bool) -> RenderableType:
    headings = tr("case"), tr("gate"), tr("abs. err"), tr("rel. err"), tr("inputs")
    detailed = detailed and any(case.gate for case in progress.run.cases)
    table = words.table(*headings[: None if detailed else 2], numeric=range(2, 4))
    for case in progress.run.cases:
        cells = [plain(case.name, "bold"), _gate_cell(case, progress)]
        if detailed and (gate := case.gate):
            skipped = [plain(draw, f"strike {words.QUIET}") for draw in gate.skipped_draws]
            largest = gate.max_abs, gate.max_rel
            cells += [_NONE if error is None else plain(f"{error:.2g}") for error in largest]
            cells.append(joined(*map(plain, gate.draws), *skipped))
        table.add_row(*cells)
    return table


_DRAWN_INPUTS = translatable(
    "ktui drew these inputs. If they break the kernel's contract, narrow DRAWS in the spec."
)


def problem_report(problem: Problem) -> RenderableType:
    place = joined(
        plain(problem.location, f"bold {words.ACCENT}"), plain(problem.place, words.QUIET)
    )
    parts: list[RenderableType] = [joined(place, plain(problem.message), between="\n")]
    if problem.excerpt:
        lines = problem.excerpt.split("\n")
        styled = (plain(line, "bold" if line[0] == ">" else words.QUIET) for line in lines)
        parts += ["", Text("\n").join(styled)]
    if errors := problem.errors:
        table = words.table("", tr("index"), tr("got"), tr("want"), numeric=range(2, 4))
        rows = [("" if index else tr("first"), each) for index, each in enumerate(errors.first)]
        for label, each in rows + ([(tr("worst"), errors.worst)] if errors.worst else []):
            cells = (
                plain(list(each.index)),
                plain(each.got, words.BAD),
                plain(each.want, words.GOOD),
            )
            table.add_row(plain(label, words.QUIET), *cells)
        parts += [plain(figures.errors(errors), words.QUIET), "", table]
        if problem.fault in (Fault.MISMATCH, Fault.NOT_FINITE) and problem.draw != "spec":
            parts += ["", plain(tr(_DRAWN_INPUTS), words.QUIET)]
    return Group(*parts)


def gpu_trouble(run: Run) -> Text:
    """Why the machine's GPU was not used, for the top of a run."""
    trouble = run.environment and run.environment.gpu_trouble
    return plain(f"! {trouble}", f"bold {words.UNSURE}") if trouble else Text()


def remarks(run: Run) -> Text:
    warnings = [] if run.problem else [*run.reasons, *(each.message for each in run.cautions)]
    at_the_top = run.environment and run.environment.gpu_trouble
    notes = [note for note in run.notes if note != at_the_top]
    if run.unchanged and not run.problem:
        notes.append(tr("Both sides are the same source: this run is evidence."))
    return joined(
        *(plain(f"! {each}", words.UNSURE) for each in warnings),
        *(plain(f"· {each}", words.QUIET) for each in notes),
        *what_ran(run),
        *resources(run),
        between="\n",
    )


def telemetry(reading: CardReading) -> list[tuple[str, Text]]:
    def value(number: float | None, unit: str = "", alarming: bool = False) -> Text:
        if number is None:
            return plain("n/a", words.QUIET)
        return plain(f"{number:.0f} {unit}".strip(), words.UNSURE if alarming else "")

    throttling = plain(", ".join(map(tr, reading.throttling or ())), words.UNSURE) or plain(
        tr("none")
    )
    return [
        (tr("clock"), value(reading.clock_mhz, "MHz")),
        (tr("temperature"), value(reading.temperature_c, "C")),
        (tr("power"), value(reading.power_w, "W")),
        (tr("throttling"), value(None) if reading.throttling is None else throttling),
        (tr("other processes"), value(reading.other_processes, "", bool(reading.other_processes))),
    ]


def summary(run: Run) -> RenderableType:
    """All of a finished run, for the command line."""
    progress = Progress(run, Stage.FINISHED)
    details = [
        (tr("Run"), run.id),
        (tr("Profile"), run.profile),
        (tr("Resolution"), figures.resolution(run)),
        (tr("Environment"), run.environment and figures.environment(run.environment)),
    ]
    parts = [
        gpu_trouble(run),
        headline(run),
        run.problem and problem_report(run.problem),
        CaseRows(progress) if run.cases else None,
        remarks(run),
        words.facts(details),
    ]
    return Group(*[each for part in parts if part for each in ("", part)][1:])
