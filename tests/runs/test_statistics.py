"""The interval and the stopping rule, on simulated timings whose truth is known."""

import math
import random
from statistics import median

import pytest
from groups import imports_torch

from ktui.model.job import Batch
from ktui.model.run import Speedup, Verdict
from ktui.runs import events
from ktui.runs.runner.sampling import Sampler
from ktui.runs.runner.stopping import Round
from ktui.runs.statistics import (
    FEWEST_BATCHES,
    RunningMean,
    batch_log_ratio,
    latency_of,
    offset_between_workers,
    speedup_of,
    verdict_of,
)


class Card:
    """Call times with drift, correlated noise, a cost for going first, and rare interrupts."""

    def __init__(self, seed, speedup=1.0, noise=0.03, time_us=10):
        self.random = random.Random(seed)
        self.speedup, self.noise, self.time_us = speedup, noise, time_us
        self.drift = self.wobble = 0

    def call(self, letter, position):
        self.drift += self.random.gauss(0.0001, 0.002)
        self.wobble = 0.8 * self.wobble + self.random.gauss(0, self.noise * 0.6)
        interrupt = self.random.uniform(2, 20) if self.random.random() < 0.01 else 1
        time_us = self.time_us * math.exp(self.drift + self.wobble + 0.02 * (position == 0))
        return time_us * interrupt / (self.speedup if letter == "B" else 1)

    def batch(self, blocks=10):
        orders = tuple(self.random.choice(("ABBA", "BAAB")) for _ in range(blocks))
        calls = [(side, self.call(side, n)) for order in orders for n, side in enumerate(order)]
        return Batch(orders, *(tuple(t for side, t in calls if side == s) for s in "AB"))


def settled(cards, budget_s=2.0):
    current = Round(cards, 3, budget_s)
    while case := current.next_case():
        current.add(case, batch_log_ratio(cards[case].batch()), 0.01)
    return current


@pytest.mark.parametrize("truths", [(1.0,), (1.03,), (1.0, 1.0, 1.0), (0.9, 1.0, 1.2)])
def test_the_interval_at_the_stop_holds_the_truth(truths):
    truth = math.prod(truths) ** (1 / len(truths))
    held = 0
    for seed in range(100):
        cards = {f"{n}": Card(seed * 9 + n, each, 0.02 * (n + 1)) for n, each in enumerate(truths)}
        speedup = settled(cards, budget_s=0.6).speedup()
        held += speedup.low <= truth <= speedup.high
    assert held >= 93


@pytest.mark.parametrize(
    ("call_us", "truth", "verdict", "hopeless"),
    [
        (7, 1.08, Verdict.INCONCLUSIVE, True),
        (7, 1.11, Verdict.FASTER, False),
        (90, 1.0, Verdict.BELOW_THRESHOLD, False),
        (90, 1.03, Verdict.INCONCLUSIVE, True),
        (90, 1.06, Verdict.FASTER, False),
        (90, 0.94, Verdict.SLOWER, False),
    ],
)
def test_two_processes_allow_more_for_short_calls_and_stop_when_more_time_cannot_help(
    call_us, truth, verdict, hopeless
):
    card, current = Card(1, truth, 0.01), Round(["only"], 3, budget_s=10)
    while current.next_case():
        current.add("only", batch_log_ratio(card.batch()), 0.01, offset_between_workers(call_us))
    assert (current.verdict(), current.is_hopeless()) == (verdict, hopeless)
    assert current.estimates["only"].batches < 200


@pytest.mark.parametrize(("call_us", "worst"), [(2, 0.028), (7.6, 0.0502), (24.5, 0.0117)])
def test_the_offset_covers_what_equal_kernels_have_read_in_two_processes(call_us, worst):
    assert worst < offset_between_workers(call_us) < 3 * worst


def test_a_short_case_that_stays_unsure_in_two_processes_does_not_hold_up_a_gain():
    cards = {7: Card(1, 1.0, 0.01), 90: Card(2, 2.0, 0.01)}
    current = Round(["7", "90"], 3, budget_s=10)
    while case := current.next_case():
        log_ratio = batch_log_ratio(cards[int(case)].batch())
        current.add(case, log_ratio, 0.01, offset_between_workers(int(case)))
    assert (current.verdict(), current.unsure_cases()) == (Verdict.FASTER, ["7"])
    assert current.estimates["7"].batches < 200


@pytest.mark.parametrize(
    ("truth", "is_first", "is_steadied"), [(2, True, False), (2, False, True), (0.5, True, True)]
)
def test_only_figures_that_are_reported_are_steadied(truth, is_first, is_steadied):
    card, current = Card(1, truth, 0.01), Round(["only"], 3, budget_s=10, is_first=is_first)
    while current.next_case():
        current.add("only", batch_log_ratio(card.batch()), 0.01)
    assert (current.estimates["only"].batches > FEWEST_BATCHES) == is_steadied


