"""Which errors under Triton's interpreter are the kernel's, and which cannot be judged."""

import pytest
from gating import check, fault_of, spec
from threaded import runner_in_a_thread  # noqa: F401

from ktui.model.gate import Fault

DOUBLED = spec("randn(64)", "x * 2")
RIGHT = """
    import triton, triton.language as tl

    @triton.jit
    def double(x, y):
        places = tl.arange(0, 64)
        tl.store(y + places, tl.load(x + places) * 2)

    def run(x):
        y = torch.empty_like(x)
        double[(1,)](x, y)
        return y
"""
SLIPS = {
    "an unknown name": ("x + places", "x + place"),
    "an unknown function": ("tl.load", "tl.lode"),
    "an unknown keyword": ("x + places", "x + places, msk=places < 64"),
    "a block that is no power of two": ("(0, 64)", "(0, 60)"),
    "shapes that do not fit": ("* 2", "* tl.arange(0, 32)"),
    "a slice": ("y + places", "y + places[:32]"),
}
BEYOND_IT = {
    "assembly": (
        "* 2",
        '+ tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [tl.load(x + places)], '
        "tl.float32, True, 1)",
    ),
    "a timer": ("return y", "return triton.testing.do_bench(lambda: None) and y"),
    "the driver, on import": ("@triton", "triton.runtime.driver.active.utils\n    @triton"),
}


@pytest.mark.parametrize("name", SLIPS)
def test_what_the_compiler_would_refuse_too_is_the_kernels_fault(project, name):
    run = check(project, RIGHT.replace(*SLIPS[name]), DOUBLED)
    assert fault_of(run) in (Fault.RAISED, Fault.COMPILE), run.problem


@pytest.mark.parametrize("name", BEYOND_IT)
def test_what_needs_a_gpu_cannot_be_checked(project, name):
    run = check(project, RIGHT.replace(*BEYOND_IT[name]), DOUBLED)
    assert fault_of(run) is Fault.SETUP, run.problem
    assert "cannot be checked here" in run.problem.message


def test_a_case_that_cannot_be_checked_is_not_shown_as_failed(project):
    check(project, RIGHT.replace(*BEYOND_IT["assembly"]), DOUBLED)
    printed = project.ktui("check", "scale").stdout
    assert "? unchecked" in printed and "✗" not in printed
