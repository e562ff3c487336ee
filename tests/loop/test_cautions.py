"""How cautions, and checks that cannot be made here, bear on a decision."""

from dataclasses import replace

import pytest
from budgets import PATIENT_S
from gating import cautions_of, check, commit_baseline, fault_of, measure_edit, spec
from places import DATA
from threaded import runner_in_a_thread  # noqa: F401

from ktui.errors import KtuiError
from ktui.loop.decide.decision import decide
from ktui.loop.decide.review import review
from ktui.model.gate import Fault
from ktui.model.memory import Outcome

SINE = spec("randn(64, 64)", "x.sin()")
KEPT_BUFFER = "kept.setdefault(x.shape, torch.empty_like(x))"
DENSE = "x.as_strided(x.shape, (64, 1))"


def sine(passes, read="x", out="None"):
    return f"""
        kept = {{}}
        def run(x):
            for _ in range({passes}):
                y = torch.sin({read}, out={out})
            return y
    """


def speed_up(project, old, new, source=SINE):
    commit_baseline(project, old, source)
    return measure_edit(project, new, budget=PATIENT_S)


def test_a_new_caution_withholds_the_recommendation_and_is_logged(project):
    run = speed_up(project, sine(32), sine(1, out=KEPT_BUFFER))
    assert (run.confirmed, [each.is_new for each in run.cautions]) == (True, [True])
    weighed = review(project.state)
    assert (weighed.recommended, weighed.keep_blocker) == (Outcome.SHELVE, None)
    assert "shared-output" in weighed.because
    with pytest.raises(KtuiError):
        decide(project.kernel, Outcome.KEEP, "")
    assert "needs a reason" in project.ktui("decide", "scale", "keep", "--dry-run").stdout
    decide(project.kernel, Outcome.KEEP, "Every caller copies the result")
    (decision,) = project.memory.decisions
    assert decision.against_recommendation
    assert dict(decision.fields)["Cautions"].startswith("shared-output: Every call returns output")


def test_a_caution_that_the_baseline_has_too_withholds_nothing(project):
    speed_up(project, sine(32, out=KEPT_BUFFER), sine(1, out=KEPT_BUFFER))
    assert review(project.state).recommended is Outcome.KEEP
    decide(project.kernel, Outcome.KEEP, "")
    assert "The baseline has this too" in dict(project.memory.decisions[0].fields)["Cautions"]


@pytest.mark.parametrize("read, recommended", [("x", Outcome.SHELVE), (DENSE, Outcome.KEEP)])
def test_a_checks_layout_caution_reaches_the_review(project, read, recommended):
    check(project, sine(32, read), SINE)
    assert cautions_of(speed_up(project, sine(32, read), sine(1, DENSE))) == []
    project.check()
    weighed = review(project.state)
    assert [each.subject for each in weighed.cautions] == ["sliced", "transposed"]
    assert weighed.recommended is recommended


def test_a_caution_of_an_earlier_edit_is_dropped(project):
    speed_up(project, sine(32), sine(1))
    assert cautions_of(check(project, sine(1, DENSE), SINE))
    check(project, sine(1), SINE)
    weighed = review(project.state)
    assert (weighed.cautions, weighed.recommended) == ((), Outcome.KEEP)


def test_what_the_interpreter_cannot_judge_does_not_block_a_keep(project, tmp_path):
    """The kernel takes Triton's way only while a file is there, as if on another machine."""
    elsewhere = tmp_path / "elsewhere"
    in_triton = (DATA / "gate/bf16-triton/kernel.py").read_text()
    source = spec("randn(256).bfloat16(), randn(256).bfloat16()", "x + y", arguments="x, y")
    old = "def run(x, y): return [x + y for _ in range(64)][0]"
    new = (
        f"{in_triton}\nimport os\nrun = good if os.path.exists({str(elsewhere)!r}) else torch.add\n"
    )
    measured = speed_up(project, old, new, source)
    elsewhere.touch()
    run = project.check()
    assert (fault_of(run), run.candidate_is_wrong) == (Fault.SETUP, False)
    assert "cannot be checked here" in run.problem.message
    assert "bf16" in run.problem.message
    decide(project.kernel, Outcome.KEEP, "")
    assert project.memory.decisions[0].run == measured.id


def test_the_interpreter_still_refuses_a_wrong_kernel_in_fp32(project):
    in_triton = (DATA / "gate/bf16-triton/kernel.py").read_text()
    source = spec("randn(256), randn(256)", "x - y", arguments="x, y")
    assert fault_of(check(project, in_triton, source, "good")) is Fault.MISMATCH


def test_the_command_line_prints_the_cautions_of_a_decision(project):
    speed_up(project, sine(32), sine(1, DENSE))
    check(project, sine(1, DENSE), SINE)
    assert "! layout: With args[0] sliced" in project.ktui("decide", "scale", "keep").stdout


@pytest.mark.parametrize(
    ("failed_on", "passed_on", "still_blocks"),
    [("cpu", "cuda", False), ("cpu", "cpu", True), ("cuda", "cuda", True)],
)
def test_only_a_pass_on_a_gpu_undoes_a_failure_without_one(
    project, tmp_path, failed_on, passed_on, still_blocks
):
    mended = tmp_path / "mended"
    kernel = f"import os\nrun = torch.sin if os.path.exists({str(mended)!r}) else torch.cos"
    failed = check(project, kernel, SINE)
    mended.touch()
    passed = project.check()
    assert (fault_of(failed), fault_of(passed)) == (Fault.MISMATCH, None)
    state = project.state
    vars(state)["runs"] = tuple(
        replace(run, environment=replace(run.environment, device=device))
        for run, device in ((failed, failed_on), (passed, passed_on))
    )
    assert (state.wrong_run is not None) is still_blocks
