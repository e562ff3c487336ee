"""Does a verdict at the power limit agree with each side running alone for seconds? Needs a GPU.

ktui chooses the regime by itself. Alone, a side runs back to back for 1 s and is then timed by
CUDA events for 3 s. That is done twice, the second time in the reverse order of the sides.
All of it takes about seven minutes.
"""

import json
import runpy
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from command_line import compare, outcome

KERNELS = Path(__file__).with_name("kernels")
SETTLE_S, ALONE_S = 1, 3
# A cold card is 1% faster and its clock swings, which would favour whichever side ran first.
HEAT_S = 30
# Each case's spec, its baseline, and the candidates.
PAIRS = {
    "gemm-8192": (
        "gemm_spec.py",
        "t128x256.py:run",
        "t128x128.py:run",
        "t256x128.py:run",
        "cublas.py:run",
    ),
    "gemm-4096": ("gemm_spec.py", "t128x256.py:run", "t128x128.py:run", "cublas.py:run"),
    "attention-128": (
        "attention_spec.py",
        "attention.py:flash",
        "attention.py:cudnn",
        "attention.py:efficient",
    ),
    "attention-64": ("attention_spec.py", "attention.py:flash", "attention.py:cudnn"),
}


def write_sides(folder):
    gemm = (KERNELS / "gemm.py").read_text()
    for rows, cols, warps, stages in ((128, 256, 8, 3), (128, 128, 4, 3), (256, 128, 8, 4)):
        launch = f"{rows}, {cols}, 64, num_warps={warps}, num_stages={stages}"
        text = gemm.replace("128, 256, 64, num_warps=8, num_stages=3", launch)
        (folder / f"t{rows}x{cols}.py").write_text(text.replace("128 * 256", f"{rows} * {cols}"))
    (folder / "cublas.py").write_text("def run(a, b):\n    return a @ b\n")
    (folder / "attention.py").write_text((KERNELS / "attention.py").read_text())
    for case, (spec, *_) in PAIRS.items():
        only = f"\nCASES = {{{case!r}: CASES[{case!r}]}}\n"
        (folder / f"{case}.py").write_text((KERNELS / spec).read_text() + only)


def time_alone(folder):
    """Each side's microseconds in both of its turns, by case."""
    import torch

    def back_to_back(run, inputs, calls):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(calls):
            run(*inputs)
        end.record()
        end.synchronize()
        return start.elapsed_time(end) * 1000 / calls

    loads = {}
    for case, (_, *sides) in PAIRS.items():
        spec = runpy.run_path(str(folder / f"{case}.py"))
        inputs = spec["make_inputs"]("cuda", **spec["CASES"][case])
        loads[case] = {}
        for side in sides:
            file, name = side.split(":")
            run = getattr(__import__(Path(file).stem), name)
            run(*inputs)
            loads[case][side] = partial(back_to_back, run, inputs)

    def for_seconds(load, seconds):
        return load(round(seconds * 1e6 / load(20)))

    # Everything is compiled by now, so the card never rests from here on.
    for_seconds(loads["gemm-8192"]["t128x256.py:run"], HEAT_S)
    times = {case: {side: [] for side in sides} for case, sides in loads.items()}
    for case, sides in loads.items():
        for side in (*sides, *reversed(sides)):
            for_seconds(sides[side], SETTLE_S)
            times[case][side].append(for_seconds(sides[side], ALONE_S))
    return times


def draws(run):
    case = run["cases"][0]
    return " / ".join(
        "{median_us:.1f} us, {clock_mhz} MHz, {power_w} W".format(
            **case[side], **case[f"{side}_ran"]
        )
        for side in ("baseline", "candidate")
    )


def main():
    with tempfile.TemporaryDirectory() as scratch:
        write_sides(Path(scratch))
        # In a process of its own, which has left the card by the time that ktui measures.
        alone = json.loads(subprocess.check_output([sys.executable, __file__, scratch]))
        print(alone, flush=True)
        for case, (_, baseline, *candidates) in PAIRS.items():
            for candidate in candidates:
                old, new = (statistics.fmean(alone[case][side]) for side in (baseline, candidate))
                pair = scratch, baseline, candidate, f"{case}.py"
                run, burst = compare(*pair), compare(*pair, "--regime=burst", "--budget=1")
                print(f"{case} {candidate}: alone {old / new:.3f}")
                for each in (run, burst):
                    if not each.get("speedup"):
                        print(f"  {outcome(each)}", flush=True)
                        continue
                    points = 100 * (each["speedup"]["geomean"] - old / new)
                    regime = each["environment"]["regime"]
                    sides = draws(each) if regime == "sustained" else ""
                    print(f"  {regime:10}{points:+.2f} points {outcome(each)} {sides}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.path.insert(0, sys.argv[1])
        print(json.dumps(time_alone(Path(sys.argv[1]))))
    else:
        main()
