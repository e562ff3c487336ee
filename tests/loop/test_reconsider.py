"""Dead ends in the loop: recall, retries, repeated patches, conditions and the brief."""

import pytest
from driving import driving
from projects import BRIEF, FAST, SLOWER, SPEC
from threaded import runner_in_a_thread  # noqa: F401

from ktui.loop.decide.decision import decide
from ktui.loop.remember import notes
from ktui.loop.remember.reconsider import reminders
from ktui.loop.setup import init_kernel
from ktui.memory.labels import Field
from ktui.memory.store import editing
from ktui.model.memory import Outcome, Section


def abandon(project, text, *more):
    arguments = (
        "abandon",
        "scale",
        text,
        "--reason",
        "no gain",
        *(more or ("--reconsider-if", "later")),
    )
    return project.json(*arguments)["id"]


def test_status_marks_a_direction_when_its_condition_comes_true(project):
    project.bench(options=BRIEF)
    bottleneck = notes.add_bottleneck(project.kernel, "spills")
    first = abandon(project, "Cap registers", "--checked-by", "B1 resolved")
    second = abandon(project, "Split-K", "--reconsider-if", "case added")

    def marked():
        (kernel,) = project.json("status")["kernels"]
        return {
            each["id"]: each["because"]
            for each in kernel["abandoned"]
            if each["worth_another_look"]
        }

    assert marked() == {}
    notes.resolve_bottleneck(project.kernel, project.memory.bottlenecks[0], True)
    project.write("spec.py", SPEC + "CASES['skinny'] = {'n': 8}")
    project.check()
    assert marked() == {first: f"{bottleneck} is resolved", second: "skinny was added"}
    assert "worth another look" in project.ktui("status").stdout


def test_a_test_broken_by_hand_is_reported_and_not_taken_for_true(project):
    direction = abandon(project, "Split-K")
    with editing(project.kernel.memory_path) as edit:
        edit.document.set_fields(Section.ABANDONED, direction, {Field.TEST: "when it rains"})
    assert reminders(project.state)[direction].unreadable
    assert not project.json("status")["kernels"][0]["abandoned"][0]["worth_another_look"]


@pytest.mark.recorded
def test_recall_warns_of_this_kernels_dead_ends_and_only_hints_at_anothers(project):
    stores = abandon(project, "float4 stores for C in the epilogue")
    other = init_kernel(project.root, "other", "kernel.py:scale", "spec.py", None)
    notes.abandon(other, "Fully unroll the outer K loop", "code grew", "K is small")
    ideas = ["write the result back with STG.128", "float4 loads for B", "把最外层 K 循环完全展开"]
    repeat, near, hinted = project.json("recall", "scale", *ideas)["results"]
    assert [each["warn"] for each in (repeat, near, hinted)] == [True, False, False]
    assert repeat["matches"][0]["id"] == near["matches"][0]["id"] == stores
    assert [hint["kernel"] for hint in hinted["hints"]] == ["other"]
    project.json("propose", "scale", ideas[2], "--evidence", project.bench().id, "--expect", "5")


@pytest.mark.parametrize(
    ("answer", "link"),
    [(["--retry-because", "K is small now"], "Retries"), (["--different-idea"], "Differs from")],
)
@pytest.mark.recorded
def test_either_answer_to_a_repeat_is_logged_and_linked(project, answer, link):
    old = abandon(project, "Fully unroll the outer K loop")
    propose = [
        "propose",
        "scale",
        "把最外层 K 循环完全展开",
        "--evidence",
        project.bench().id,
        "--expect",
        "5",
    ]
    assert "no gain" in project.json(*propose, status=1)["error"]
    project.json(*propose, *answer)
    techniques = project.memory.hypothesis.techniques
    project.write("kernel.py", FAST)
    project.bench()
    decide(project.kernel, Outcome.KEEP, "")
    fields = dict(project.memory.decisions[0].fields)
    assert (fields[link], fields["Techniques"]) == (old, ", ".join(techniques))
    assert bool(project.memory.standing_directions) == (link == "Differs from")


