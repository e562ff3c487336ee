"""Typed values, constraints, the space that they make, and the search of a large one."""

import math
import random

import pytest

from ktui.errors import InputError
from ktui.model.knobs import AS_IS, ConfigList, Knob, KnobKind, TunerConfig
from ktui.runs.racing.constraints import Constraint
from ktui.runs.racing.space import VariantSpace, Varied
from ktui.runs.racing.values import parse_assignment
from ktui.runs.runner.race.search import Search


def varied(name, *values, tuner=None):
    kind = KnobKind.CONFIG if tuner else KnobKind.CONSTANT
    return Varied(Knob(name, kind, "k.py", 1, tuner=tuner), values)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("B=1,2, 4,", (1, 2, 4)),
        ("B=2..5", (2, 3, 4, 5)),
        ("B=32..100+32", (32, 64, 96)),
        ("B=16..128x2,96,64", (16, 32, 64, 128, 96)),
        ("Ｂ＝１６，３２、６４", (16, 32, 64)),
        ("B=true,False", (True, False)),
        ("B=0.5,1e-3,-2,tl.float32,'ieee'", (0.5, 0.001, -2, "tl.float32", "ieee")),
        ("B", ()),
    ],
)
def test_values_are_read_as_people_type_them(text, values):
    assert repr(parse_assignment(text)) == repr(("B", values))


@pytest.mark.parametrize(
    "text",
    ["=1", "B=", "B=,", "B=5..2", "B=0..8x2", "B=1..8x1", "B=1..8+0", "B=1..", "B=1..999999999"],
)
def test_values_that_make_no_sense_are_refused(text):
    with pytest.raises(InputError):
        parse_assignment(text)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("BM * k.BN <= 8192", True),
        ("32 < BM < 64", False),
        ("BM % 48 == 0 or not max(BM, k.BN) > 128", True),
        ("BM // (k.BN - 128) > 0", False),
        ("MODE == 'fast' and -BM < 0", True),
    ],
)
def test_a_constraint_is_calculated(text, holds):
    assert Constraint(text).holds({"BM": 64, "k.BN": 128, "MODE": "fast"}) is holds


@pytest.mark.parametrize(
    "text", ["open('x', 'w')", "BM ** 99", "BM.real()", "[BM][0]", "BM <", "", "1+" * 300 + "1"]
)
def test_a_constraint_is_never_run(text):
    with pytest.raises(InputError):
        Constraint(text)


def test_a_constraint_must_speak_of_what_is_varied():
    with pytest.raises(InputError, match="speaks of BK, which is not varied"):
        VariantSpace([varied("BM", 1, 2)], constraints=["BK > 1"])


def test_a_varied_key_of_an_autotune_list_replaces_that_key_in_each_config():
    configs = [({"BM": 64, "BK": 32}, 4), ({"BM": 64, "BK": 64}, 4), ({"BM": 128, "BK": 32}, 8)]
    listed = tuple(TunerConfig(n, keys, {"num_warps": w}) for n, (keys, w) in enumerate(configs))
    space = VariantSpace(
        [varied("BK", 16, 128, tuner="gemm"), varied("SPLIT", 1, 2)],
        [ConfigList("k.py", "gemm", listed)],
        constraints=["SPLIT == 1 or BM + BK == 256"],
    )
    points = {tuple(space.params(each).values()): each for each in space.listed}
    assert space.names == ["BK", "SPLIT", "BM", "num_warps"]
    assert list(points) == [
        *((16, 1, 64, 4), (16, 1, 128, 8), (128, 1, 64, 4), (128, 1, 128, 8), (128, 2, 128, 8))
    ]
    small, large, split = points[16, 1, 64, 4], points[128, 1, 128, 8], points[128, 2, 128, 8]
    assert space.differ_in_configs_alone(small, large)
    assert not space.differ_in_configs_alone(split, large)
    setting = space.setting(small, large, small)
    assert setting.values == {"SPLIT": 1}
    assert [(each.keywords, each.options) for each in setting.lists[0].configs] == [
        ({"BM": 64, "BK": 16}, {"num_warps": 4}),
        ({"BM": 128, "BK": 128}, {"num_warps": 8}),
    ]


