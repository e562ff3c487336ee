"""CUDA, CuTe and load_inline kernels and the doctor on a real card. Run with -s for the figures.

The transposes are timed, so they need the card to themselves. The rest can run side by side.
"""

import pytest
from compiling import (
    CUTE,
    NAIVE,
    PADDED,
    TILED,
    TRANSPOSE,
    TRANSPOSE_SPEC,
    compare,
    inline,
    needs_cutlass,
    needs_nvcc,
)
from driving import driving
from projects import SPEC

from ktui.display.build import resources
from ktui.loop.evidence.profiles import find_profile, findings_of
from ktui.loop.setup import init_kernel
from ktui.loop.state import KernelState
from ktui.model import figures
from ktui.model.build import kernels_of
from ktui.model.gate import Fault, Side
from ktui.model.memory import Outcome
from ktui.model.run import Status, Verdict

pytestmark = [pytest.mark.gpu, needs_nvcc]


def shown(title, run):
    print(f"\n{title}: {figures.result(run)} {run.reasons} {run.notes}")
    for case in run.timed_cases:
        print(f"  {case.name}: {case.baseline.median_us} us -> {case.candidate.median_us} us")
    print(*resources(run), [(each.architecture, each.seconds) for each in run.builds])
    assert run.problem is None, run.problem.summary
    return run


async def test_a_transpose_goes_from_naive_to_tiled_to_padded_with_two_keeps(shop):
    shop.git("init", "--quiet")
    shop.write("spec.py", TRANSPOSE_SPEC)
    shop.write("transpose.cu", TRANSPOSE)
    shop.write("kernel.cuh", NAIVE)
    kernel = init_kernel(shop.root, "transpose", "transpose.cu:transpose", "spec.py", None)
    shop.configure("budget_s = 2")
    shop.commit()
    steps = [
        ("Stage a tile in shared memory, so that writes coalesce", TILED, "b"),
        ("Pad the tile against bank conflicts", PADDED, "B"),
    ]
    async with driving(shop.root) as app:
        shown("naive", await app.finishes())
        for idea, source, key in steps:
            await app.opens("HypothesisForm", "h")
            await app.type(idea)
            await app.press("tab", "2", "0")
            await app.opens("HomeScreen", "ctrl+s")
            shop.write("kernel.cuh", source)
            run = shown(idea, await app.finishes(key))
            print(app.text)
            assert run.verdict is Verdict.FASTER and run.status is not Status.UNSTABLE
            await app.opens("DecisionForm", "d")
            await app.opens("HomeScreen", "ctrl+s")
    assert [each.outcome for each in KernelState.of(kernel).memory.decisions] == [Outcome.KEEP] * 2
    assert shop.git("show", "HEAD:kernel.cuh") == PADDED.rstrip()
    assert [kernels_of(run.builds, side)[0].shared_bytes for side in Side] == [4096, 4224]
    record = find_profile(kernel, run.profile)
    print(record.profile.format, record.call, [each.title for each in findings_of(record)])
    (profiled,) = record.profile.kernels
    assert "transpose_kernel" in profiled.name


@needs_cutlass
def test_a_cute_kernel_builds_and_runs(shop):
    shop.write("spec.py", SPEC)
    shop.write("scale.cu", CUTE)
    assert shown("CuTe", compare(shop, "scale.cu:scale")).speedup


def test_a_bad_launch_is_reported_by_name(shop):
    shop.write("spec.py", TRANSPOSE_SPEC)
    shop.write("kernel.cuh", NAIVE)
    shop.write("transpose.cu", TRANSPOSE.replace("block(32, 8)", "block(32, 64)"))
    problem = compare(shop, "transpose.cu:transpose").problem
    assert (problem.fault, problem.line) == (Fault.RAISED, 3), problem
    assert "cudaErrorInvalid" in problem.message and "1024 threads" in problem.message


def test_two_cuda_versions_load_inline_under_one_name(shop):
    def waiting(cycles):
        cuda = f"""
            __global__ void scale(const float* x, float* y) {{
                for (long long start = clock64(); clock64() - start < {cycles};) {{}}
                y[threadIdx.x] = x[threadIdx.x] * 2 + 1;
            }}
            void launch(const float* x, float* y, int n) {{ scale<<<1, n>>>(x, y); }}
        """
        return inline("", cuda)

    run = shown("load_inline", shop.compare(waiting(200_000), baseline=waiting(2_000_000)))
    assert run.speedup.geomean > 2
    assert all(kernels_of(run.builds, side)[0].registers for side in Side)


def test_the_doctor_finds_all_that_runs_need(shop):
    checks = {each["name"]: each for each in shop.json("doctor")["checks"]}
    print(*checks.values(), sep="\n")
    assert all(checks[name]["state"] == "ok" for name in ("nvml", "driver", "gpu", "triton"))
    assert checks["cuda-program"]["found"].endswith("and runs")
    if checks["cutlass"]["state"] == "ok":
        assert checks["cute-program"]["found"].endswith("and runs")
    if checks["ncu"]["state"] == "ok":
        assert checks["ncu-permission"]["found"] in ("it read a counter", "ERR_NVGPUCTRPERM")
