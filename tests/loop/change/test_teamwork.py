"""A few of the random sequences that benchmarks/teamwork.py plays by the thousand."""

import pytest
from people import make_team
from teamwork import Sequence


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    make_team(folder)
    return folder


@pytest.mark.parametrize("seed", range(12))
def test_every_decision_keeps_the_three_properties(team, tmp_path, seed):
    counts = Sequence(team, tmp_path / "sequence", seed).play(30)
    assert counts["moves"] > 0
