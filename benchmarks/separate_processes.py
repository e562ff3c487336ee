"""How far apart equal kernels read when each has a process of its own. Needs a GPU.

Both sides enter themselves in a registry of Python's own, so they cannot share a process.
"""

import argparse
import math
import statistics
import tempfile
from pathlib import Path

from command_line import compare, is_false, outcome

KERNELS = Path(__file__).with_name("kernels")
SPEC = "softmax_spec.py"
# Where buffers land hardly changes from run to run, so sizes tell more than repeats.
SIZES = [
    (128, 512),
    (512, 2048),
    (2048, 2048),
    (4096, 2048),
    (3000, 4096),
    (4096, 4096),
    (8192, 4096),
    (16384, 4096),
]
CASES = {f"{rows}x{cols}": {"rows": rows, "cols": cols} for rows, cols in SIZES}
REGISTRY = "\nimport copyreg\nrun = vars(copyreg).setdefault('run', run)\n"


def print_report(runs):
    print(f"False faster or slower: {sum(map(is_false, runs))} in {len(runs)} runs")
    for cases in zip(*(run["cases"] for run in runs), strict=True):
        speedups = [case["speedup"] for case in cases]
        errors = [100 * abs(each["geomean"] - 1) for each in speedups]
        rms = math.sqrt(statistics.fmean(error**2 for error in errors))
        held = sum(each["low"] <= 1 <= each["high"] for each in speedups)
        print(
            f"{cases[0]['name']}, {cases[0]['baseline']['median_us']:.1f} us: RMS {rms:.2f}%, "
            f"worst {max(errors):.2f}%, intervals that held the truth: {held}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=8)
    options = parser.parse_args()
    text = (KERNELS / "softmax.py").read_text() + REGISTRY
    runs = []
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, SPEC).write_text((KERNELS / SPEC).read_text() + f"CASES = {CASES}\n")
        for side in ("before", "after"):
            Path(scratch, f"{side}.py").write_text(text.replace("original", side))
        for _ in range(options.runs):
            run = compare(scratch, "before.py:run", "after.py:run", SPEC, "--budget=1")
            if not run.get("speedup") or not run["separate_processes"]:
                raise SystemExit(f"Not measured in two processes: {outcome(run)}")
            by_case = (f"{case['speedup']['geomean']:.3f}" for case in run["cases"])
            print(outcome(run), *by_case, flush=True)
            runs.append(run)
    print_report(runs)


if __name__ == "__main__":
    main()