def test_the_sequence_holds_at_every_look_where_a_plain_interval_does_not():
    missed = plain_missed = 0
    for seed in range(400):
        draws, estimate = random.Random(seed), RunningMean()
        squares, looks = 0, []
        for count in range(1, 301):
            estimate.add(value := draws.gauss(0, 1))
            squares += value**2
            plain = 1.96 * math.sqrt(squares) / count if count >= 5 else math.inf
            looks.append((abs(estimate.mean) > estimate.radius, abs(estimate.mean) > plain))
        missed += any(ours for ours, _ in looks)
        plain_missed += any(theirs for _, theirs in looks)
    assert 0 < missed <= 0.05 * 400 < 0.25 * 400 < plain_missed


def test_no_change_is_never_called_a_change_and_five_percent_is_found():
    same = [settled({"only": Card(seed)}).verdict() for seed in range(200)]
    better = [settled({"only": Card(seed, 1.05)}).verdict() for seed in range(100)]
    assert set(same) == {Verdict.BELOW_THRESHOLD}
    assert better.count(Verdict.FASTER) >= 95


def test_time_goes_to_the_case_that_is_unsure_and_a_clear_verdict_stops_early():
    mixed = settled({"steady": Card(1, noise=0.005), "noisy": Card(2, noise=0.3)}, budget_s=20)
    batches = {case: estimate.batches for case, estimate in mixed.estimates.items()}
    assert batches["noisy"] > 3 * batches["steady"]
    assert settled({"only": Card(3, 2.0)}, budget_s=20).estimates["only"].batches < 20


def test_a_good_mean_does_not_stop_the_run_while_one_case_may_have_regressed():
    current = settled({"gain": Card(1, 3.0), "loss": Card(2, 0.93, noise=0.15)}, budget_s=60)
    assert (current.verdict(), current.verdict("loss")) == (Verdict.FASTER, Verdict.SLOWER)


def test_a_change_at_the_bar_ends_inconclusive_when_the_budget_is_spent():
    current = settled({"only": Card(1, 1.03)}, budget_s=1)
    assert current.verdict() is Verdict.INCONCLUSIVE
    assert current.estimates["only"].batches in (100, 101)


class Worker:
    """Stands in for a card whose buffers make a difference: renewing them changes the truth."""

    def __init__(self, first, second, time_us=10):
        self.card, self.second = Card(1, first, 0.005, time_us), second

    def measure(self, case, audit):
        return self.card.batch()

    def renew(self, case):
        self.card.speedup = self.second


@pytest.mark.parametrize(
    ("worker", "verdict", "confirmed", "regressed"),
    [
        (Worker(1.2, 1.1), Verdict.FASTER, True, set()),
        (Worker(1.2, 1.0), Verdict.BELOW_THRESHOLD, False, set()),
        (Worker(0.9, 0.9), Verdict.SLOWER, False, {"only"}),
        (Worker(0.9, 1.0), Verdict.BELOW_THRESHOLD, False, set()),
        (Worker(0.96, 0.96), Verdict.SLOWER, False, set()),
        (Worker(0.9, 0.9, time_us=0.001), Verdict.SLOWER, False, set()),
    ],
)
def test_a_gain_or_a_regression_must_hold_on_fresh_buffers(
    worker, verdict, confirmed, regressed, monkeypatch
):
    ticks = iter(range(10**6))
    monkeypatch.setattr("ktui.runs.runner.sampling.monotonic", lambda: next(ticks) / 100)
    log = []
    result = Sampler(worker, ["only"], 3, log.append).measure(budget_s=5)
    assert (result.verdict, result.confirmed, result.regressed) == (
        verdict,
        confirmed,
        regressed,
    )
    assert result.speedup.geomean == pytest.approx(worker.second, rel=0.01)
    assert result.speedup == [each for each in log if isinstance(each, events.Sampled)][-1].speedup


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (1.031, 1.2, Verdict.FASTER),
        (1.03, 1.2, Verdict.INCONCLUSIVE),
        (0.971, 1.03, Verdict.BELOW_THRESHOLD),
        (0.97, 1.0, Verdict.INCONCLUSIVE),
        (0.5, 0.97, Verdict.SLOWER),
    ],
)
def test_a_verdict_needs_the_whole_interval(low, high, verdict):
    assert verdict_of(Speedup(median((low, high)), low, high), 3) is verdict


def test_identical_batches_still_leave_room_for_code_placement():
    estimate = RunningMean()
    for _ in range(1000):
        estimate.add(0)
    speedup = speedup_of([estimate])
    assert speedup.low < 0.999 < 1.001 < speedup.high


def test_latency_quantiles():
    latency = latency_of([float(value) for value in range(1001, 0, -1)], host_us=7)
    assert (latency.min_us, latency.p10_us, latency.median_us, latency.p90_us) == (1, 101, 501, 901)
    assert (latency.calls, len(latency.samples_us)) == (1001, 167)


@imports_torch
def test_device_time_is_the_union_of_a_calls_activities():
    from ktui.worker.timing.busy_time import busy_us, split_at
    from ktui.worker.timing.cupti import Activity

    rows = [(b"earlier", 0, 9), (b"mark", 10, 11), (b"a", 1000, 3000), (b"b", 2000, 5000)]
    rows += [(b"c", 9000, 9500), (b"mark", 9600, 9700), (b"a", 9800, 10800)]
    activities = [Activity(n, start, end, 7, name) for n, (name, start, end) in enumerate(rows)]
    assert [busy_us(span) for span in split_at(activities, {b"mark"})] == [4.5, 1.0]
