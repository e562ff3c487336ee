"""Races of Triton and CUDA kernels, on a real card."""

import json
import os
import shutil
from pathlib import Path

import pytest
from projects import until

from ktui import api
from ktui.api.measuring import WatchMode, bench_watched
from ktui.machine.turns import idle_workers, turn
from ktui.model.race import RaceStage

pytestmark = pytest.mark.gpu

KERNELS = Path(__file__).parents[2] / "benchmarks/kernels"
SPEC = """\
import torch

CASES = {"small": {"n": 1 << 12}, "large": {"n": 1 << 24}}
EDGE_CASES = {"ragged": {"n": 1000}}

def make_inputs(device, n):
    return (torch.randn(n, device=device),)

def reference(x):
    return x * 2 + 1
"""
HEAD = "import torch, triton\nimport triton.language as tl\n"
TROUBLE = f"""{HEAD}
MODE = 0

@triton.jit
def affine(x, out, n, MODE: tl.constexpr, BLOCK: tl.constexpr):
    tl.static_assert(MODE != 1, "no such mode")
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if MODE == 2:
        tl.store(out + at.to(tl.int64) + (1 << 40), 0.0)
    if MODE == 3:
        while tl.load(x, volatile=True) != 12345.0:
            pass
    if MODE == 4:
        tl.store(out + at, tl.load(x + at) * 2 + 1)
    else:
        value = tl.load(x + at, mask=at < n)
        for _ in range(200):
            value = value * 0.5 + value * 0.5
        tl.store(out + at, value * 2 + 1, mask=at < n)

def run(x):
    out = torch.empty_like(x)
    warps = 64 if MODE == 5 else 4
    affine[(triton.cdiv(x.numel(), 1024),)](x, out, x.numel(), MODE, 1024, num_warps=warps)
    return out
"""
LISTED = f"""{HEAD}
@triton.autotune(
    configs=[
        triton.Config({{"BLOCK": block}}, num_warps=warps)
        for block in (32, 128, 2048, 16384)
        for warps in (1, 4)
    ],
    key=["n"],
)
@triton.jit
def affine(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, mask=at < n) * 2 + 1, mask=at < n)

def run(x):
    out = torch.empty_like(x)
    affine[lambda c: (triton.cdiv(x.numel(), c["BLOCK"]),)](x, out, x.numel())
    return out
"""
TRAINED = f"""{HEAD}
BACK = 32

@triton.jit
def affine(x, out, n, SHIFT: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, mask=at < n) * 2 + SHIFT, mask=at < n)

def launch(x, shift, block):
    out = torch.empty_like(x)
    affine[(triton.cdiv(x.numel(), block),)](x, out, x.numel(), shift, block)
    return out

class run(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return launch(x, 1, 1024)

    @staticmethod
    def backward(ctx, upstream):
        return launch(upstream.contiguous(), 0, BACK)
"""
CUDA = """\
constexpr int THREADS = 32;
constexpr int UNUSED = 0;
constexpr int SHARED = 1;

__global__ void affine(const float* x, float* out, int n) {
    __shared__ volatile float room[SHARED];
    int at = blockIdx.x * THREADS + threadIdx.x;
    room[at % SHARED] = 0;
    if (at < n) out[at] = x[at] * 2 + 1 + room[at % SHARED];
}

void run(const float* x, float* out, int n) {
    affine<<<(n + THREADS - 1) / THREADS, THREADS>>>(x, out, n);
}
"""


def kernel_of(shop, source, file="kernel.py", spec=SPEC):
    shop.write(file, source)
    shop.write("spec.py", spec)
    shop.git("init", "--quiet")
    shop.commit()
    return api.init("k", entry=f"{file}:run", spec="spec.py", folder=shop.root)


def statuses(race, knob):
    assert race.verdict, race.problem
    return {each.params[knob]: each.status.value for each in race.variants}


