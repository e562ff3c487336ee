"""Who stays in a race, on simulated heats."""

import math
import random

import pytest

from ktui.model.race import Race
from ktui.runs.racing.folder import RaceFolder
from ktui.runs.runner.race.board import Board
from ktui.runs.runner.race.standings import Standings


def hold_heats(standings, truth, coin, noise=0.005, drift=0.05, most_heats=24):
    """`truth` has each variant's time in each row. Returns how often each was timed."""
    rows, timed = list(next(iter(truth.values()))), dict.fromkeys(truth, 0)
    is_open = True
    while is_open:
        is_open = False
        for row in rows:
            if variants := standings.next_heat(row, rows, truth, most_heats):
                is_open, shift = True, coin.gauss(0, drift)
                times = {
                    v: truth[v][row] * math.exp(shift + coin.gauss(0, noise)) for v in variants
                }
                standings.add(row, times)
                timed |= {each: timed[each] + 1 for each in variants}
    return timed


def test_the_best_wins_through_drift_and_the_slow_are_dropped_early():
    truth = {1: {"a": 10.15}, 2: {"a": 10}, 3: {"a": 11}, 4: {"a": 30}}
    for seed in range(30):
        standings = Standings()
        timed = hold_heats(standings, truth, random.Random(seed))
        assert standings.ranking(["a"]) == [2, 1, 3, 4]
        assert (timed[4], timed[3]) == (2, 5)


def test_equal_variants_are_tied():
    truth = {number: {"a": 10} for number in range(1, 25)}
    for seed in range(5):
        standings = Standings()
        hold_heats(standings, truth, random.Random(seed))
        assert len(standings.contenders(["a"])) == 24


def test_a_variant_that_joins_late_is_not_misjudged_by_a_card_that_has_slowed():
    standings, coin = Standings(), random.Random(0)
    hold_heats(standings, {1: {"a": 10}, 2: {"a": 12}}, coin)
    hold_heats(standings, {1: {"a": 13}, 2: {"a": 15.6}, 3: {"a": 12.35}, 4: {"a": 14.3}}, coin)
    assert standings.ranking(["a"]) == [3, 1, 4, 2]
    assert abs(standings.ratio(3, 1) - 0.95) < 0.01


def test_the_best_of_one_row_stays_in_it_though_it_is_behind_overall():
    truth = {1: {"a": 10, "b": 10}, 2: {"a": 9.8, "b": 20}, 3: {"a": 12, "b": 12}}
    standings = Standings()
    hold_heats(standings, truth, random.Random(0))
    assert [standings.contenders(rows) for rows in (["a", "b"], ["a"], ["b"])] == [[1], [2], [1]]


def test_those_that_a_wrong_leader_had_dropped_race_on_without_it():
    truth = {1: {"a": 3}, 2: {"a": 10.3}, 3: {"a": 10}}
    standings, coin = Standings(), random.Random(0)
    hold_heats(standings, truth, coin)
    standings.remove(1)
    del truth[1]
    assert standings.contenders(["a"]) != [3]
    hold_heats(standings, truth, coin)
    assert standings.contenders(["a"]) == [3]


@pytest.mark.parametrize(("smaller_edit_us", "order"), [(10.01, [2, 1, 3]), (10.03, [1, 2, 3])])
def test_the_smaller_edit_wins_only_a_dead_heat(tmp_path, smaller_edit_us, order):
    race = Race(id="T1", kernel="k", started="", command="", seed=0, source=None, spec=None)
    board = Board(RaceFolder.create(tmp_path), race)
    board.update(cases=("a",))
    for number, changed in enumerate([("BM", "GROUP"), ("BM",), ()]):
        board.add((number,), {}, changed, is_today=not changed)
    for _ in range(8):
        board.standings.add("a", {1: 10, 2: smaller_edit_us, 3: 12})
    assert board.contenders() == order[:2]
    assert [each.number for each in board.as_it_stands().variants] == order
