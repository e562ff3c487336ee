"""What is said of a finished race, and when its winner is worth writing."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from ktui.display.leaderboard import VariantLines
from ktui.loop.remember.raced_values import raced_values
from ktui.loop.tune.applying import why_not_applied
from ktui.model.knobs import ConfigList, KnobSetting, TunerConfig
from ktui.model.race import Race, RacedTime, RaceStage, Variant, VariantStatus
from ktui.model.run import Speedup, Status, Verdict, Version

SOURCE = Version("k.py:run", "abc")


def race_of(*rows, **fields):
    """Each row is a variant's params and its time. The first is the winner."""
    variants = [
        Variant(number, params, VariantStatus.BEHIND, RacedTime(time_us))
        for number, (params, time_us) in enumerate(rows, 1)
    ]
    variants[0] = winner = replace(variants[0], status=VariantStatus.WINNER)
    known = {"id": "T1", "kernel": "k", "started": "", "command": "", "seed": 0}
    race = Race(**known, source=SOURCE, spec=SOURCE, stage=RaceStage.FINISHED)
    return replace(race, variants=tuple(variants), winner=winner, **fields)


@pytest.mark.parametrize(
    ("status", "verdict", "length_today", "said"),
    [
        (Status.PASS, Verdict.FASTER, 1, None),
        (Status.PASS, Verdict.BELOW_THRESHOLD, 4, None),
        (Status.PASS, Verdict.BELOW_THRESHOLD, 1, "below threshold"),
        (Status.REGRESSION, Verdict.FASTER, 4, "small takes longer"),
    ],
)
def test_a_winner_must_be_faster_or_a_shorter_list_and_lose_no_case(
    status, verdict, length_today, said
):
    setting = KnobSetting(lists=(ConfigList("k.py", "k", (TunerConfig(0, {}, {}),), length_today),))
    race = race_of(({}, 10), setting=setting, diff="+", status=status, verdict=verdict)
    race = replace(race, speedup=Speedup(1.1, 1.0, 1.2), reasons=("small takes longer.",))
    reason = why_not_applied(race)
    assert said in reason if said else reason is None


def test_a_losing_value_is_recalled_with_its_company_and_the_case_that_it_won():
    rows = ({"num_warps": 4, "BK": 32}, 10), ({"num_warps": 8, "BK": 64}, 12.8)
    race = race_of(*rows, case_winners={"small": 1, "large": 2})
    state = SimpleNamespace(races=[race], runs=(), is_readable=False)
    (recalled,) = raced_values(state, "8 warps")
    assert "+28% in time against num_warps=4 (with BK=64), but the best in large" in str(recalled)


def test_a_narrow_leaderboard_shows_the_knobs_that_matter_and_counts_the_rest():
    names = [
        f"_{kernel}_fwd_kernel.BLOCK_SIZE_{axis}" for kernel in ("scan", "bmm") for axis in "MNKHD"
    ]
    best = dict.fromkeys(names, 128)
    others = [(best | {name: 64}, 11 + place) for place, name in enumerate(names)]
    heading = VariantLines(race_of((best, 10), *others), 78).heading().plain
    assert heading.split()[:7] == ["scan.BD", *(f"bmm.B{axis}" for axis in "MNKHD"), "time"]
    assert heading.endswith("+4 knobs")
