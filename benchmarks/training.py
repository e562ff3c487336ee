"""The gate on honest training operators of two public libraries, with no wrapper. Needs a GPU.

    pip download --no-deps liger-kernel==0.8.7 fla-core==0.6.2 -d wheels
    python benchmarks/training.py wheels

Each operator goes through the gate on several seeds, many at once. With --sanitize it then meets
compute-sanitizer, and with --time `ktui compare` times both of its passes against itself.
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from command_line import compare, is_false, outcome
from gate_alone import gate, sanitize
from training_operators import OPERATORS, spec_file, unpack

from ktui.model import figures

# Triton takes minutes to compile all their configs. They are checked on the first, and not timed.
SLOW_TO_TUNE = ("fla swiglu", "fla linear attention")


def passes(root, name, seed):
    found = gate(root, OPERATORS[name].entry, spec_file(name), seed, tunes=name not in SLOW_TO_TUNE)
    if found.problem:
        problem = found.problem
        errors = figures.errors(problem.errors) if problem.errors else ""
        print(f"{name:22}seed {seed}: {problem.summary} {errors}", flush=True)
        return False
    gradients = {each for case in found.gated.values() for each in case.report.gradients}
    cautions = {f"{each.code.value} of {each.subject}" for each in found.cautions}
    print(f"{name:22}seed {seed}: passed, {len(gradients)} gradients", *cautions, flush=True)
    return all(case.report.gradients for case in found.gated.values())


def is_clean(root, name):
    results = sanitize(root, OPERATORS[name].entry, spec_file(name), ["ragged", "fine", "even"])
    others = [f"{each.tool} {each.outcome.value}: {each.detail}" for each in results if each.detail]
    print(f"{name:22}{'; '.join(others) or 'clean under all four tools'}", flush=True)
    return not others


def timed(root, name):
    entry = OPERATORS[name].entry
    run = compare(root, entry, entry, spec_file(name), "--pass", "both", "--budget", "1")
    rows = [case for case in run.get("cases", ()) if case["candidate"]]
    times = (f"{row['name']} {figures.duration(row['candidate']['median_us'])}" for row in rows)
    print(f"{name:22}{outcome(run)}; {', '.join(times)}", flush=True)
    return len(rows) == 2 and not is_false(run)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, help="the folder with both wheels")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--only", action="append", choices=OPERATORS, metavar="OPERATOR")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--sanitize", action="store_true")
    parser.add_argument("--time", action="store_true")
    options = parser.parse_args()
    names = options.only or list(OPERATORS)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        root = Path(scratch)
        unpack(options.wheels, root)
        results = list(pool.map(lambda name: [passes(root, name, s) for s in options.seeds], names))
        good = sum(map(all, results))
        print(f"{good} of {len(names)} operators passed forward and backward on every seed.")
        has_failed = good < len(names)
        if options.sanitize:
            # Each has four processes.
            with ThreadPoolExecutor(max(1, options.jobs // 3)) as fewer:
                clean = sum(fewer.map(lambda name: is_clean(root, name), names))
            print(f"{clean} of {len(names)} are clean under compute-sanitizer.")
            has_failed |= clean < len(names)
        if options.time:
            tuned = [name for name in names if name not in SLOW_TO_TUNE]
            level = sum(timed(root, name) for name in tuned)
            print(f"{level} of {len(tuned)} got a row for each pass, and no false verdict.")
            has_failed |= level < len(tuned)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
