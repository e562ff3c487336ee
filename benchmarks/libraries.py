"""Verdicts on operators of two public libraries, unchanged but for comments. Needs a GPU.

    pip download --no-deps liger-kernel==0.8.7 fla-core==0.6.2 -d wheels
    python benchmarks/libraries.py wheels

The wheels are unpacked in a scratch repository. Each operator's file gets a comment at its top, so
that its kernels are compiled apart, and one more at its end before each run. Then a spin kernel of
a tenth of the operator's time is added after it.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import zipfile
from pathlib import Path

from command_line import compare, is_false, outcome
from library_operators import OPERATORS

SHORT_AND_LONG = {"short": {"rows": 256}, "long": {"rows": 8192}}
LONG = {"long": {"rows": 8192}}
PLANTED_SHARE = 0.1
# What a spin kernel takes beyond its cycles.
EMPTY_KERNEL_US = 0.8
PLANTED = """

import torch

unplanted = run


def run(x, w):
    result = unplanted(x, w)
    torch.cuda._sleep({cycles})
    return result
"""


def stem(name):
    return name.replace(" ", "_")


def unpack(wheels, root):
    for wheel in (*wheels.glob("liger_kernel-*.whl"), *wheels.glob("fla_core-*.whl")):
        zipfile.ZipFile(wheel).extractall(root)
    for name, operator in OPERATORS.items():
        (root / f"{stem(name)}.py").write_text(operator.entry)
        (root / f"{stem(name)}_spec.py").write_text(operator.spec(SHORT_AND_LONG))
        (root / f"{stem(name)}_long.py").write_text(operator.spec(LONG))
    author = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for command in (["init", "-q"], ["add", "-A"], [*author, "commit", "-qm", "Unpack"]):
        subprocess.run(["git", *command], cwd=root, check=True)


def against_head(root, name, spec):
    entry = f"{stem(name)}.py:run"
    return compare(root, f"{entry}@HEAD", entry, f"{stem(name)}_{spec}.py")


def measure(root, name, repeats):
    """The run that compiles, the later runs, and the run with the planted slow-down."""
    source = root / OPERATORS[name].file
    source.write_text("# A comment that moves every line.\n" + source.read_text())
    runs = []
    for _ in range(repeats + 1):
        source.write_text(source.read_text() + "# A comment.\n")
        runs.append(against_head(root, name, "spec"))
        print(f"{name:22}{outcome(runs[-1])}", flush=True)
        if not runs[-1].get("speedup"):
            return {"first": runs[0], "later": runs[1:], "planted": {}}
    time_us = runs[-1]["cases"][-1]["baseline"]["median_us"]
    cycles = (PLANTED_SHARE * time_us - EMPTY_KERNEL_US) * runs[-1]["telemetry"]["clock_mhz"]
    entry = root / f"{stem(name)}.py"
    entry.write_text(entry.read_text() + PLANTED.format(cycles=max(0, round(cycles))))
    planted = against_head(root, name, "long")
    print(f"{name:22}{outcome(planted)}, planted", flush=True)
    return {"first": runs[0], "later": runs[1:], "planted": planted}


def is_autotuned(run):
    return any((case["candidate_ran"] or {}).get("pins") for case in run.get("cases", ()))


def print_report(results):
    runs = [run for each in results.values() for run in (each["first"], *each["later"])]
    later = [run for each in results.values() for run in each["later"]]
    planted = [each["planted"] for each in results.values()]
    judged = [each for each in results.values() if each["planted"].get("verdict")]
    tuned = sum(is_autotuned(each["first"]) for each in judged)
    print(f"\nOperators with a verdict: {len(judged)} of {len(results)}, {tuned} autotuned")
    print(f"False faster or slower: {sum(map(is_false, runs))} in {len(runs)} runs,", end=" ")
    print(f"{sum(map(is_autotuned, runs))} of them autotuned")
    speedups = [run["speedup"] for run in runs if run.get("speedup")]
    held = sum(each["low"] <= 1 <= each["high"] for each in speedups)
    worst = max(abs(each["geomean"] - 1) for each in speedups)
    print(f"  the interval held 1 in {held}; the largest error was {worst:.2%}")
    same = sum(all(case["same_code"] for case in run["cases"]) for run in runs if run.get("cases"))
    by_events = sum(run.get("environment", {}).get("timer") == "events" for run in runs)
    print(f"  said to be the same code in {same}; timed by events in {by_events}")
    slower = [
        1 / run["speedup"]["geomean"] - 1 for run in planted if run.get("verdict") == "slower"
    ]
    print(f"Planted slow-downs called slower: {len(slower)} of {len(planted)},", end=" ")
    print(f"measured at {min(slower):.1%} to {max(slower):.1%}")
    for label, chosen in (("all", later), ("autotuned", list(filter(is_autotuned, later)))):
        if seconds := [run["seconds"] for run in chosen]:
            middle, most = statistics.median(seconds), max(seconds)
            print(f"A later verdict, {label}: median {middle:.1f} s, longest {most:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", type=Path, help="the folder with both wheels")
    parser.add_argument("--repeats", type=int, default=4, help="later runs of each operator")
    parser.add_argument("--only", action="append", choices=OPERATORS, metavar="OPERATOR")
    parser.add_argument("--json", type=Path, help="also write every run here")
    options = parser.parse_args()
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        unpack(options.wheels, Path(scratch))
        for name in options.only or OPERATORS:
            results[name] = measure(Path(scratch), name, options.repeats)
            if options.json:
                options.json.write_text(json.dumps(results))
    print_report(results)


if __name__ == "__main__":
    main()
