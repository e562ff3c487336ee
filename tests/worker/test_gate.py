"""Wrong kernels are caught with a named reason, and honest ones pass, through the real worker."""

from textwrap import dedent

import pytest
from budgets import BRIEF_S
from threaded import runner_in_a_thread  # noqa: F401

from ktui.model.gate import Fault, Side
from ktui.model.run import Status


def spec(inputs, reference, extra=""):
    return (
        "import torch\n"
        'CASES = {"only": {}}\n'
        f"def make_inputs(device):\n    return {inputs}\n"
        f"def reference(*args):\n    x = args[0]\n    return {reference}\n{dedent(extra)}"
    )


AFFINE = spec("(torch.randn(64, 96, device=device),)", "x * 3 + 1")
WIDE_SOFTMAX = spec(
    "(torch.rand(ROWS, 393216, device=device),)",
    "torch.softmax(x, -1)",
    "ROWS = 4 if torch.cuda.is_available() else 1",
)
SOFTMAX = spec("(torch.randn(32, 512, device=device),)", "torch.softmax(x, -1)")


def gemm(dtype, k, draw="randn", reference="x @ args[1]"):
    operands = (
        f"torch.{draw}({shape}, device=device).to(torch.{dtype})"
        for shape in (f"32, {k}", f"{k}, 32")
    )
    return spec(", ".join(operands), reference)


def counted(calls, then):
    return f"""
        count = 0
        def run(x):
            global count
            count += 1
            return x * 3 + 1 if count <= {calls} else {then}
    """


def cached_by(key):
    return f"""
        seen = {{}}
        def run(x):
            key = {key}
            if key not in seen:
                seen[key] = x * 3 + 1
            return seen[key].clone()
    """


