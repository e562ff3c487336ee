"""The home screen's charts of progress, and the scale of a run's live plot."""

from dataclasses import replace

import pytest
from driving import driving
from histories import A100, H100, History
from ktui.screens.run.speedup import speedup_chart, speedup_legend
from recorded import recording_of
from rich.console import Console

from ktui.api.views import (
    CaseDistance,
    Distances,
    LatencyTrend,
    Milestone,
    ProjectReader,
    View,
)
from ktui.display.distance_bars import DistanceBars, distance_lines
from ktui.display.encodings import legible
from ktui.display.trend_chart import TrendChart, trend_line
from ktui.language import Language, speaking
from ktui.loop.decide.correcting import void
from ktui.model.headroom import FloorCause, Headroom
from ktui.model.job import Case
from ktui.model.memory import Decision, Outcome
from ktui.model.run import RivalResult, Speedup, TracePoint
from ktui.model.scan import KernelLead, Matchup

KEEP, DISCARD, SHELVE = Outcome.KEEP, Outcome.DISCARD, Outcome.SHELVE
NAMES = ["[bold]x[/] [BLOCK_M=128]", "解码阶段的超长用例名称一二三", "a\x1b[31mb\nc"]


def view_of(project, device=H100):
    return ProjectReader(project.root).read(None, device, View())