@pytest.mark.recorded
def test_a_correction_of_the_techniques_is_stored_with_the_direction(project):
    known = [each["id"] for each in project.json("techniques")["techniques"]]
    propose = ["propose", "scale", "my trick", "--evidence", project.bench().id, "--expect", "5"]
    assert "no technique nope" in project.json(*propose, "--technique", "nope", status=2)["error"]
    project.json(*propose, "--technique", known[0])
    decide(project.kernel, Outcome.SHELVE, "no time", "later")
    assert project.memory.directions[0].techniques == (known[0],)


RESPELT = """\
def scale(x):
    # again
    for step in range( 32 ):
        out = (x * 2) + 1
    return out
"""


@pytest.mark.recorded
def test_an_abandoned_patch_is_recognised_before_it_is_measured_again(project):
    project.attempt(SLOWER, "More passes")
    decide(project.kernel, Outcome.DISCARD, "four times slower", "never")
    project.propose("Something else entirely")
    project.write("kernel.py", RESPELT)
    assert "four times slower" in project.ktui("bench", "scale", "--detach").stderr


@pytest.mark.recorded
async def test_the_app_asks_before_measuring_an_abandoned_patch(project):
    project.attempt(SLOWER, "More passes")
    decide(project.kernel, Outcome.DISCARD, "four times slower", "never")
    project.write("kernel.py", RESPELT)
    async with driving(project.root, (80, 24)) as app:
        await app.opens("Picker", "b")
        assert "This edit is the patch of A1" in app.text
        await app.opens("HomeScreen", "enter")
        assert len(project.state.folders) == 2
        await app.opens("RunScreen", "b", "j", "enter")
        await app.sees("REGRESSION")


@pytest.mark.recorded
async def test_a_condition_is_chosen_in_the_form_and_one_key_takes_the_direction_up_again(project):
    notes.add_bottleneck(project.kernel, "spills")
    project.attempt(SLOWER, "More passes")
    async with driving(project.root, (80, 24)) as app:
        await app.opens("DecisionForm", "d")
        await app.press("tab", *"slow", "tab", "tab", "enter", "end", "up", "enter")
        await app.opens("HomeScreen", "ctrl+s")
        await app.press("3", "x")
        await app.sees("worth another look A1")
        await app.opens("HypothesisForm", "5", "R")
        await app.sees("is resolved")
        await app.opens("HomeScreen", "ctrl+s")
        await app.sees("benchmark the edit")
        assert "worth another look" not in app.text
    assert project.memory.hypothesis.retries == (project.memory.directions[0].id,)
    assert project.read("kernel.py") == SLOWER


@pytest.mark.recorded
async def test_the_form_shows_why_it_matched_and_its_techniques_can_be_corrected(project):
    notes.abandon(project.kernel, "Fully unroll the outer K loop", "code grew", "K is small")
    project.bench()
    async with driving(project.root) as app:
        await app.opens("HypothesisForm", "h")
        await app.type("把最外层 K 循环完全展开")
        await app.sees("Matched by")
        await app.opens("TechniqueForm", "tab", "9", "tab", "tab", "tab", "enter")
        await app.press("tab", "space", "shift+tab")
        await app.type("cuda graph")
        await app.press("tab", "space")
        await app.opens("HypothesisForm", "ctrl+s")
        await app.opens("HomeScreen", "tab", "right", "ctrl+s")
    (technique,) = project.memory.hypothesis.techniques
    assert "graph" in technique


@pytest.mark.recorded
def test_the_brief_stays_short_and_puts_ripe_directions_first(project):
    ripe = abandon(project, "the oldest <b>idea</b>", "--checked-by", "another keep")
    with editing(project.kernel.memory_path) as edit:
        for number in range(2, 150):
            edit.document.append_entry(
                Section.ABANDONED, f"A{number}", "idea " * 200, {Field.REASON: "why " * 200}
            )
    project.attempt(FAST)
    decide(project.kernel, Outcome.KEEP, "")
    project.propose("The open one")
    text = project.json("brief", "scale")["brief"]
    assert len(text) < 7000
    assert text.index(ripe) < text.index("worth another look") < text.index("A149")
    assert all(part in text for part in ("The open one", "and 137 more", "spec.py", "\\<b>", "D1-"))
