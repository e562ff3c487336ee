"""Runs public KernelBench problems and GPU MODE tasks, unchanged, from local checkouts.

Each is run twice. A right candidate must pass the gate and be timed, and one whose output is 25%
too large must be refused. The right one is the problem's own Model under the name ModelNew, or
the task's submission.py, or the file in the task's folder that follows a colon.
"""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ktui.errors import KtuiError
from ktui.loop.measure.starting import Options, start_comparison
from ktui.model import figures
from ktui.model.gate import Fault, Side
from ktui.runs.following import Follower

CANDIDATES = {
    "same_model.py": "class ModelNew(Model):\n    pass\n",
    "wrong_model.py": (
        "class ModelNew(Model):\n"
        "    def forward(self, *inputs):\n"
        "        return super().forward(*inputs) * 1.25\n"
    ),
    "wrong_task.py": (
        "from reference import ref_kernel\n\n"
        "def custom_kernel(data):\n"
        "    return ref_kernel(data) * 1.25\n"
    ),
}


@dataclass(frozen=True)
class Trial:
    name: str
    baseline: str
    candidate: str
    spec: Path
    is_right: bool


def problem_trials(checkout, name):
    level, _, number = name.partition("/")
    found = list((checkout / "KernelBench" / level).glob(f"{number}_*.py"))
    if len(found) != 1:
        sys.exit(f"{checkout} has no problem {name}.")
    for file, is_right in (("same_model.py", True), ("wrong_model.py", False)):
        label = f"{level}/{found[0].stem}"
        yield Trial(label, f"{found[0]}:Model", f"{file}:ModelNew", found[0], is_right)


def task_trials(checkout, name):
    name, _, solution = name.partition(":")
    task = checkout / "problems" / name
    for file, is_right in ((task / (solution or "submission.py"), True), ("wrong_task.py", False)):
        baseline = f"{task}/reference.py:ref_kernel"
        yield Trial(name, baseline, f"{file}:custom_kernel", task, is_right)


def attempt(trial, scratch, budget_s, deadline):
    """Whether it went as it should. Its line is printed as soon as it is known."""
    start = time.monotonic()
    try:
        if start >= deadline:
            raise KtuiError("no time was left to start it")
        options = Options(budget=budget_s, timeout=deadline - start)
        names = trial.baseline, trial.candidate, str(trial.spec)
        run = Follower(start_comparison(scratch, *names, options)).wait()
    except KtuiError as error:
        print(f"FAILED  {trial.name}: {error}", flush=True)
        return False
    problem = run.problem
    refused = problem and (problem.fault, problem.side) == (Fault.MISMATCH, Side.CANDIDATE)
    went_well = run.speedup is not None if trial.is_right else bool(refused)
    details = [figures.result(run)[:400]]
    if trial.is_right and run.environment:
        details += [figures.changes(run), figures.environment(run.environment), *run.notes]
    elif went_well:
        details = ["the wrong candidate was refused"]
    head = f"{'ok' if went_well else 'FAILED':7} {trial.name} ({time.monotonic() - start:.1f} s)"
    print("\n        ".join(filter(None, [head, *details])), flush=True)
    return went_well


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help="such as level1/19 or pmpp_v2/sort_py")
    parser.add_argument("--kernelbench", type=Path, help="ScalingIntelligence/KernelBench")
    parser.add_argument("--gpumode", type=Path, help="gpu-mode/reference-kernels")
    parser.add_argument("--jobs", type=int, default=1, help="over 1, the times are not steady")
    parser.add_argument("--budget", type=float, default=1, help="seconds for each pass of timing")
    parser.add_argument("--seconds", type=float, default=3600, help="limit for everything")
    chosen = parser.parse_args()
    trials = []
    for name in chosen.names:
        is_problem = name.startswith("level")
        checkout = chosen.kernelbench if is_problem else chosen.gpumode
        if checkout is None:
            parser.error(f"{name} needs {'--kernelbench' if is_problem else '--gpumode'}")
        trials += (problem_trials if is_problem else task_trials)(checkout.resolve(), name)
    trials.sort(key=lambda trial: not trial.is_right)
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(chosen.jobs) as pool:
        for file, text in CANDIDATES.items():
            Path(scratch, file).write_text(text)
        shared = Path(scratch), chosen.budget, start + chosen.seconds
        results = list(pool.map(lambda trial: attempt(trial, *shared), trials))
    count = len(chosen.names)
    print(
        f"{sum(results[:count])} of {count} ran, and {sum(results[count:])} of {count} wrong "
        f"candidates were refused, in {time.monotonic() - start:.0f} s."
    )
    if chosen.jobs > 1:
        print("Several shared the card, so the times are not steady.")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