def drawn(renderable, width=80):
    lines = Console(width=width).render_lines(renderable, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


def trend_of(*steps):
    milestones, time_us = [], 100.0
    for number, (outcome, ratio) in enumerate(steps, start=1):
        decision = Decision(
            f"D{number}-abc", "", 1, (), "", outcome, *[None] * 5, "", "", False, (), None
        )
        milestones.append(Milestone(decision, outcome, time_us, time_us / ratio, False))
        time_us = milestones[-1].standing_us
    return LatencyTrend(tuple(milestones), H100, untimed=0, incomparable=0, reaches_today=True)


def case_of(name, floor_us=None, rival_us=None):
    """A case that takes 10 us."""
    roof = Headroom(10, floor_us, FloorCause.MEMORY, floor_us) if floor_us else None
    rivals = {}
    if rival_us:
        lead = KernelLead.AHEAD if rival_us > 10 else KernelLead.BEHIND
        rivals = {"lib[0]": Matchup(rival_us, rival_us / 10, None, lead)}
    return CaseDistance(name, 10, roof, rivals)


def distances_of(*cases):
    run = recording_of("level")
    return Distances(run, run.candidate, cases, is_of_another_device=False)


class WithRival(History):
    def _case(self, case, us, ratio):
        paired = Speedup(*[4 / (us / ratio)] * 3)
        return replace(super()._case(case, us, ratio), rivals=(RivalResult("cuBLAS", 4, paired),))


def test_the_bars_are_of_the_version_that_stands_and_never_of_an_edit(project):
    assert (view_of(project).trend, view_of(project).distances) == (None, None)
    times = {Case("tiny", "", bytes_moved=3.35e5): 8.0, Case("plain", ""): 8.0}
    history = WithRival(project, times=times)
    project.write("kernel.py", project.read("kernel.py") + "EDIT = 1\n")
    history.bench(4)
    tiny, plain = view_of(project).distances.cases
    assert (tiny.time_us, tiny.roof.cause, plain.roof) == (8, FloorCause.LAUNCH, None)
    assert tiny.rivals["cuBLAS"] == Matchup(4, 0.5, None, KernelLead.BEHIND)

    project.commit()
    tiny, _ = view_of(project).distances.cases
    assert (tiny.time_us, tiny.rivals["cuBLAS"].ratio) == (2, 2)
    foreign = view_of(project, A100).distances
    assert "H100" in distance_lines(foreign, 60)[0].plain

    project.write("spec.py", project.read("spec.py").replace("randn", "rand"))
    assert view_of(project).distances is None


@pytest.mark.recorded
async def test_home_charts_the_decisions_that_stand_at_80_columns(project):
    history = WithRival(project)
    history.step("Fuse the passes", 2)
    history.step("Wider loads", 0.8)
    void(project.kernel, history.step("A mistake", 1.02, SHELVE), "Wrong card")
    async with driving(project.root, (80, 24)) as app:
        await app.sees("80.0 us → 40.0 us 2.00x")
        pane = "\n".join(line[:40] for line in app.text.split("\n")[2:8])
        assert "▇▁×" in pane and "4.00 us 38% roof*" in pane and "◆" in pane
        assert "● keep 1  × discard 1" in app.text and "○" not in app.text
        await app.resize(200, 50)
        await app.sees("38% of roof* 1.00x too close")

    project.write("kernel.py", project.read("kernel.py") + "UNDECIDED = 1\n")
    project.commit()
    assert "as of D2" in trend_line(view_of(project).trend, 36).plain
    history.step("After a commit", 1.5)
    trend = view_of(project).trend
    assert [step.follows_a_gap for step in trend.milestones] == [False, False, True]
    assert "┆" in trend_line(trend, 60).plain and "┆" in drawn(TrendChart(trend))[2]


def test_keeps_are_steps_and_a_bad_try_does_not_flatten_them():
    trend = trend_of((KEEP, 2), (DISCARD, 0.01), (SHELVE, 1.01), (KEEP, 2))
    assert drawn(TrendChart(trend), 33)[:11] == [
        "100 us → 25.0 us  4.00x",
        "",
        " slower ┤         ×",
        " 100 us ┤───╮",
        "        │   │",
        "50.0 us ┤   ●───────────○─────╮",
        "        │                     │",
        "25.0 us ┤                     ●──",
        "        ╰───┬─────┬─────┬─────┬──",
        "            D1    D2    D3    D4",
        "● keep 2  × discard 1  ○ shelve 1",
    ]


def test_a_bar_is_as_long_as_its_share_of_the_roof_and_none_is_made_up():
    cases = case_of("half", 5, rival_us=20), case_of("rival", rival_us=5), case_of("bare")
    half, slow_rival, _, alone, fast_rival, _, bare, *_ = drawn(
        DistanceBars(distances_of(*cases)), 100
    )
    full = half.count("━") + half.count("┄")
    assert half.count("━") == round(full / 2) and "50% of roof (5.00 us, memory)" in half
    assert slow_rival.count("━") == round(full / 4) and "2.00x ahead" in slow_rival
    assert (alone.count("━"), fast_rival.count("━")) == (round(full / 2), full)
    assert "┤" not in alone and "roof" not in alone and "0.50x behind" in fast_rival
    assert bare.split() == ["bare", "10.0", "us"]


@pytest.mark.parametrize("language", Language)
def test_the_charts_fit_any_width_whatever_the_names_and_counts(language):
    trends = [trend_of((DISCARD, 1)), trend_of(*[(KEEP, 1.01), (DISCARD, 0.9)] * 100)]
    names = [*NAMES, *(f"batch=16,heads=32,seq={size}" for size in range(27))]
    distances = distances_of(*(case_of(name, 12, 5) for name in names))
    with speaking(language):
        for width in (1, 4, 12, 35, 59, 150):
            full = [line for trend in trends for line in drawn(TrendChart(trend), width)]
            full += drawn(DistanceBars(distances), width)
            compact = [trend_line(trend, width) for trend in trends]
            compact += distance_lines(distances, width)
            assert "\x1b" not in "".join([*full, *map(str, compact)])
            if width >= 35:
                assert max(line.cell_len for line in compact) <= width
                assert NAMES[0] in "".join(full) and NAMES[1] in "".join(full)
                assert len({line.plain for line in compact}) == len(compact)
    if language is Language.EN:
        assert "?" not in legible("".join(full).replace(NAMES[1], ""), "ascii")


def settling(ratio, last_radius=0.01):
    """A run whose interval starts huge, and then narrows."""
    radii = [50 * last_radius, *(last_radius * 3 / count**0.5 for count in range(1, 10))]
    trace = (
        TracePoint(index / 10, Speedup(ratio, ratio / (1 + radius), ratio * (1 + radius)))
        for index, radius in enumerate(radii, start=1)
    )
    return replace(recording_of("level"), trace=tuple(trace))


@pytest.mark.parametrize(
    ("run", "marks", "legend"),
    [
        (settling(4), 0, "↓ 1x and bar ±3% below"),
        (settling(0.3), 0, "↑ 1x and bar ±3% above"),
        (settling(1), 3, "bar ±3%"),
        (settling(1, 0.002), 1, "bar ±3% out of range"),
        (settling(1.03, 0.002), 1, "bar ±3%, ↓ 1x below"),
    ],
)
def test_the_live_plot_follows_the_interval_and_says_what_it_leaves_out(run, marks, legend):
    chart, last = speedup_chart(run), run.trace[-1].speedup
    low, high = chart.y_range
    assert 0.2 < (last.high - last.low) / (high - low) < 0.4
    assert low < run.trace[1].speedup.low and run.trace[1].speedup.high < high
    assert all(low <= y <= high for series in chart.series for y in series.y)
    # The huge interval runs off the plot, and is not laid along its edge.
    assert all(series.y.count(edge) <= 1 for series in chart.series for edge in (low, high))
    assert len(chart.y_marks) == marks
    assert speedup_legend(run, 80).plain == f"{legend}  95% interval"
