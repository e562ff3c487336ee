"""A few of the random sequences that benchmarks/teamwork.py plays by the thousand."""

import pytest
from people import make_team
from teamwork import Sequence


@pytest.fixture(scope="session")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    make_team(folder)
    return folder


# The later ones have renames that meet merges and decisions, which few sequences do.
@pytest.mark.parametrize("seed", [*range(8), 1285, 1858, 2313, 3017, 3552, 4395, 5254])
def test_every_decision_keeps_the_three_properties(team, tmp_path, seed):
    counts = Sequence(team, tmp_path / "sequence", seed).play(30)
    assert counts["moves"] > 0