@pytest.fixture
def two_cores():
    """Fewer than there are variants, so that some are screened while others still compile."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])
    yield
    os.sched_setaffinity(0, cores)


def test_each_kind_of_trouble_is_named_and_the_rest_go_on(shop, two_cores):
    race = api.tune(kernel_of(shop, TROUBLE), {"MODE": "0..6"}, timeout=5).wait()
    assert statuses(race, "MODE") == {
        0: "winner",
        1: "does-not-build",
        2: "crashed",
        3: "hung",
        4: "wrong",
        5: "does-not-fit",
        6: "same-code",
    }, [each.problem for each in race.variants]
    problems = {each.params["MODE"]: each.problem for each in race.variants}
    assert (problems[1].line, problems[4].case) == (8, "ragged")


def test_an_autotune_list_is_pruned_to_the_winners_of_its_cases(shop):
    kernel = kernel_of(shop, LISTED)
    race = api.tune(kernel).wait()
    assert (len(race.variants), race.verdict) == (8, "below-threshold"), race.problem
    winners = {race.winner.number, *race.case_winners.values()}
    assert api.apply_winner(kernel, race).decision
    source = shop.read("kernel.py")
    assert source.count("triton.Config(") == len(winners)
    assert all(f'"BLOCK": {race.variant(each).params["BLOCK"]}' in source for each in winners)


def test_the_backward_pass_can_be_what_is_raced(shop):
    kernel = kernel_of(shop, TRAINED, spec=SPEC.replace("device),", "device).requires_grad_(),"))
    race = api.tune(kernel, {"BACK": [32, 1024]}, timed_pass="backward", cases="large").wait()
    assert statuses(race, "BACK") == {1024: "winner", 32: "behind"}
    assert (race.cases, race.verdict) == (("large (backward)",), "faster")


def test_cuda_is_built_before_the_cards_turn_and_equal_code_is_merged(shop):
    kernel = kernel_of(shop, CUDA, "kernel.cu")
    uuid = api.check(kernel).wait().environment.uuid
    params = {"THREADS": [32, 256, 2048], "UNUSED": [0, 1], "SHARED": [1, 1 << 20]}
    with turn(uuid, lambda _: None):
        handle = api.tune(kernel, params, where="SHARED == 1 or THREADS + UNUSED == 32")
        until(lambda: handle.poll().stage is RaceStage.WAITING)
        assert sum(each.problem is not None for each in handle.poll().variants) == 1
    race = handle.wait()
    found = {tuple(each.params.values()): each.status.value for each in race.variants}
    # CUDA 13 calls a block that is too large an invalid argument, which could mean anything.
    too_large = {found.pop((2048, unused, 1)) for unused in (0, 1)}
    assert too_large in ({"does-not-fit"}, {"raised"})
    assert found == {
        (256, 0, 1): "winner",
        (256, 1, 1): "same-code",
        (32, 0, 1): "behind",
        (32, 1, 1): "same-code",
        (32, 0, 1 << 20): "does-not-fit",
    }, [each.problem for each in race.variants]


def test_finalists_at_the_power_limit_are_ranked_in_long_turns(shop):
    spec = (KERNELS / "tiled_gemm_spec.py").read_text().replace("1024", "4096")
    source = (KERNELS / "tiled_gemm.py").read_text()
    params = {"BM": [128], "BN": [256], "BK": [64], "num_warps": [8], "GROUP": [4, 8]}
    race = api.tune(kernel_of(shop, source, spec=spec), params).wait()
    assert race.verdict == "faster", race.problem
    assert all(each.sustained and each.is_gated for each in race.variants), race.variants
    run = json.loads((shop.root / "kernel-memory/k/runs" / race.run / "run.json").read_text())
    assert run["environment"]["regime"] == "sustained"
    assert run["cases"][0]["rivals"][0]["median_us"] > 0


def test_a_standby_leaves_the_card_to_whoever_wants_it(shop):
    shutil.copy(KERNELS / "softmax_spec.py", shop.root)
    source = (KERNELS / "softmax.py").read_text()
    kernel, watch = kernel_of(shop, source, spec=shop.read("softmax_spec.py")), WatchMode()
    uuid = api.check(kernel).wait().environment.uuid
    watch.prepare(kernel)
    until(lambda: watch.is_ready)
    assert idle_workers(uuid) == 1
    assert api.bench(kernel).wait().status == "PASS"
    assert (watch.is_ready, idle_workers(uuid)) == (False, 0)
    assert bench_watched(kernel, watch).wait().status == "PASS"
