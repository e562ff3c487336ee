"""The History screen and the documents agree on which decisions can be compared."""

from dataclasses import replace

import pytest
from histories import A100, H100, History

from ktui.documents import publishing
from ktui.loop.history import milestones
from ktui.loop.lineage import Restart
from ktui.model.job import Cache, Regime, Timer


def restarts(project):
    return [step.restart for step in project.state.lineage]


def plotted(project):
    return [each.decision.title for each in milestones(project.state.lineage)]


def progress_svg(project):
    updates = publishing.plan(project.kernel).updates
    return next(each.after for each in updates if each.path.name.endswith("progress.svg"))


@pytest.mark.parametrize(
    "after",
    [
        A100,
        replace(H100, triton="3.7"),
        replace(H100, torch="2.12"),
        replace(H100, driver="580"),
        replace(H100, timer=Timer.EVENTS),
        replace(H100, cache=Cache.WARM),
    ],
)
def test_another_set_up_ends_the_chain_in_the_history_and_in_the_documents(project, after):
    history = History(project)
    history.step("Fuse the passes", 2)
    history.place = after
    history.step("Wider loads", 1.5)
    assert restarts(project) == [None, Restart.OTHER_SETUP]
    assert plotted(project) == ["Wider loads"]
    assert "New set-up" in progress_svg(project)


def test_one_set_up_chains_the_ratios_whichever_host_it_is_on(project):
    history = History(project)
    history.step("Fuse the passes", 2)
    history.place = replace(H100, host="another", uuid="another")
    history.step("Wider loads", 1.5)
    first, second = milestones(project.state.lineage)
    assert first.baseline_us / second.standing_us == pytest.approx(3)
    assert project.state.lineage[-1].standing == pytest.approx(3)
    assert "New set-up" not in progress_svg(project)


def test_another_spec_ends_the_chain(project):
    history = History(project)
    history.step("Fuse the passes", 2)
    project.write("spec.py", project.read("spec.py").replace("randn", "rand"))
    project.commit()
    history.step("Wider loads", 1.5)
    assert restarts(project) == [None, Restart.OTHER_SPEC]
    assert plotted(project) == ["Wider loads"]


def test_a_run_with_a_sustained_case_has_a_document(project, monkeypatch):
    burst_case = History._case
    monkeypatch.setattr(
        History, "_case", lambda *given: replace(burst_case(*given), regime=Regime.SUSTAINED)
    )
    history = History(project)
    history.place = replace(H100, regime=Regime.SUSTAINED)
    history.step("Fuse the passes", 2)
    history.step("Wider loads", 0.9)
    assert "regime sustained" in publishing.plan(project.kernel).updates[0].after
