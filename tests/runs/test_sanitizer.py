"""compute-sanitizer without a card. A stand-in prints what it did on one, and runs the real job."""

import os
import sys
from textwrap import dedent

import pytest
from places import DATA
from projects import SPEC
from threaded import runner_in_a_thread  # noqa: F401

from ktui.language import Language
from ktui.model.gate import Fault, Invalid, Problem, SanitizerOutcome
from ktui.model.job import SanitizingJob
from ktui.runs.runner.sanitizer import Sanitizer
from ktui.runs.runner.sanitizer_report import errors_in
from ktui.runs.start.staging import Snapshot

RECORDED = DATA / "sanitizer"
TRAINS = """
    import pathlib, torch

    class Scale(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 2 + 1)

        @staticmethod
        def backward(ctx, upstream):
            with open("backward.txt", "a") as file:
                print(len(upstream), file=file)
            return upstream * 2
"""
RUNS_THE_JOB = 'while [ "$1" != application-only ]; do shift; done; shift; "$@"'


def printed(name, root):
    return (RECORDED / f"{name}.txt").read_text().replace("{root}", str(root))


def sanitize(shop, monkeypatch, tool, output, then="", file="kernels.cu", interrupt=lambda: None):
    shop.write("spec.py", SPEC.replace("device=device", "device=device, requires_grad=True"))
    if not (shop.root / file).exists():
        shop.write(file, TRAINS if file.endswith(".py") else (RECORDED / file).read_text())
    shop.write("bin/output", output)
    script = f"#!/bin/sh\ncat '{shop.root}/bin/output'\n{then}\n"
    shop.write("bin/compute-sanitizer", script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{shop.root}/bin{os.pathsep}{os.environ['PATH']}")
    spec = Snapshot.take(shop.root, "spec.py").program(shop.root)
    kernel = Snapshot.take(shop.root, file, "Scale").program(shop.root)
    job = SanitizingJob(spec, kernel, {"small": (), "large": ()}, 1, Language.EN, 100)
    places = shop.root / "scratch", shop.root / "errors.log"
    return Sanitizer(sys.executable, *places, job, interrupt).run([tool])


@pytest.mark.parametrize(
    ("tool", "name", "file", "fault", "line", "words"),
    [
        ("memcheck", "past-the-end", "kernels.cu", Fault.OUT_OF_BOUNDS, 26, "read of size 4"),
        (
            "racecheck",
            "race",
            "race.cu",
            Fault.RACE,
            18,
            "Read access at void center<(bool)1> in race.cu:12",
        ),
        (
            "initcheck",
            "uninitialised",
            "unready.cu",
            Fault.UNINITIALISED,
            4,
            "at adding in unready.cu:4",
        ),
    ],
)
def test_an_error_is_reported_by_its_line_without_waiting_for_the_rest(
    shop, monkeypatch, tool, name, file, fault, line, words
):
    output = printed(name, shop.root).replace("more.cu", file)
    found = sanitize(shop, monkeypatch, tool, output, "exec sleep 999", file)
    problem = found.problem
    assert (problem.fault, problem.file, problem.line) == (fault, file, line)
    assert words in problem.message and f"> {line:>4}" in problem.excerpt
    assert found.results[0].outcome is SanitizerOutcome.FAULTY


@pytest.mark.parametrize(
    ("place", "source", "outcome"),
    [
        ("kernel.py", "import triton.language as tl", SanitizerOutcome.INCONCLUSIVE),
        ("site/triton/language/standard.py", "", SanitizerOutcome.INCONCLUSIVE),
        ("site/library.py", "from triton import jit", SanitizerOutcome.INCONCLUSIVE),
        (
            "kernel.py",
            "import triton\nfrom triton.experimental import gluon",
            SanitizerOutcome.FAULTY,
        ),
        ("kernel.py", "import cutlass.cute as cute  # Not triton.", SanitizerOutcome.FAULTY),
    ],
)
def test_a_race_is_a_fault_only_where_the_author_places_the_barriers(
    shop, monkeypatch, place, source, outcome
):
    shop.write("kernel.py", TRAINS)
    shop.write(place, source)
    output = printed("race", shop.root).replace("race.cu", place)
    found = sanitize(shop, monkeypatch, "racecheck", output, file="kernel.py")
    assert found.results[0].outcome is outcome
    assert (found.problem is None) == (outcome is SanitizerOutcome.INCONCLUSIVE)
    assert "Race reported" in found.results[0].detail


@pytest.mark.parametrize(
    ("cached_as", "reported"), [("kernel.py", "kernel.py"), ("library.py", "/gone/library.py")]
)
def test_triton_code_that_was_compiled_in_a_folder_that_is_gone_is_still_doubted(
    shop, monkeypatch, cached_as, reported
):
    shop.write("kernel.py", "import triton.language as tl\n" * 20)
    output = printed("race", "/gone").replace("race.cu", cached_as)
    found = sanitize(shop, monkeypatch, "racecheck", output, file="kernel.py")
    assert found.results[0].outcome is SanitizerOutcome.INCONCLUSIVE
    output = printed("past-the-end", "/gone").replace("kernels.cu", cached_as)
    assert (
        sanitize(shop, monkeypatch, "memcheck", output, file="kernel.py").problem.file == reported
    )


def test_an_error_in_a_copy_is_a_finding_without_a_line(shop, monkeypatch):
    output = dedent("""\
        ========= COMPUTE-SANITIZER
        ========= Host API memory access error at host access to 0x7f0000000200 of size 16 bytes
        =========     Uninitialized access at 0x7f0000000200 on access by cudaMemcpy source
        =========
        ========= ERROR SUMMARY: 1 error
    """)
    found = sanitize(shop, monkeypatch, "initcheck", output)
    assert (found.shortfall, found.problem.line) == (None, None)
    assert "cudaMemcpy source" in found.problem.message


def test_a_clean_job_has_run_each_case_forward_and_backward(shop, monkeypatch):
    output = printed("no-race", shop.root)
    found = sanitize(shop, monkeypatch, "racecheck", output, RUNS_THE_JOB, "kernel.py")
    assert [(each.outcome, each.cases) for each in found.results] == [
        (SanitizerOutcome.CLEAN, ("small", "large"))
    ]
    assert shop.read("backward.txt").split() == ["256", "1024"]


@pytest.mark.parametrize(
    ("tool", "outcome"),
    [
        ("memcheck", SanitizerOutcome.INCONCLUSIVE),
        ("racecheck", SanitizerOutcome.CLEAN),
    ],
)
def test_a_kernel_that_needs_torchs_cache_gets_it_and_no_pass_from_a_tool_that_it_blinds(
    shop, monkeypatch, tool, outcome
):
    needs_cache = "import os\nassert 'PYTORCH_NO_CUDA_MEMORY_CACHING' not in os.environ\n"
    shop.write("kernel.py", needs_cache + dedent(TRAINS))
    output = printed("clean", shop.root)
    found = sanitize(shop, monkeypatch, tool, output, RUNS_THE_JOB, "kernel.py")
    assert (found.results[0].outcome, found.shortfall, found.problem) == (outcome, None, None)
    assert shop.read("backward.txt").split() == ["256", "1024"]


def test_a_race_in_cublas_hides_none_of_the_kernels_and_is_none_itself(shop, monkeypatch):
    in_cublas = printed("race-in-cublas", shop.root)
    skips_libraries = 'case "$*" in *--kernel-name-exclude*) exit 1;; esac'
    job = f"{skips_libraries}\n{RUNS_THE_JOB}"
    found = sanitize(shop, monkeypatch, "racecheck", in_cublas, job, "kernel.py")
    assert found.results[0].outcome is SanitizerOutcome.CLEAN
    both = in_cublas.partition("========= RACECHECK")[0] + printed("race", shop.root)
    assert sanitize(shop, monkeypatch, "racecheck", both, file="race.cu").problem.line == 18


@pytest.mark.parametrize(("name", "line"), [("beats_cublas", 18), ("center", None)])
def test_a_kernel_that_is_named_like_a_library_is_not_passed_over(shop, monkeypatch, name, line):
    shop.write("race.cu", (RECORDED / "race.cu").read_text().replace("center", name))
    shop.write("report", printed("race", shop.root).replace("center", name))
    on_all_kernels = f'case "$*" in *--kernel-name-exclude*) ;; *) cat {shop.root}/report;; esac'
    problem = sanitize(shop, monkeypatch, "racecheck", "", on_all_kernels, "race.cu").problem
    assert (problem and problem.line) == line


def test_no_errors_from_a_process_that_made_no_call_is_no_pass(shop, monkeypatch):
    found = sanitize(shop, monkeypatch, "memcheck", printed("clean", shop.root))
    assert found.results[0].outcome is SanitizerOutcome.NOT_RUN


def test_a_tool_that_refuses_the_card_is_no_pass_though_the_job_runs(shop, monkeypatch):
    refusal = dedent("""\
        ========= COMPUTE-SANITIZER
        ========= Error: Device not supported.
        =========
        ========= ERROR SUMMARY: 1 error
    """)
    found = sanitize(shop, monkeypatch, "memcheck", refusal, RUNS_THE_JOB, "kernel.py")
    assert found.problem is None
    assert "memcheck. Error: Device not supported." in found.shortfall


def test_a_tool_that_runs_out_of_time_is_no_pass(shop, monkeypatch):
    def interrupt():
        raise Invalid(Problem(Fault.TIMED_OUT, ""))

    found = sanitize(shop, monkeypatch, "memcheck", "", "exec sleep 999", interrupt=interrupt)
    assert "ran out of time" in found.shortfall


def test_an_error_that_is_only_half_printed_does_not_count_yet():
    whole = printed("race", "/project")
    assert errors_in(whole)[0].places == (("/project/race.cu", 18), ("/project/race.cu", 12))
    assert errors_in("\n".join(whole.splitlines()[:3])) == []


def test_without_a_gpu_the_sanitizer_is_never_a_pass(project):
    run = project.json("check", "scale", "--sanitize", status=1)
    assert (run["status"], run["problem"]["fault"]) == ("INVALID", "setup")
    assert "It needs an NVIDIA GPU" in run["reasons"][0]
    assert {each["outcome"] for each in run["sanitizer"]} == {"not-run"}
    assert "--sanitize" in run["command"]
