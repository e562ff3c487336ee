"""An edit that was measured before it was proposed."""

from dataclasses import replace
from functools import partial

import pytest
from desks import lines
from projects import FAST, SLOW, SLOWER, WRONG

from ktui import api
from ktui.errors import Refusal
from ktui.storage import files

pytestmark = pytest.mark.recorded


def propose(project, run, *options):
    return project.json(
        "propose", "scale", "An idea", "--evidence", run.id, "--expect", "9", *options
    )


def test_a_faster_edit_becomes_a_keep_with_no_new_run(project):
    project.write("kernel.py", FAST)
    run = project.bench()
    assert propose(project, run)["after_the_fact"]
    assert api.status(project.kernel).step == "decide"
    assert project.json("decide", "scale", "keep")["run"] == run.id
    assert (len(project.state.runs), project.git("show", "HEAD:kernel.py")) == (1, FAST.strip())
    assert api.status(project.kernel).decisions[0].after_the_fact
    assert f"- Proposed after the fact: {run.id}" in project.kernel.memory_path.read_text()
    assert project.state.lineage[0].run == run
    project.json("docgen", "scale")
    assert "predicted" not in project.read("docs/kernel-opt/scale.md")


def test_a_slower_edit_is_discarded_and_then_warned_of(project):
    project.write("kernel.py", SLOWER)
    propose(project, project.bench())
    api.decide(project.kernel, "discard", reason="slower", reconsider_if="never")
    assert project.read("kernel.py") == SLOW
    project.write("kernel.py", SLOWER)
    with pytest.raises(Refusal, match="It repeats A1"):
        api.propose(project.kernel, "Other words", evidence=project.bench().id, expect=9)


def test_the_bar_holds_whatever_the_run_was_given(project):
    project.configure("bar_percent = 5000")
    project.write("kernel.py", FAST)
    run = api.bench(project.kernel, bar=3).wait()
    api.propose(project.kernel, "An idea", evidence=run.id, expect=6000)
    assert api.review(project.kernel).recommended == "discard"


def test_the_gate_holds(project):
    evidence = project.bench()
    project.write("kernel.py", WRONG)
    project.bench()
    propose(project, evidence)
    with pytest.raises(Refusal, match="A wrong kernel can never be kept"):
        api.decide(project.kernel, "keep", reason="I insist")


def test_the_latest_run_of_the_edit_counts_whichever_is_cited(project):
    project.write("kernel.py", FAST)
    first, second = project.bench(), project.bench()
    files.write_json(project.state.folder(second.id).record, replace(second, confirmed=False))
    propose(project, first)
    review = api.review(project.kernel)
    assert (review.run.id, review.recommended) == (second.id, "shelve")


def test_an_edit_after_the_run_needs_another(project):
    project.write("kernel.py", FAST)
    propose(project, project.bench())
    project.write("kernel.py", FAST + "# more\n")
    with pytest.raises(Refusal, match="has changed since"):
        api.decide(project.kernel, "keep")


def test_an_edit_made_since_the_evidence_is_the_change(project):
    evidence = project.bench()
    project.write("kernel.py", FAST)
    opened = propose(project, evidence)
    assert (opened["after_the_fact"], opened["edited"][0]["belonging"]) == (False, "change")


@pytest.mark.parametrize(
    ("source", "options", "belonging"),
    [
        (SLOW + "# a note\n", (), "older"),
        (SLOW + "# a note\n", ("--take", "kernel.py"), "change"),
        (FAST, ("--leave", "kernel.py"), "older"),
    ],
)
def test_other_edits_stay_out_unless_the_user_says_otherwise(project, source, options, belonging):
    project.write("kernel.py", source)
    assert propose(project, project.bench(), *options)["edited"][0]["belonging"] == belonging


def test_what_the_evidence_had_already_stays_older_in_the_same_file(desk):
    desk.begin(kernel=lines())
    desk.write("kernel.py", lines((1, "0  # other work")))
    evidence = desk.measure()
    desk.write("kernel.py", lines((1, "0  # other work"), (10, 5)))
    assert propose(desk, evidence)["edited"][0]["has_older_edit"]
    desk.discard()
    assert desk.read("kernel.py") == lines((1, "0  # other work"))


def test_an_edit_with_no_gain_is_asked_about_and_then_logged_with_its_run(project):
    project.write("kernel.py", SLOW + "# a try\n")
    run = project.bench()
    propose(project, run)
    drop = partial(api.decide, project.kernel, "discard", reason="no gain", reconsider_if="never")
    with pytest.raises(Refusal, match="older than the hypothesis"):
        drop()
    assert "below threshold" in drop(take="kernel.py").result
    assert (project.read("kernel.py"), project.memory.decisions[0].after_the_fact) == (SLOW, run.id)


@pytest.mark.parametrize("when", ["as it is proposed", "afterwards"])
def test_a_measured_edit_that_was_committed_is_offered_but_not_taken_unasked(project, when):
    project.write("kernel.py", FAST)
    run = project.bench()
    project.git("commit", "--quiet", "-m", "faster", "kernel.py")
    if when == "afterwards":
        said = project.ktui("propose", "scale", "An idea", "--evidence", run.id, "--expect", "9")
        assert "is committed, and stays out" in said.stdout and project.state.change.own == ()
        api.change(project.kernel, take="kernel.py")
    else:
        propose(project, run, "--take", "kernel.py")
    assert api.decide(project.kernel, "keep").run == run.id
    assert project.memory.decisions[0].after_the_fact == run.id
