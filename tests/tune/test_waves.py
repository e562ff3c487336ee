"""Which variants a race takes, on a real board with simulated times."""

import random
from types import SimpleNamespace

from ktui.model.gate import Fault, Problem
from ktui.model.knobs import ConfigList, Knob, KnobKind, TunerConfig
from ktui.model.race import Race, VariantStatus
from ktui.model.run import Version
from ktui.runs.racing.folder import RaceFolder
from ktui.runs.racing.space import VariantSpace, Varied
from ktui.runs.runner.race.board import Board
from ktui.runs.runner.race.waves import Waves


def raced(folder, space, times_us, today=None, most=None):
    """`times_us` gives a variant's time in each case, or None if it does not build."""
    source = Version("k.py:run", "")
    race = Race(id="T1", kernel="k", started="", command="", seed=0, source=source, spec=source)
    board = Board(RaceFolder.create(folder), race)
    programs = SimpleNamespace(
        has_value=lambda knob, value: today[knob] == value, is_today=lambda setting: False
    )
    for wave in Waves(space, board, programs).all(most, random.Random(0)):
        found = {each: times_us(**board.variant(each).params) for each in [*board.entered, *wave]}
        for number in [each for each in wave if found[each] is None]:
            board.fail(number, VariantStatus.DOES_NOT_BUILD, Problem(Fault.COMPILE, "no"))
            del found[number]
        for case in 8 * list(next(iter(found.values()), ())):
            board.update(cases=tuple(next(iter(found.values()))))
            board.standings.add(case, {number: each[case] for number, each in found.items()})
    return board


def constants(**values):
    return VariantSpace(
        [Varied(Knob(n, KnobKind.CONSTANT, "k.py", 1), v) for n, v in values.items()]
    )


def test_several_autotune_lists_are_raced_one_by_one_for_each_cases_best(tmp_path):
    configs = tuple(TunerConfig(n, {"B": n}, {}) for n in range(8))
    space = VariantSpace([], [ConfigList("k.py", name, configs) for name in "abcd"])
    best = {"small": [1, 0, 7, 3], "large": [6, 2, 5, 3]}

    def times_us(**params):
        if params["b.B"] == 4:
            return None
        apart = {case: zip(params.values(), each, strict=True) for case, each in best.items()}
        return {case: sum(1 + abs(a - b) for a, b in pairs) for case, pairs in apart.items()}

    board = raced(tmp_path, space, times_us)
    assert (space.size, len(board.points) < 200) == (4096, True)
    assert {case: list(board.points[each]) for case, each in board.case_winners().items()} == best
    leader, tried = board.points[board.contenders()[0]], set(board.points.values())
    assert tried.issuperset(space.neighbours(leader))


def test_a_search_starts_from_today_where_few_variants_build(tmp_path):
    def times_us(A, B, C, D):
        return {"a": 10 + abs(D - 7)} if (A, B, C) == (3, 5, 2) else None

    space = constants(**dict.fromkeys("ABCD", tuple(range(10))))
    board = raced(tmp_path, space, times_us, {"A": 3, "B": 5, "C": 2, "D": 1}, most=64)
    assert board.points[board.contenders()[0]] == (3, 5, 2, 7)


def test_a_search_leaves_the_knobs_that_do_not_matter_as_they_are(tmp_path):
    def times_us(A, B, **_):
        return {"a": 10 + abs(A - 7) + abs(B - A)}

    space = constants(**dict.fromkeys("ABCDE", tuple(range(10))))
    board = raced(tmp_path, space, times_us, dict.fromkeys("ABCDE", 2), most=96)
    assert board.variant(board.contenders()[0]).changed == ("A", "B")
