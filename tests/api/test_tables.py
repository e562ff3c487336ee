"""History, cases and profiles as DataFrames and as CSV."""

import io
from dataclasses import replace

import pytest
from histories import H100, History
from places import DATA

from ktui import api

NCU = DATA / "profiles/raw.csv"


def csv_of(project, *arguments):
    import pandas

    done = project.ktui("table", *arguments)
    assert done.returncode == 0, done.stderr
    return pandas.read_csv(io.StringIO(done.stdout))


def test_history_has_each_decision_and_restarts_where_the_set_up_changes(project):
    history = History(project)
    history.step("Fuse the passes", 2)
    history.step('=HYPERLINK("x"), 融合', 0.5)
    history.step("A wrong one", None)
    history.step("Wider loads", 1.5)
    history.place = replace(H100, triton="3.7")
    history.step("Skip the mask", 1.25)

    table = api.history_table(project.kernel)
    assert list(table.outcome) == ["keep", "discard", "discard", "keep", "keep"]
    assert list(table.speedup.fillna(0)) == pytest.approx([2, 0.5, 0, 1.5, 1.25])
    assert list(table.standing_speedup) == pytest.approx([2, 2, 2, 3, 1.25])
    assert list(table.restart.fillna("")) == ["", "", "", "", "other-setup"]
    assert list(table.standing_us.notna()) == [False, False, False, False, True]
    assert table.status[2] == "INVALID"
    assert table.setup.nunique() == 2

    printed = csv_of(project, "history", "scale")
    assert list(printed.columns) == list(table.columns)
    assert printed.speedup.equals(table.speedup)
    assert (table.idea[1], printed.idea[1]) == ('=HYPERLINK("x"), 融合', '\'=HYPERLINK("x"), 融合')
    assert project.json("table", "history", "scale")["rows"][2]["speedup"] is None


def test_cases_are_those_of_one_run_or_of_all(project):
    history = History(project)
    history.bench()
    run = history.bench(2)
    table = api.case_table(run)
    assert list(table.case) == ["small", "large"]
    assert list(table.baseline_us / table.candidate_us) == list(table.speedup) == [2, 2]
    assert list(table.regime) == ["burst", "burst"]
    assert len(api.case_table(project.kernel)) == len(csv_of(project, "cases", "scale")) == 4
    assert list(csv_of(project, "cases", "scale", "R2").run) == [run.id, run.id]


def test_an_empty_table_has_its_columns_and_their_types(project):
    table = api.history_table(project.kernel)
    assert (len(table), table.speedup.dtype, table.voided.dtype) == (0, "float64", "boolean")
    assert list(csv_of(project, "cases", "scale").columns)[:2] == ["run", "started"]


def test_a_profile_is_read_from_a_file_or_by_its_id(project):
    table = api.profile_table(NCU)
    shown = project.json("profile", "show", str(NCU))["kernels"]
    assert list(table.kernel) == [each["name"] for each in shown]
    assert list(table.occupancy) == [each["metrics"]["occupancy"] for each in shown]
    assert table.share.sum() == pytest.approx(1)
    recorded = api.profile_table(api.add_profile(project.kernel, NCU), project.kernel)
    assert recorded.occupancy.equals(table.occupancy)
    assert list(csv_of(project, "profile", "P1", "--kernel", "scale").kernel) == list(table.kernel)
    assert api.profile_table(DATA / "profiles/nsys.csv").occupancy.isna().all()