def test_a_point_changes_what_is_not_the_same_in_all_of_todays_configs():
    listed = tuple(TunerConfig(n, {"BM": 64 << n, "BK": 32}, {"num_warps": 4}) for n in (0, 1))
    knobs = [varied("BK", 32, 64, tuner="gemm"), varied("SPLIT", 1, 2)]
    space = VariantSpace(knobs, [ConfigList("k.py", "gemm", listed)])

    def has_value(knob, value):
        return (knob, value) == ("SPLIT", 1)

    assert space.changed((0, 0, 0), has_value) == ("BM",)
    assert space.changed((1, 1, 1), has_value) == ("BK", "SPLIT", "BM")


def test_a_race_of_some_cases_adds_to_a_list_and_drops_nothing():
    listed = tuple(TunerConfig(n, {"BK": 32 << n}, {}) for n in (0, 1))
    space = VariantSpace([varied("BK", 64, 128, tuner="k")], [ConfigList("k.py", "k", listed)])
    known, new = (space.beside_todays_configs(space.setting(each)) for each in space.listed)
    assert known.lists == ()
    assert [each.keywords["BK"] for each in new.lists[0].configs] == [32, 64, 128]


def test_a_constraint_does_not_drop_a_value_that_stays_computed():
    space = VariantSpace([varied("B", AS_IS, 4, 8)], constraints=["B * 2 < 10"])
    assert [space.params(each)["B"] for each in space.listed] == [AS_IS, 4]


def test_a_space_too_large_to_list_is_sampled_within_its_constraints():
    space = VariantSpace([varied(name, *range(100)) for name in "ABCDE"], constraints=["A > B"])
    drawn = [space.params(each) for each in space.sample(50, random.Random(0))]
    assert (space.listed, space.size, len(drawn)) == (None, 10**10, 50)
    assert all(each["A"] > each["B"] for each in drawn)


def test_a_search_finds_the_one_best_point_of_2401_with_a_twenty_fifth_of_them():
    space = VariantSpace([varied(name, *range(7)) for name in "ABCD"])

    def time_us(a, b, c, d):
        if a + b > 9:
            return None
        return 10 * math.exp(
            ((a - 5) ** 2 + (b - c - 1) ** 2 + (c - 2) ** 2) / 20 + abs(d - 1) / 30
        )

    search, known = Search(space, random.Random(1), start=(0, 0, 0, 0)), {}
    for _ in range(6):
        known |= {point: time_us(*point) for point in search.next_wave(known, 16)}
    assert len(known) == 96
    assert known[5, 3, 2, 1] == 10


def test_a_search_follows_a_gain_towards_what_does_not_fit():
    space = VariantSpace([varied("A", *range(40))])
    known = {(a,): 20 - a / 4 for a in range(0, 24, 2)} | {(a,): None for a in range(32, 40)}
    picked = Search(space, random.Random(0), start=(0,)).next_wave(known, 3)
    assert all(22 < a < 32 for (a,) in picked)


def test_a_search_trades_one_knob_against_another_around_its_leader():
    space = VariantSpace([varied(name, *range(5)) for name in "ABCDE"])
    leader = (2, 2, 2, 2, 2)
    known = dict.fromkeys(space.sample(20, random.Random(0)), 20.0)
    known |= dict.fromkeys(space.neighbours(leader)) | {leader: 10.0}
    picked = Search(space, random.Random(0), start=leader).next_wave(known, 16)
    assert len(set(picked) - set(known)) == 16
    assert [5 - point.count(2) for point in picked[:4]] == [2] * 4


def test_two_steps_reach_past_a_constraint_that_bars_each_step_alone():
    space = VariantSpace([varied(name, 0, 1, 2) for name in "ABC"], constraints=["A + B == 2"])
    found = space.two_steps_from((1, 1, 0), 500, random.Random(0))
    assert sorted(found) == [(0, 2, 0), (1, 1, 0), (1, 1, 1), (1, 1, 2), (2, 0, 0)]
