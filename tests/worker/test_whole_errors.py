"""An output's errors as a whole: their share, their bias and their RMS."""

import pytest
from gating import cautions_of, check, compare, fault_of, spec
from threaded import runner_in_a_thread  # noqa: F401

from ktui.model.gate import Fault
from ktui.runs.folder import RunFolder

ATTENTION = spec(
    "*(randn(1, 2, 256, 64).bfloat16() for _ in range(3))",
    "F.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True).to(q.dtype)",
    "LAYOUTS = ()",
    arguments="q, k, v",
)
FLASH = """
    def run(q, k, v):
        hidden = torch.ones(256, 256, dtype=torch.bool, device=q.device).triu(1)
        scores = (q.float() @ k.float().mT / 8).masked_fill(hidden, -torch.inf)
        weights = (scores - scores.amax(-1, keepdim=True)).exp()
        y = weights.bfloat16().float() @ v.float() / weights.sum(-1, keepdim=True)
        return y.bfloat16()
"""


@pytest.mark.parametrize("seed", range(6))
def test_causal_attention_in_bf16_passes_on_every_seed(project, device, seed):
    assert cautions_of(check(project, FLASH, ATTENTION, seed=seed)) == []


def test_one_garbage_row_among_the_smallest_fails(project, device):
    kernel = FLASH.replace("return y", "y[0, 1, 255] = y[0, 1, 254]\n        return y")
    run = check(project, kernel, ATTENTION)
    assert fault_of(run) is Fault.MISMATCH
    assert run.problem.errors.worst.index[:3] == (0, 1, 255)


FP8 = spec("randn(8, 1024)", "(x * 64).clamp(-448, 448).to(torch.float8_e4m3fn)")
QUANTISERS = {
    "a bias of -": "x * 64 * 0.97",
    "flushed to zero": "(x * 64).where(x.abs() > 0.02, 0)",
}


def quantiser(scaled):
    return f"def run(x): return ({scaled}).clamp(-448, 448).to(torch.float8_e4m3fn)"


@pytest.mark.parametrize("words", QUANTISERS)
def test_an_fp8_quantiser_that_scales_or_flushes_is_refused(project, device, words):
    run = check(project, quantiser(QUANTISERS[words]), FP8)
    assert fault_of(run) is Fault.MISMATCH
    assert words in run.problem.message


def test_an_fp8_quantiser_may_round_to_bf16_on_the_way(project, device):
    assert cautions_of(check(project, quantiser("x.bfloat16() * 64"), FP8)) == []


BF16 = spec("randn(8, 1024)", "(x * 3).bfloat16()")


def test_truncating_gets_the_caution_bias(project, device):
    kernel = "def run(x): return ((x * 3).view(torch.int32) & -65536).view(x.dtype).bfloat16()"
    run = check(project, kernel, BF16)
    assert cautions_of(run) == [("bias", "output")]
    assert -0.004 < run.cases[0].gate.accuracy[0].bias < -0.002


def test_errors_that_are_each_within_the_tolerance_may_be_too_large_together(project, device):
    kernel = "def run(x): return (x * 3 * (1 + 0.018 * (x * 1e3).sin().sign())).bfloat16()"
    run = check(project, kernel, BF16)
    assert fault_of(run) is Fault.MISMATCH
    assert "RMS error of output" in run.problem.message


def test_less_exact_is_said_of_the_candidate_and_not_of_the_baseline(shop, device):
    source = spec("randn(16, 512).bfloat16()", "x.sum(0)")
    exact = "def run(x): return x.float().sum(0).bfloat16()"
    rough = "def run(x): return sum(x.repeat(2, 1) / 2)"
    assert cautions_of(compare(shop, rough, source, exact)) == [("less-exact", "output")]
    assert cautions_of(compare(shop, exact, source, rough)) == []


CODES = spec("randn(1000)", "(x * 20).round().clamp(-99, 99).to(torch.int8)")


@pytest.mark.parametrize(
    "count, steps, fault", [(10, 1, None), (11, 1, Fault.MISMATCH), (1, 2, Fault.MISMATCH)]
)
def test_one_step_allows_that_share_and_that_distance(project, device, count, steps, fault):
    kernel = f"""
        from spec import reference
        def run(x):
            y = reference(x)
            y[:{count}] += {steps}
            return y
    """
    assert fault_of(check(project, kernel, CODES + "TOLERANCE = {'one_step': 0.01}")) is fault


def test_the_report_states_the_tolerance_in_force_and_who_set_it(project):
    source = spec(
        "randn(2048)", "x * 3, x.sin()", "TOLERANCE = [{'rtol': 0.02, 'atol': 0.5}, None]"
    )
    run = check(project, "from spec import reference as run", source)
    derived = run.cases[0].gate.accuracy[1]
    report = RunFolder(project.kernel.runs_folder / run.id).report.read_text().replace("\\", "")
    assert "| output[0] | rtol 0.02, atol 0.5 | the spec |" in report
    assert f"| output[1] | rtol {derived.rtol:.2g}, atol {derived.atol:.2g} | ktui |" in report
    # What is reported is what holds.
    for share, fault in (0.5, None), (2, Fault.MISMATCH):
        kernel = f"def run(x): return x * 3, x.sin() + {share * derived.atol}"
        assert fault_of(check(project, kernel, source + "DRAWS = ()")) is fault
