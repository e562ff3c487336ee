"""The power limit: noticing it, long turns, and keeping the regimes apart."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest
from projects import FAST

from ktui.loop.history import milestones
from ktui.loop.measure import starting
from ktui.loop.measure.baselines import save_baseline
from ktui.machine.telemetry import Draw
from ktui.model.gate import Side
from ktui.model.job import Observation, Regime
from ktui.model.launch import Launch, Ran
from ktui.model.run import CardReading, Status, Verdict
from ktui.runs.comparability import setup_of
from ktui.runs.events import Sustained
from ktui.runs.runner import conductor, power
from ktui.runs.runner.__main__ import main as runner_main
from ktui.runs.tally import Tally


class Trial:
    """A worker and its card, whose figures are renewed ten times a second as NVML's are."""

    def __init__(self, watts, monkeypatch):
        self.now, self.watts, self.loaded_at, self.side = 0.03, watts, 0, None
        monkeypatch.setattr(power, "time", SimpleNamespace(monotonic=lambda: self.now))

    def hold(self, side, case, seconds):
        if side is not self.side:
            self.side, self.loaded_at = side, self.now
        self.now += seconds

    def rest(self):
        self.hold(None, None, 0)

    def draw(self):
        renewed_at = self.now // 0.1 * 0.1
        if self.side is None or renewed_at < self.loaded_at:
            return Draw(1965, 119, 700, capped=True)  # The flag outlasts an earlier load.
        watts = self.watts[self.side] * min(1, (renewed_at - self.loaded_at) / 0.05)
        return Draw(1980, watts + renewed_at, 700, capped=watts > 700)


def seen(device_us, shared_bytes=0, codes="ab", host_us=15):
    launches = (Launch("k", shared_bytes=shared_bytes, code=code) for code in codes)
    calls = (Observation(Ran((launch,), True), device_us, host_us) for launch in launches)
    return {("only", side): call for side, call in zip(Side, calls, strict=True)}


@pytest.mark.parametrize(
    ("calls", "watts", "at_the_limit", "most_s"),
    [
        (seen(1500), (780, 780), True, 0.2),
        (seen(1500), (400, 780), True, 0.4),
        (seen(25, shared_bytes=200_000), (780, 780), True, 0.2),
        (seen(190), (690, 690), False, 0.6),
        (seen(190, codes="aa"), (580, 580), False, 0.2),
        (seen(25, shared_bytes=200_000, host_us=28), (780, 780), False, 0),
        (seen(91), (780, 780), False, 0),
        (seen(6, shared_bytes=200_000), (780, 780), False, 0),
    ],
)
def test_a_case_is_tried_only_as_long_as_it_takes(calls, watts, at_the_limit, most_s, monkeypatch):
    trial = Trial(dict(zip(Side, watts, strict=True)), monkeypatch)
    assert power.at_the_limit(trial, trial, "only", calls) is at_the_limit
    assert trial.now - 0.03 <= most_s


@pytest.mark.parametrize(("host_us", "keeps_up"), [(15, True), (190, False), (900, False)])
@pytest.mark.parametrize("side", Side)
def test_one_side_with_a_slow_host_sets_the_timer_of_both(side, host_us, keeps_up):
    calls = seen(200)
    calls["only", side] = replace(calls["only", side], host_us=host_us)
    assert power.long_turn("only", calls).host_keeps_up is keeps_up


@pytest.fixture
def hot(project, monkeypatch):
    """A project whose runs have brief turns, on a card that the large case holds at its limit."""
    for name, seconds in {"SETTLE_S": 0.002, "MEASURE_S": 0.03, "COOL_DOWN_S": 0}.items():
        monkeypatch.setattr(power, name, seconds)
    monkeypatch.setattr(power, "at_the_limit", lambda worker, card, case, seen: case == "large")
    card = SimpleNamespace(
        driver="580",
        read=lambda: CardReading(1470, 60, 700, ("power cap",), 0),
        draw=lambda: Draw(1470, 698.5, 700, capped=True),
    )
    monkeypatch.setattr(conductor, "card_of", lambda *_: card)

    def launch_here(folder, request):
        folder.write_request(request)
        runner_main(folder.path)

    monkeypatch.setattr(starting, "launch", launch_here)
    return project


def test_a_case_at_the_limit_gets_long_turns_in_random_order_and_the_others_do_not(hot):
    hot.write("kernel.py", FAST)
    run = hot.bench(options=starting.Options(budget=20, seed=1))
    assert (run.status, run.verdict, run.confirmed) == (Status.PASS, Verdict.FASTER, True)
    assert [case.regime for case in run.cases] == [Regime.BURST, Regime.SUSTAINED]
    assert run.environment.regime is Regime.SUSTAINED
    assert "measured in long turns: large" in run.notes[-1]
    small, large = run.cases
    assert (large.baseline_ran.clock_mhz, large.candidate_ran.power_w) == (1470, 698.5)
    assert small.candidate_ran.clock_mhz is None
    folder = hot.state.folder(run.id)
    assert "| large | baseline | 1470 MHz, 698 W |" in folder.report.read_text()
    events = [json.loads(line) for line in folder.events.read_text().splitlines()]
    tally = Tally(run, budget_s=0.01)
    tally.apply(Sustained((), seconds=4 * run.measuring_s + 1))
    assert tally.progress().fraction < 0.5
    batches = [each for each in events if "batch" in each]
    orders = {case: set() for case in ("small", "large")}
    for each in batches:
        orders[each["case"]].update(each["batch"]["orders"])
    assert orders["small"] == {"ABBA", "BAAB"}
    assert orders["large"] == {"AABB", "BBAA"}


def test_the_user_chooses_the_regime_and_a_named_baseline_keeps_its_own(hot):
    brief = starting.Options(budget=0.01)
    burst = hot.bench(options=replace(brief, regime=Regime.BURST))
    assert {case.regime for case in burst.cases} == {burst.environment.regime} == {Regime.BURST}
    save_baseline(hot.kernel, "v1", None, update=False)
    assert hot.bench(options=brief, named_baseline="v1").environment.regime is Regime.BURST
    sustained = replace(brief, regime=Regime.SUSTAINED)
    refused = hot.bench(options=sustained, named_baseline="v1")
    assert "measured with burst, and this run has sustained" in refused.reasons[0]
    forced = hot.bench(options=sustained)
    assert {case.regime for case in forced.cases} == {Regime.SUSTAINED}
    assert "--regime=sustained" in forced.command
    assert setup_of(forced) != setup_of(burst)


def test_stored_runs_are_burst_and_history_does_not_join_them_to_sustained_ones(measured):
    assert {run.environment.regime for run in measured.state.runs} == {Regime.BURST}
    before = milestones(measured.state.lineage)
    record = measured.state.folder(before[-1].decision.run).record
    stored = json.loads(record.read_text())
    stored["environment"]["regime"] = "sustained"
    record.write_text(json.dumps(stored))
    assert len(before) > len(milestones(measured.state.lineage)) == 1
