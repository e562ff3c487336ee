"""What the sanitizer's findings come to in a run. A stand-in prints them, as there is no card."""

import os

import pytest
from gating import write_kernel
from places import DATA
from projects import SPEC
from threaded import runner_in_a_thread  # noqa: F401

from ktui.loop.measure import starting
from ktui.model.gate import Fault, SanitizerOutcome
from ktui.model.run import Status
from ktui.runs.following import Follower
from ktui.runs.runner import sanitizing

RIGHT, WRONG = "def run(x): return x * 2 + 1", "def run(x): return x * 2"
# Its second argument is the tool. An empty file says that the job has run every case.
STAND_IN = '#!/bin/sh\n: > "$2-job.case"\ncat "$(dirname "$0")/$2"\n'


@pytest.fixture
def check(project, monkeypatch):
    monkeypatch.setattr(sanitizing, "_obstacle", lambda _: None)
    monkeypatch.setenv("PATH", f"{project.root}/bin{os.pathsep}{os.environ['PATH']}")
    project.write("bin/compute-sanitizer", STAND_IN).chmod(0o755)

    def with_findings(kernel, **recorded):
        write_kernel(project, kernel)
        for tool in ("memcheck", "racecheck", "initcheck", "synccheck"):
            output = (DATA / "sanitizer" / f"{recorded.get(tool, 'clean')}.txt").read_text()
            project.write(f"bin/{tool}", output.replace("{root}", str(project.root)))
        return Follower(starting.start_check(project.kernel, sanitize=True)).wait()

    return with_findings


def test_a_check_passes_when_all_four_tools_are_clean(check):
    run = check(RIGHT)
    assert run.status is Status.PASS, run.reasons
    assert [each.outcome for each in run.sanitizer] == [SanitizerOutcome.CLEAN] * 4


def test_a_finding_fails_a_kernel_that_passes_the_gate(check):
    run = check(RIGHT, racecheck="race")
    assert (run.status, run.problem.fault, run.problem.line) == (Status.INVALID, Fault.RACE, 18)


def test_a_finding_explains_a_failure_in_the_gate(check):
    problem = check(WRONG, memcheck="past-the-end").problem
    assert (problem.fault, problem.line) == (Fault.OUT_OF_BOUNDS, 26)
    assert "The gate had found: 256 of 256 elements" in problem.message


@pytest.mark.parametrize(
    ("capability", "status", "outcome"),
    [
        ((8, 0), Status.INVALID, SanitizerOutcome.FAULTY),
        ((9, 0), Status.PASS, SanitizerOutcome.INCONCLUSIVE),
    ],
)
def test_an_unwritten_read_is_doubted_where_tma_may_have_written(
    project, check, capability, status, outcome
):
    project.write("spec.py", f"{SPEC}\ntorch.cuda.get_device_capability = lambda: {capability}")
    run = check(RIGHT, initcheck="uninitialised")
    assert run.status is status, run.reasons
    assert {each.tool: each.outcome for each in run.sanitizer}["initcheck"] is outcome
