"""A refusal that an honest kernel can meet names the line of spec that is the way forward."""

import re

import pytest
from gating import check, spec
from threaded import runner_in_a_thread  # noqa: F401

MATRICES = "randn(32, 256), randn(256, 32)"

# Each is a spec, a kernel, and a pattern for the line that the advice gives.
LINES = {
    "mixed precision": (
        spec(MATRICES, "x @ y", arguments="x, y"),
        "def run(x, y): return x.bfloat16().float() @ y.bfloat16().float()",
        r"TOLERANCE = \{.*\}",
    ),
    "mixed precision in one of two outputs": (
        spec("randn(32, 64)", "x * 3, x.softmax(-1)"),
        "def run(x): return x * 3, x.half().float().softmax(-1)",
        r"TOLERANCE = \[None, \{.*\}\]",
    ),
    "mixed precision, with gradients": (
        spec(MATRICES.replace(")", ", requires_grad=True)"), "x @ y", arguments="x, y"),
        "def run(x, y): return x.bfloat16().float() @ y.bfloat16().float()",
        r"TOLERANCE = \{.*\}",
    ),
    "ties that round the other way": (
        spec("randn(8192).bfloat16()", "(x.float() * 2).round().to(torch.int8)"),
        "def run(x): return (x.float() * 2 + 0.5).floor().to(torch.int8)",
        r'TOLERANCE = \{"one_step": .*\}',
    ),
    "a destroyed input": (
        spec("randn(512), randn(512)", "x * y + 1", arguments="x, y"),
        "def run(x, y): return y.mul_(x) + 1",
        r"SCRATCH = \(1,\)",
    ),
    "randomness": (
        spec("randn(512)", "F.dropout(x, 0.5)"),
        "def run(x): return x * 2 * (torch.rand_like(x) < 0.5)",
        r"RANDOM = True",
    ),
}


@pytest.mark.parametrize("name", LINES)
def test_the_advised_line_makes_the_kernel_pass_on_other_inputs_too(project, device, name):
    source, kernel, pattern = LINES[name]
    refused = check(project, kernel, source)
    line = re.search(pattern, refused.problem.advice)
    assert line, refused.problem
    run = check(project, kernel, source + line[0], seed=2)
    assert run.problem is None, (line[0], run.problem)


NAMES = {
    "def canonical(": (
        spec("randn(16, 512).round()", "x.argmax(-1)"),
        "def run(x): return 511 - x.flip(-1).argmax(-1)",
    ),
    ".to(torch.float32)": (spec("randn(512).half()", "x * 3"), "def run(x): return x.float() * 3"),
    "IN_PLACE = (0,)": (spec("randn(512)", "x * 3"), "def run(x): return x.mul_(3)"),
    "narrow DRAWS": (spec("randn(512).abs()", "x.abs() * 3"), "def run(x): return x * 3"),
    "make the reference random too": (
        spec("randn(512)", "x * 3"),
        "def run(x): return x * 3 + torch.randn_like(x)",
    ),
}


@pytest.mark.parametrize("words", NAMES)
def test_the_advice_names_what_to_change(project, words):
    source, kernel = NAMES[words]
    assert words in check(project, kernel, source).problem.advice


def test_a_kernel_that_is_plainly_wrong_is_offered_no_tolerance(project):
    run = check(project, "def run(x): return x * 2", spec("randn(512)", "x * 3"))
    assert (run.candidate_is_wrong, run.problem.advice) == (True, "")
