"""The tests that say when an abandoned direction is worth another look."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ktui.dead_ends.conditions import Facts, parse, spelt
from ktui.errors import InputError

THEN = Facts(
    gpu="NVIDIA H100",
    versions={"triton": "3.6.0", "cuda": "13.0", "torch": "2.11.0+cu130"},
    cases=("small", "or"),
    metrics={"mbu": 61.0, "mfu": None},
    bottlenecks={"B1-abc": False},
    decisions={"D1-abc": True, "D2-abc": False},
)


@pytest.mark.parametrize(
    ("typed", "change"),
    [
        ("GPU changed", {"gpu": "NVIDIA H200"}),
        ("triton >= 3.10", {"versions": {"triton": "3.10.0+git12"}}),
        ("ＣＵＤＡ≥13.1", {"versions": {"cuda": "13.1"}}),
        ("case added", {"cases": ("small", "or", "long")}),
        ("mbu > 80%", {"metrics": {"mbu": 80.5}}),
        ("mfu < 20", {"metrics": {"mfu": 10.0}}),
        ("b1 resolved", {"bottlenecks": {"B1-abc": True}}),
        ("another keep", {"decisions": {**THEN.decisions, "D3-abc": True}}),
        ("gpu changed or torch > 2.11", {"versions": {"torch": "2.12.0"}}),
    ],
)
def test_a_stored_test_is_false_until_its_fact_changes(typed, change):
    stored = parse(spelt(parse(typed, THEN)))
    assert not any(test.met(facts) for test in stored for facts in (THEN, Facts()))
    assert any(test.met(replace(THEN, **change)) for test in stored)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("__import__('os').getcwd()", "is no test"),
        ("mbu > 1.2.3", "is no test"),
        ("gpu not 'open", "is no test"),
        ("speed > 3", "There is no metric speed"),
        ("B7 resolved", "There is no bottleneck B7"),
    ],
)
def test_anything_else_is_refused_with_the_cause(typed, cause):
    with pytest.raises(InputError, match=cause):
        parse(typed, THEN)


@given(
    st.text("ab or,'\"; \\核", min_size=1), st.lists(st.text("ab or,'核", min_size=1), min_size=1)
)
def test_any_name_survives_being_stored(gpu, cases):
    facts = Facts(gpu=f"x{gpu}", cases=tuple(cases))
    stored = parse(spelt(parse("gpu changed or case added", facts)))
    assert [test.met(facts) for test in stored] == [None, None]
