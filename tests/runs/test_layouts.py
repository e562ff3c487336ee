"""Trying a kernel on sliced, transposed and offset inputs."""

import pytest
from gating import cautions_of, check, compare, fault_of, spec
from threaded import runner_in_a_thread  # noqa: F401

from ktui.model.gate import Fault
from ktui.model.run import Status

AFFINE = spec("randn(8, 32)", "x * 3 + 1")
RIGHT = "def run(x): return x * 3 + 1"
IGNORES_STRIDES = "def run(x): return x.as_strided(x.shape, (32, 1)) * 3 + 1"
IGNORES_ROW_STRIDE = """
    def run(x):
        return (x.as_strided(x.shape, (32, 1)) if x.stride(1) == 1 else x) * 3 + 1
"""
REFUSES = "def run(x):\n    assert x.is_contiguous()\n    return x * 3 + 1"
CRASHES = """
    import os
    def run(x):
        if x.stride(0) > 32:
            os.abort()
        return x.as_strided(x.shape, (32, 1)) * 3 + 1
"""


def outcomes(run):
    return {each.arrangement.layout.value: each.outcome.value for each in run.layouts}


@pytest.mark.parametrize(
    "kernel, outcome, cautions",
    [
        (RIGHT, "right", []),
        (REFUSES, "refused", []),
        (IGNORES_STRIDES, "wrong", [("layout", "sliced"), ("layout", "transposed")]),
    ],
    ids=["right", "refused", "wrong"],
)
def test_only_a_silent_wrong_answer_gets_a_caution(project, device, kernel, outcome, cautions):
    run = check(project, kernel, AFFINE)
    assert outcomes(run) == {"sliced": outcome, "transposed": outcome, "offset": "right"}
    assert (run.status, cautions_of(run)) == (Status.PASS, cautions)


def test_an_offset_input_is_not_aligned(project, device):
    kernel = "def run(x): return x * 3 + (x.data_ptr() % 16 == 0)"
    assert cautions_of(check(project, kernel, AFFINE)) == [("layout", "offset")]


def test_an_error_for_one_input_does_not_hide_a_wrong_answer_for_another(project, device):
    kernel = """
        def run(x, y):
            assert x.is_contiguous()
            return x * y.as_strided(y.shape, (32, 1))
    """
    run = check(project, kernel, spec("randn(8, 32), randn(8, 32)", "x * y", arguments="x, y"))
    assert run.cautions[0].message.startswith("With args[1] sliced")


def test_a_backward_pass_that_ignores_strides_gets_the_caution(project, device):
    kernel = """
        class run(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x)
                return x.sin()

            @staticmethod
            def backward(ctx, up):
                return up * ctx.saved_tensors[0].as_strided(up.shape, (32, 1)).cos()
    """
    run = check(project, kernel, spec("randn(8, 32, requires_grad=True)", "x.sin()"))
    assert cautions_of(run) == [("layout", "sliced"), ("layout", "transposed")]


def test_a_quick_run_tries_only_what_is_promised(shop, device):
    assert outcomes(compare(shop, IGNORES_STRIDES, AFFINE)) == {}
    run = compare(shop, IGNORES_STRIDES, AFFINE + "LAYOUTS = ('offset',)")
    assert (cautions_of(run), outcomes(run)) == ([], {"offset": "right"})


@pytest.mark.parametrize("kernel", [IGNORES_STRIDES, REFUSES], ids=["wrong", "refused"])
def test_a_broken_promise_fails_even_a_quick_run(shop, device, kernel):
    run = compare(shop, kernel, AFFINE + "LAYOUTS = ('transposed',)")
    assert fault_of(run) is (Fault.RAISED if kernel is REFUSES else Fault.MISMATCH)
    assert "args[0] transposed in memory, which the spec's LAYOUTS promises" in run.problem.message
    assert (run.speedup, run.verdict) == (None, None)


def test_a_spec_may_rule_out_every_other_layout(project):
    run = check(project, IGNORES_STRIDES, AFFINE + "LAYOUTS = ()")
    assert (cautions_of(run), run.layouts) == ([], ())


def test_a_crash_costs_neither_the_figures_nor_the_later_layouts(shop):
    run = compare(shop, CRASHES, AFFINE, full=True)
    assert outcomes(run) == {"sliced": "crashed", "transposed": "wrong", "offset": "right"}
    assert cautions_of(run) == [("layout", "sliced"), ("layout", "transposed")]
    assert "crashes" in run.cautions[0].message
    assert run.speedup.geomean > 0


def test_a_caution_is_new_unless_the_baseline_fails_on_that_layout_too(shop):
    run = compare(shop, IGNORES_STRIDES, AFFINE, IGNORES_ROW_STRIDE, full=True)
    assert {each.subject: each.is_new for each in run.cautions} == {
        "sliced": False,
        "transposed": True,
    }