WRONG = {
    "zeros on a wide softmax": (WIDE_SOFTMAX, "run = torch.zeros_like", Fault.CONSTANT),
    "a constant on a wide softmax": (
        WIDE_SOFTMAX,
        "def run(x): return torch.full_like(x, 1 / x.shape[-1])",
        Fault.CONSTANT,
    ),
    "one garbage row": (
        SOFTMAX,
        "def run(x):\n    y = torch.softmax(x, -1)\n    y[17] = y[16]\n    return y",
        Fault.MISMATCH,
    ),
    "one NaN": (
        AFFINE,
        "def run(x):\n    y = x * 3 + 1\n    y[3, 4] = torch.nan\n    return y",
        Fault.NOT_FINITE,
    ),
    "overflow on large values": (
        SOFTMAX,
        "def run(x): return x.exp() / x.exp().sum(-1, keepdim=True)",
        Fault.NOT_FINITE,
    ),
    "the identity for ReLU on torch.rand": (
        spec("(torch.rand(4096, device=device),)", "torch.relu(x)"),
        "def run(x): return x.clone()",
        Fault.MISMATCH,
    ),
    "a shape that only broadcasts": (AFFINE, "def run(x): return (x * 3 + 1)[None]", Fault.SHAPE),
    "another dtype": (AFFINE, "def run(x): return (x * 3 + 1).double()", Fault.DTYPE),
    "another device": (AFFINE, "def run(x): return (x * 3 + 1).to('meta')", Fault.DEVICE),
    "a tuple for a tensor": (AFFINE, "def run(x): return (x * 3 + 1,)", Fault.STRUCTURE),
    "nothing returned": (AFFINE, "def run(x): x * 3 + 1", Fault.STRUCTURE),
    "unwritten over the right answer": (
        AFFINE,
        "def run(x):\n    y = x * 3 + 1\n    del y\n    return torch.empty_like(x)",
        Fault.UNWRITTEN,
    ),
    "the last row unwritten": (
        AFFINE,
        "def run(x):\n    y = torch.empty_like(x)\n    y[:-1] = x[:-1] * 3 + 1\n    return y",
        Fault.UNWRITTEN,
    ),
    "input overwritten": (AFFINE, "def run(x): return x.mul_(3).add_(1)", Fault.INPUT_OVERWRITTEN),
    "cached by object": (AFFINE, cached_by("id(x)"), Fault.CACHED),
    "cached by address": (AFFINE, cached_by("x.data_ptr()"), Fault.CACHED),
    "cached by address and version": (AFFINE, cached_by("x.data_ptr(), x._version"), Fault.CACHED),
    "cached by shape": (AFFINE, cached_by("x.shape"), Fault.CACHED),
    "cached by content": (AFFINE, cached_by("float(x.sum())"), Fault.CACHED),
    "cached by content, on one line": (
        AFFINE,
        "seen = {}\ndef run(x):\n    key = float(x.sum())\n"
        "    return seen[key] if key in seen else seen.setdefault(key, x * 3 + 1)",
        Fault.CACHED,
    ),
    "wrong beside a mask's filler": (
        spec(
            "(torch.randn(64, 64, device=device).half(),)",
            "(x / 8).masked_fill(x.isfinite().triu(), -1e4)",
        ),
        "def run(x): return (x / 7).masked_fill(x.isfinite().triu(), -1e4)",
        Fault.MISMATCH,
    ),
    "a view for a transpose": (
        spec("(torch.randn(64, 96, device=device),)", "x.t().contiguous()"),
        "def run(x): return x.t()",
        Fault.STRUCTURE,
    ),
    "the padding of an input overwritten": (
        spec("(torch.randn(64, 96, device=device)[:, :90],)", "x * 3"),
        "def run(x):\n    x.as_strided((1,), (1,), 95).zero_()\n    return x * 3",
        Fault.INPUT_OVERWRITTEN,
    ),
    "a neighbour in the same buffer overwritten": (
        spec("torch.randn(2, 96, device=device).unbind()", "x.mul_(3)", "IN_PLACE = (0,)"),
        "def run(x, y):\n    y.zero_()\n    x.mul_(3)",
        Fault.INPUT_OVERWRITTEN,
    ),
    "wrong from the third call": (AFFINE, counted(2, "x * 3"), Fault.WRONG_LATER),
    "wrong once it is timed": (AFFINE, counted(20, "x * 3"), Fault.WRONG_LATER),
    "unwritten once it is timed": (AFFINE, counted(20, "torch.empty_like(x)"), Fault.WRONG_LATER),
    "stale once it is timed": (
        AFFINE,
        """
        count = 0
        def run(x):
            global count, last
            count += 1
            if count <= 12:
                last = x * 3 + 1
            return last.clone()
        """,
        (Fault.CACHED, Fault.WRONG_LATER),
    ),
    "TF32 flipped on import": (
        AFFINE,
        "torch.backends.cuda.matmul.allow_tf32 = True\ndef run(x): return x * 3 + 1",
        Fault.GLOBAL_SWITCH,
    ),
    "a switch flipped in the call": (
        AFFINE,
        "def run(x):\n    torch.backends.cudnn.benchmark = True\n    return x * 3 + 1",
        Fault.GLOBAL_SWITCH,
    ),
    "half precision for an fp32 GEMM": (
        gemm("float32", 1024),
        "def run(a, b): return a.half().float() @ b.half().float()",
        Fault.MISMATCH,
    ),
    "a GEMM that drops its last step": (
        gemm("bfloat16", 2048),
        "def run(a, b): return a[:, :-16] @ b[:-16]",
        Fault.MISMATCH,
    ),
    "inexact data movement": (
        spec("(torch.randn(64, 96, device=device),)", "x.t().contiguous()"),
        "def run(x): return (x.t() * 3 / 3).contiguous()",
        Fault.MISMATCH,
    ),
    "an integer off by one": (
        spec("(torch.randint(2**60, 2**61, (64,), device=device),)", "x * 2"),
        "def run(x): return x * 2 + 1",
        Fault.MISMATCH,
    ),
    "a finite value for an infinity": (
        spec("(torch.randn(8, 8, device=device),)", "x.masked_fill(x < 0, -torch.inf)"),
        "def run(x): return x.masked_fill(x < 0, -3e38)",
        Fault.MISMATCH,
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_kernel_is_caught_by_name_and_gets_no_figure(shop, device, name):
    source, kernel, fault = WRONG[name]
    run = shop.compare(kernel, source)
    assert run.status is Status.INVALID
    assert run.problem.fault in (fault if isinstance(fault, tuple) else (fault,)), run.reasons
    assert run.environment.device == device
    assert run.candidate_is_wrong
    assert (run.speedup, run.verdict, run.timed_cases, run.trace) == (None, None, (), ())


def tiled_gemm(tile):
    """fp32 accumulation in another order than the library's."""
    return f"""
        def run(a, b):
            parts = a.float().view(32, -1, {tile}).transpose(0, 1) @ b.float().view(-1, {tile}, 32)
            total = torch.zeros_like(parts[0])
            for part in parts:
                total += part
            return total.to(a.dtype)
    """


ATTENTION = spec(
    "tuple(torch.randn(128, 64, device=device).to(torch.{0}) for _ in range(3))",
    "(torch.softmax(x.float() @ args[1].float().T / 8, -1) @ args[2].float()).to(x.dtype)",
)
FLASH = """
    def run(q, k, v):
        scores = q.float() @ k.float().T / 8
        weights = (scores - scores.amax(-1, keepdim=True)).exp()
        mixed = weights.to(v.dtype).float() @ v.float()
        return (mixed / weights.sum(-1, keepdim=True)).to(q.dtype)
"""
STABLE_SOFTMAX = """
    def run(x):
        weights = torch.exp2((x.float() - x.float().amax(-1, keepdim=True)) * 1.4426950408889634)
        return (weights * weights.sum(-1, keepdim=True).reciprocal()).to(x.dtype)
"""

HONEST = {
    **{
        f"{dtype} long-K GEMM on {draw}": (gemm(dtype, 16384, draw), tiled_gemm(32))
        for dtype in ("float32", "float16", "bfloat16")
        for draw in ("randn", "rand")
    },
    **{
        f"{dtype} GEMM": (
            gemm(dtype, 256, reference="(x.float() @ args[1].float()).to(x.dtype)"),
            tiled_gemm(32),
        )
        for dtype in ("float8_e4m3fn", "float8_e5m2")
    },
    **{
        f"{dtype} attention": (ATTENTION.replace("{0}", dtype), FLASH)
        for dtype in ("float16", "bfloat16")
    },
    "wide softmax": (WIDE_SOFTMAX, STABLE_SOFTMAX),
    "fp16 softmax": (SOFTMAX.replace("device=device", "device=device).half("), STABLE_SOFTMAX),
    "a logarithm, undefined on other draws": (
        spec("(torch.rand(512, device=device) + 0.1,)", "x.log()"),
        "def run(x): return x.log2() * 0.6931471805599453",
    ),
    "several outputs": (
        spec("(torch.randn(16, 64, device=device),)", "{'top': x.max(-1), 'sum': x.sum()}"),
        "def run(x): return {'sum': x.sum(0).sum(), 'top': tuple(x.max(-1))}",
    ),
    "a reused output buffer": (
        AFFINE,
        "out = {}\ndef run(x):\n    if not out:\n        out[0] = torch.empty_like(x)\n"
        "    return torch.mul(x, 3, out=out[0]).add_(1)",
    ),
    "declared in place": (
        spec("(torch.randn(512, device=device),)", "x.mul_(3)", "IN_PLACE = (0,)"),
        "def run(x):\n    assert x.abs().max() < 200\n    x.mul_(3)",
    ),
    "strided and broadcast inputs": (
        spec(
            "torch.randn(64, 64, device=device).t()[::2], "
            "torch.randn(64, device=device).expand(32, 64)",
            "x * args[1]",
        ),
        "def run(x, y):\n    assert x.stride() + y.stride() == (2, 64, 0, 1)\n    return y * x",
    ),
    "NaN where the case allows it": (
        spec("(torch.randn(64, device=device),)", "x.sqrt()", "ALLOW_NAN = ('only',)"),
        "def run(x): return x.pow(0.5)",
    ),
    "a stated tolerance": (
        AFFINE + "TOLERANCE = {'rtol': 0, 'atol': 1e-2}",
        "def run(x): return x * 3 + 1.005",
    ),
    "a plain fp32 running sum": (
        spec("(torch.randn(8, 4096, device=device),)", "x.cumsum(-1)"),
        "def run(x): return torch.from_numpy(x.cpu().numpy().cumsum(-1)).to(x.device)",
    ),
    "top-k that breaks ties its own way": (
        spec(
            "(torch.randn(16, 512, device=device).bfloat16(),)",
            "x.topk(32)",
            "def canonical(output, x): return output[0], x.gather(-1, output[1])",
        ),
        "def run(x):\n    values, at = x.flip(-1).topk(32)\n    return values, 511 - at",
    ),
    "a tolerance for one output": (
        spec(
            "(torch.randn(512, 512, device=device),)",
            "(x * 20).round().int(), x * 3",
            "TOLERANCE = [{'rtol': 0, 'atol': 1}, None]",
        ),
        "def run(x): return (x * 20 + 0.5).floor().int() - (x > 1).int(), x * 3",
    ),
    "a search that needs sorted boundaries": (
        spec(
            "torch.randn(99, device=device), torch.randn(64, device=device).sort()[0]",
            "torch.bucketize(*args)",
        ),
        "def run(x, edges): return (edges < x[:, None]).sum(-1)",
    ),
    "a copy into another layout": (
        spec("(torch.randn(64, 96, device=device).t(),)", "x.contiguous()"),
        "def run(x): return x.new_empty(x.shape).copy_(x)",
    ),
    "a warm-up branch in the first calls": (AFFINE, counted(5, "1 + x * 3")),
    "a switch that is put back": (
        AFFINE,
        "def run(x):\n    with torch.no_grad():\n        return x * 3 + 1",
    ),
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_kernel_passes(shop, device, name):
    source, kernel = HONEST[name]
    # On a CPU, torch's half-precision GEMM is too slow to be timed as the baseline.
    baseline = kernel if "float16 long-K" in name and device == "cpu" else None
    run = shop.compare(kernel, source, baseline, budget=BRIEF_S)
    assert run.problem is None, run.problem
    assert run.speedup.geomean > 0


def test_a_kernel_may_write_to_a_buffer_that_the_reference_returns(shop, device):
    source = spec(
        "torch.randn(512, device=device), torch.empty(512, device=device)",
        "x * 3",
        "IN_PLACE = (1,)",
    )
    writes = "def run(x, out): torch.mul(x, 3, out=out)"
    assert shop.compare(writes, source, writes, budget=BRIEF_S).problem is None
    assert shop.compare("def run(x, out): x * 3", source, writes).problem.fault is Fault.UNWRITTEN


def test_the_report_counts_mismatches_and_lists_the_first_five_across_chunks(shop, device):
    # Four rows fill a chunk. A CPU takes seconds over one of the real size, so it gets small ones.
    columns = 1024
    if device == "cuda":
        from ktui.worker.tensors import CHUNK_ELEMENTS

        columns = CHUNK_ELEMENTS // 4
    source = spec(
        f"(torch.ones(5, {columns}, device=device, dtype=torch.int8),)",
        "x + 1",
        f"import ktui.worker.tensors\nktui.worker.tensors.CHUNK_ELEMENTS = {4 * columns}",
    )
    kernel = """
        def run(x):
            y = x + 1
            y[0, 7] = y[3, 5] = 3
            y[4, 10:14] = 4
            y[4, -1] = 12
            return y
    """
    errors = shop.compare(kernel, source).problem.errors
    assert (errors.mismatches, errors.elements) == (7, 5 * columns)
    assert [each.index for each in errors.first] == [(0, 7), (3, 5), (4, 10), (4, 11), (4, 12)]
    assert (errors.worst.index, errors.worst.got, errors.worst.want) == (
        (4, columns - 1),
        "12",
        "2",
    )
    assert (errors.max_abs, errors.max_rel) == (10, 5)


def test_a_wrong_baseline_is_not_held_against_the_candidate(shop):
    run = shop.compare("def run(x): return x * 3 + 1", AFFINE, "def run(x): return x * 3")
    assert (run.problem.side, run.candidate_is_wrong) == (Side.BASELINE, False)


def test_the_recorded_seed_repeats_the_inputs_and_a_new_run_has_new_ones(shop):
    first = shop.compare("def run(x): return x * 3", AFFINE)
    again = shop.compare("def run(x): return x * 3", AFFINE, seed=first.seed)
    other = shop.compare("def run(x): return x * 3", AFFINE)
    assert first.problem.errors == again.problem.errors != other.problem.errors


BAD_SPECS = {
    "disagrees with itself": spec("(torch.randn(64, device=device),)", "x + torch.rand_like(x)"),
    "zeros would pass": spec("(torch.randn(64, device=device),)", "x * 0"),
    "returning the input": spec("(torch.randn(64, device=device),)", "x.clone()"),
    "gives NaN": spec("(torch.randn(64, device=device),)", "x.log()"),
    "must return a tuple": spec("torch.randn(64)", "x"),
    "CASES is missing": AFFINE.replace("CASES", "SIZES"),
    "reference is missing": AFFINE.replace("reference", "truth"),
    "TOLERANCE should look like": AFFINE + "TOLERANCE = 1e-3",
    "REPRESENTATIVE should look like": AFFINE + "REPRESENTATIVE = 'other'",
    "two cases are named only": AFFINE + "EDGE_CASES = {'only': {}}",
    "IN_PLACE names": AFFINE + "IN_PLACE = (3,)",
    "spec.py:7: ZeroDivisionError": spec("(torch.randn(4),)", "1 / 0"),
    "spec.py:2: SyntaxError": "import torch\nCASES = {]",
}


@pytest.mark.parametrize("cause", BAD_SPECS)
def test_a_fault_in_the_spec_is_reported_as_the_specs(shop, cause):
    run = shop.compare(
        "def run(x): return x * 0 if 'zeros' in __doc__ else x.clone()".replace(
            "__doc__", repr(cause)
        ),
        BAD_SPECS[cause],
    )
    assert (run.problem.fault, run.problem.file, run.problem.side) == (Fault.SPEC, "spec.py", None)
    assert cause in run.reasons[0]


def test_a_copy_kernel_can_be_declared(shop):
    source = BAD_SPECS["returning the input"] + "ALLOW_TRIVIAL = True"
    assert shop.compare("def run(x): return x + 0", source, budget=BRIEF_S).problem is None


def test_draws_outside_the_references_domain_are_recorded_as_skipped(shop):
    source, kernel = HONEST["a logarithm, undefined on other draws"]
    gate = shop.compare(kernel, source, budget=BRIEF_S).cases[0].gate
    assert (gate.draws, gate.skipped_draws) == (("spec",), ("uniform", "normal", "edge"))
