"""A run as a Markdown page."""

from ktui.language import tr
from ktui.model import figures
from ktui.model.gate import Problem, Side
from ktui.model.launch import Launch
from ktui.model.markdown import escape
from ktui.model.run import CaseResult, Run


def report(run: Run) -> str:
    """Return the page that is stored beside a run's record."""
    facts = {
        tr("Result"): figures.result(run),
        tr("Resolution"): figures.resolution(run),
        tr("Largest absolute error"): figures.largest_error(run),
        tr("Baseline"): run.baseline and f"{run.baseline.entry}, {figures.version(run.baseline)}",
        tr("Candidate"): f"{run.candidate.entry}, {figures.version(run.candidate)}",
        tr("Environment"): run.environment and figures.environment(run.environment),
        tr("Profile"): run.profile,
        tr("Started"): run.started,
    }
    trouble = run.environment and run.environment.gpu_trouble
    warnings = [] if run.problem else [*run.reasons, *(each.message for each in run.cautions)]
    remarks = [
        each for each in (*warnings, *run.notes, figures.same_code(run)) if each and each != trouble
    ]
    blocks = [
        f"# {escape(run.kernel or run.candidate.entry)}: {run.id}",
        *([f"> **{escape(trouble)}**"] if trouble else []),
        "\n".join(f"- {name}: {escape(value)}" for name, value in facts.items() if value),
        *(f"> **{tr('Note')}:** {escape(remark)}" for remark in remarks),
        *(_problem(run.problem) if run.problem else ()),
        *_cases(run),
        *_what_ran(run),
        *_builds(run),
        f"## {tr('To repeat')}",
        _code(run.command),
    ]
    return "\n\n".join(blocks) + "\n"


def _code(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())


def _table(rows: list[list[str]]) -> str:
    head, *body = ("| " + " | ".join(map(escape, row)) + " |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *body])


def _problem(problem: Problem) -> list[str]:
    blocks = [f"## {problem.fault.title}", _code(problem.excerpt or problem.message)]
    if errors := problem.errors:
        rows = [[str(list(each.index)), each.got, each.want] for each in errors.first]
        blocks += [figures.errors(errors), _table([[tr("index"), tr("got"), tr("want")], *rows])]
    return blocks


def _cases(run: Run) -> list[str]:
    if not run.timed_cases:
        return []
    times = [[tr("case"), tr("side"), tr("median"), "P10", "P90", tr("minimum"), tr("host")]]
    for case in run.timed_cases:
        for side, latency in zip(Side, (case.baseline, case.candidate), strict=True):
            assert latency
            values = latency.median_us, latency.p10_us, latency.p90_us, latency.min_us
            times.append([case.name, side.word, *map(figures.duration, (*values, latency.host_us))])
    head = [tr("case"), tr("parameters"), tr("speed-up"), tr("over reference"), "FLOP/B"]
    ratios = [[*head, "MFU", "MBU", tr("roofline")], *map(_ratios, run.timed_cases)]
    caveat = tr("Roofline figures are estimates from the spec's formulas and the card's peaks.")
    return [f"## {tr('Cases')}", _table(times), _table(ratios), caveat]


def _what_ran(run: Run) -> list[str]:
    launches = [[tr("case"), tr("side"), tr("kernel"), tr("launches"), "grid", "block"]]
    launches[0] += [tr("registers"), tr("shared B"), tr("instructions")]
    pins = [[tr("case"), tr("side"), tr("kernel"), tr("pinned config"), tr("configs")]]
    draws = [[tr("case"), tr("side"), tr("in long turns")]]
    for case in run.cases:
        for side, ran in zip(Side, (case.baseline_ran, case.candidate_ran), strict=True):
            if ran is None:
                continue
            place = [case.name, side.word]
            launches += ([*place, *_launch(each)] for each in ran.launches)
            pins += ([*place, pin.kernel, pin.config, str(pin.configs)] for pin in ran.pins)
            if draw := figures.draw(ran):
                draws.append([*place, draw])
    tables = [_table(rows) for rows in (launches, pins, draws) if len(rows) > 1]
    return [f"## {tr('What ran')}", *tables] if tables else []


def _launch(launch: Launch) -> list[str]:
    sizes = ("×".join(map(str, each)) or None for each in (launch.grid, launch.block))
    cells = [launch.name, launch.count, *sizes, launch.registers, launch.shared_bytes, launch.code]
    return ["n/a" if cell is None else str(cell) for cell in cells]


def _builds(run: Run) -> list[str]:
    rows = [
        [build.side.word, each.name, str(each.registers), *map(str, each.sizes_bytes)]
        for build in run.builds
        for each in build.kernels
    ]
    head = [tr("side"), "__global__", tr("registers"), tr("shared B"), tr("stack B")]
    head += [tr("spill stores B"), tr("spill loads B")]
    made = "\n".join(f"- {escape(f'{build.side.word}: {build.recipe}')}" for build in run.builds)
    return [f"## {tr('Builds')}", made, *([_table([head, *rows])] if rows else [])] if made else []


def _ratios(case: CaseResult) -> list[str]:
    roof = case.roofline
    cells = [
        case.speedup and figures.speedup_with_interval(case.speedup),
        case.speedup_over_reference and f"{case.speedup_over_reference:.2f}x",
        roof and roof.intensity and f"{roof.intensity:.3g}",
        roof and roof.mfu and f"{roof.mfu:.1%}",
        roof and roof.mbu and f"{roof.mbu:.1%}",
        roof and f"{figures.duration(roof.floor_us)} ({roof.bound}, {roof.peaks_from})",
    ]
    return [case.name, case.parameters, *(str(cell or "n/a") for cell in cells)]
