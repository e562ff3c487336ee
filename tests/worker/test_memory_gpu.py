"""Guard bands, the sanitizer, layouts and backward passes on a real card."""

import shutil
from textwrap import dedent

import pytest
from compiling import needs_nvcc
from places import DATA
from projects import SPEC, TRITON

from ktui.loop.measure import starting
from ktui.loop.setup import init_kernel
from ktui.model.gate import CautionCode, Fault, LayoutOutcome, SanitizerOutcome
from ktui.model.job import Pass, Regime, Timer
from ktui.model.run import Status, Verdict
from ktui.runs.following import Follower

pytestmark = pytest.mark.gpu

TRAINING_ATTENTION = """
    import torch
    from spec import reference

    CASES = {"2k": {"shape": (2, 8, 2048, 128)}}
    EDGE_CASES = {"ragged": {"shape": (1, 2, 203, 64)}}

    def make_inputs(device, shape):
        return tuple(torch.randn(shape, device=device).bfloat16().requires_grad_() for _ in "qkv")
"""
LARGE = SPEC.replace('{"small": {"n": 256}, "large": {"n": 1024}}', '{"large": {"n": 1 << 22}}')


def check(shop, folder, entry, spec, sanitize=False):
    shutil.copytree(DATA / folder, shop.root, dirs_exist_ok=True)
    shop.start_repository()
    kernel = init_kernel(shop.root, "kernel", entry, spec, None)
    return Follower(starting.start_check(kernel, sanitize=sanitize)).wait()


@needs_nvcc
def test_a_write_past_the_output_fails_the_gate(shop):
    problem = check(shop, "sanitizer", "kernels.cu:writes_past", "spec.py").problem
    assert (problem.fault, problem.case) == (Fault.OUT_OF_BOUNDS, "ragged")
    assert "output, at offset 1000003" in problem.message


@needs_nvcc
@pytest.mark.parametrize(
    ("entry", "spec", "fault", "line"),
    [
        ("kernels.cu:reads_past", "spec.py", Fault.OUT_OF_BOUNDS, 26),
        ("race.cu:ln_race", "race_spec.py", Fault.RACE, 18),
        ("unready.cu:uninit", "spec.py", Fault.UNINITIALISED, 4),
        ("kernels.cu:writes_past", "spec.py", Fault.OUT_OF_BOUNDS, 15),
    ],
)
def test_the_sanitizer_names_the_line(shop, entry, spec, fault, line):
    problem = check(shop, "sanitizer", entry, spec, sanitize=True).problem
    assert (problem.fault, problem.file, problem.line) == (fault, entry.split(":")[0], line), (
        problem
    )


@needs_nvcc
def test_a_kernel_without_a_race_passes_all_four_tools(shop):
    run = check(shop, "sanitizer", "race.cu:ln_ok", "race_spec.py", sanitize=True)
    assert run.status is Status.PASS, run.reasons
    assert [each.outcome for each in run.sanitizer] == [SanitizerOutcome.CLEAN] * 4


def test_torchs_own_attention_trains_and_passes_the_sanitizer(shop):
    shop.write("training.py", TRAINING_ATTENTION)
    run = check(shop, "attention", "kernel.py:good", "training.py", sanitize=True)
    assert run.status is Status.PASS, run.reasons
    assert len(run.cases[0].gate.gradients) == 3


AFTER_A_PRODUCT = """
    import torch

    CASES = {"only": {}}

    def make_inputs(device):
        return (torch.randn(1024, 1024, device=device).bfloat16(),)

    def reference(x):
        return ((x @ x).float() * 2 + 1).to(x.dtype)
"""


def test_reading_what_cublas_has_written_is_no_fault(shop):
    shop.write("product.py", AFTER_A_PRODUCT)
    kernel = TRITON.replace("def run(x):", "def run(x):\n    x = x @ x")
    shop.write("after.py", f"import torch\n{kernel}")
    run = check(shop, "attention", "after.py:run", "product.py", sanitize=True)
    assert run.status is Status.PASS, run.reasons
    assert SanitizerOutcome.NOT_RUN not in {each.outcome for each in run.sanitizer}


@needs_nvcc
def test_a_misaligned_access_in_another_layout_is_only_a_caution(shop):
    shop.write("even.py", SPEC)
    run = check(shop, "sanitizer", "kernels.cu:writes_past", "even.py")
    assert run.status is Status.PASS, run.reasons
    assert [each.outcome for each in run.layouts] == [LayoutOutcome.CRASHED]
    assert [each.topic for each in run.cautions] == [(CautionCode.LAYOUT, "offset")]


def training(forward, backward):
    return f"""
        class Scale(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                for _ in range({forward}):
                    y = x * 2 + 1
                return y

            @staticmethod
            def backward(ctx, upstream):
                for _ in range({backward}):
                    dx = upstream * 2
                return dx

        run = Scale.apply
    """


@pytest.mark.parametrize("timer", [Timer.CUPTI, Timer.EVENTS])
def test_the_backward_row_holds_none_of_the_forward_pass(shop, timer):
    spec = LARGE.replace("device=device", "device=device, requires_grad=True")
    run = shop.compare(
        training(2, 4), spec, training(8, 4), timed_pass=Pass.BOTH, timer=timer, budget=2
    )
    forward, backward = run.cases
    assert forward.speedup.geomean > 2.5, run.reasons
    assert backward.speedup.geomean == pytest.approx(1, abs=0.05)
    assert [each.count for each in backward.candidate_ran.launches] in ([4], [])
    assert forward.candidate.peak_bytes == 3 * 4 << 22


GRAPHED = """
    kept = {}

    def run(x):
        if not kept:
            kept["x"], kept["graph"] = x.clone(), torch.cuda.CUDAGraph()
            with torch.cuda.graph(kept["graph"]):
                kept["y"] = torch.empty_like(x).copy_(kept["x"] * 2 + 1)
        kept["x"].copy_(x)
        kept["graph"].replay()
        return kept["y"].clone()
"""


def test_no_band_is_captured_in_a_kernels_graph(shop):
    run = shop.compare(GRAPHED, LARGE, regime=Regime.BURST)
    assert run.problem is None, run.problem
    assert not any("Fill" in each.name for each in run.cases[0].candidate_ran.launches)


def test_a_kernel_with_a_graph_is_sanitized_with_torchs_cache_on(shop):
    shop.write("graphed.py", f"import torch\n{dedent(GRAPHED)}")
    shop.write("large.py", LARGE)
    run = check(shop, "attention", "graphed.py:run", "large.py", sanitize=True)
    assert run.status is Status.PASS, run.reasons
    doubted = {each.tool for each in run.sanitizer if each.outcome is not SanitizerOutcome.CLEAN}
    assert doubted == {"memcheck", "initcheck"}


def test_a_kernel_compiled_with_cuda_graphs_passes(shop):
    kernel = """
        compiled = torch.compile(lambda x: x.sort()[0] * 0 + x * 2 + 1, mode="reduce-overhead")

        def run(x):
            return compiled(x).clone()
    """
    run = shop.compare(kernel, LARGE, kernel, regime=Regime.BURST)
    assert run.problem is None, run.problem
    assert run.verdict not in (Verdict.FASTER, Verdict.SLOWER)
