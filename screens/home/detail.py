"""The selected row in full, with the run and the patch that it refers to."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.rule import Rule
from rich.text import Text

from ktui.api.views import KernelState, Overview, Step, View, is_next_step, kept_diff, patch_text
from ktui.display import memory as entries
from ktui.display import run as runs
from ktui.display import words
from ktui.display.rivals import RivalRows, has_rivals
from ktui.display.words import joined, plain
from ktui.errors import KtuiError
from ktui.language import tr, translatable
from ktui.model.memory import Decision, Direction, Entry, Hypothesis, Outcome, Section
from ktui.model.progress import Progress, Stage
from ktui.model.run import Run

from .rows import Row

_LOOP = {
    translatable("evidence"): (Step.GATHER,),
    translatable("hypothesis"): (Step.PROPOSE,),
    translatable("edit"): (Step.EDIT, Step.FIX),
    translatable("benchmark"): (Step.BENCH, Step.WAIT),
    translatable("decision"): (Step.DECIDE,),
}
_DIFF_LINES = 400


def detail(view: View, section: Section, row: Row | None) -> RenderableType:
    """Render the selected row in full, or the section where no entry is selected."""
    state = view.state
    if state is None:
        return Text()
    if row and row.entry:
        parts = [entries.detail(row.entry), *_related(state, view.overview, row.entry)]
    elif section is Section.STATE:
        parts = list(_state(state, view))
    else:
        parts = [entries.markdown(state.memory.headings[section].text)]
    spaced = parts[:1]
    for part in parts[1:]:
        spaced += [Text(), part]
    return Group(*spaced)


def _headed(title: str, body: RenderableType) -> RenderableType:
    return Group(Rule(plain(title, "bold"), align="left", style="black"), body)


def _state(state: KernelState, view: View) -> Iterator[RenderableType]:
    overview = view.overview
    if overview:
        steps = (
            plain(f" {tr(name)} ", f"bold reverse {words.ACCENT}")
            if overview.step in covers
            else plain(tr(name), words.QUIET)
            for name, covers in _LOOP.items()
        )
        yield joined(*steps, between=" › ")
    section, kernel = state.memory.state, state.kernel
    fields = [*section.fields, (tr("Kernel"), kernel.entry), (tr("Spec"), kernel.spec)]
    if charts := list(_charts(view)):
        if state.memory.next_step:
            yield words.facts(field for field in fields if is_next_step(field[0]))
        yield from charts
        others = words.facts(field for field in fields if not is_next_step(field[0]))
        yield _headed(tr("As recorded"), others)
    else:
        yield words.facts(fields)
    if section.notes:
        yield entries.markdown(section.notes)
    if overview and overview.evidence:
        yield _run(tr("Latest evidence: {id}", id=overview.evidence.id), overview.evidence)
    yield from _diff(tr("Edits since the baseline"), overview.diff if overview else "")


def _charts(view: View) -> Iterator[RenderableType]:
    # Imported here, as the first frame has read no run and so draws no chart.
    if view.trend:
        from ktui.display.trend_chart import TrendChart

        yield _headed(tr("Latency across decisions"), TrendChart(view.trend))
    if view.distances:
        from ktui.display.distance_bars import DistanceBars, distances_title

        yield _headed(distances_title(view.distances), DistanceBars(view.distances))


def _run(title: str, run: Run) -> RenderableType:
    table = runs.CaseRows(Progress(run, Stage.FINISHED))
    rivals = RivalRows(run) if has_rivals(run) else None
    return _headed(title, words.spaced(runs.headline(run), table, rivals))


def _diff(title: str, patch: str) -> Iterator[RenderableType]:
    lines = patch.split("\n")
    if patch:
        cut = ["…"] if len(lines) > _DIFF_LINES else []
        yield _headed(title, words.diff("\n".join(lines[:_DIFF_LINES] + cut)))


def _related(
    state: KernelState, overview: Overview | None, entry: Entry
) -> Iterator[RenderableType]:
    try:
        if isinstance(entry, Hypothesis) and overview:
            yield from _diff(tr("Edits since the baseline"), overview.diff)
        if isinstance(entry, Direction):
            yield from _second_looks(state, overview, entry)
        if isinstance(entry, Decision | Direction) and entry.run:
            run = state.folder(entry.run).read()
            yield _run(f"{tr('Run')} {run.id}", run)
            if isinstance(entry, Decision) and entry.outcome is Outcome.KEEP:
                yield from _diff(tr("Kept change"), kept_diff(state, entry, run))
        for direction in state.memory.directions:
            if direction is entry or (entry.id and direction.decision == entry.id):
                yield from _diff(tr("Saved patch"), patch_text(state.kernel, direction))
    except KtuiError as error:
        yield plain(error, words.BAD)


def _second_looks(
    state: KernelState, overview: Overview | None, direction: Direction
) -> Iterator[RenderableType]:
    """A dead end's reminder, and the hypotheses that have tried it again."""
    rows = []
    if overview and direction.id in overview.reminders:
        reminder = overview.reminders[direction.id]
        rows.append((reminder.label, plain(reminder.because, f"bold {words.UNSURE}")))
    for retry in state.memory.retries_of(direction):
        rows.append((tr("Tried again"), entries.row(retry, state.memory)))
    if rows:
        yield words.facts(rows)
