"""The files of a change in the forms, and the key that undoes a decision."""

import pytest
from driving import driving
from projects import FAST, SLOW

pytestmark = pytest.mark.recorded

USES = "import util\nprint(util.N)\n"


async def test_a_measured_edit_is_proposed_kept_and_undone_by_keys(project):
    project.write("kernel.py", FAST)
    project.bench()
    async with driving(project.root, size=(80, 24)) as app:
        await app.opens("HypothesisForm", "h")
        await app.sees("kernel.py  part of the change")
        await app.type("Fewer passes")
        await app.opens("HomeScreen", "ctrl+s")
        await app.opens("DecisionForm", "d")
        assert "after the fact" in app.text and "kernel.py  to commit" in app.text
        await app.opens("HomeScreen", "ctrl+s")
        await app.opens("Picker", "u")
        await app.sees("to uncommit  kernel.py")
        await app.opens("HomeScreen", "enter")
        await app.sees("is open again")
    assert (project.git("show", "HEAD:kernel.py"), project.read("kernel.py")) == (
        SLOW.strip(),
        FAST,
    )
    assert len(project.state.runs) == 1


async def test_an_edit_is_ticked_out_of_a_new_hypothesis(project):
    project.write("kernel.py", FAST)
    project.bench()
    async with driving(project.root, size=(80, 24)) as app:
        await app.opens("HypothesisForm", "h")
        await app.type("Something else")
        await app.press("tab", "tab", "tab", "tab", "space")
        await app.sees("kernel.py  stays out of it")
        await app.opens("HomeScreen", "ctrl+s")
    assert [each.belonging for each in project.state.change.files] == ["older"]


async def test_a_file_that_is_ticked_out_of_a_decision_stays_and_needs_a_new_run_for_a_keep(
    project,
):
    project.write("util.py", "N = 1\n")
    project.write("kernel.py", USES + SLOW)
    project.commit()
    project.propose()
    project.write("util.py", "N = 2\n")
    project.write("kernel.py", USES + FAST)
    project.bench()
    async with driving(project.root, size=(80, 24)) as app:
        await app.opens("DecisionForm", "d")
        await app.press("shift+tab", "down", "space")
        await app.sees("util.py  you left it out")
        await app.sees("Benchmark again")
        await app.press("tab", "right", "tab")
        await app.type("no gain")
        await app.press("tab")
        await app.type("never")
        await app.opens("HomeScreen", "ctrl+s")
    assert (project.read("kernel.py"), project.read("util.py")) == (USES + SLOW, "N = 2\n")
