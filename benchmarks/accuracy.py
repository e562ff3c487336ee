"""How exact ktui's comparison is, beside other ways of timing. Needs a GPU, torch and Triton.

Each kernel meets a separately compiled copy of itself, so the truth is 0%. Every trial loads
both sides anew and draws new buffers. ktui's figures come from its own worker and sampler.
"""

import argparse
import importlib.util
import json
import math
import statistics
import sys
import tempfile
import time
from pathlib import Path

import torch
from triton.testing import do_bench, do_bench_cudagraph

from ktui.model import figures
from ktui.model.gate import Side
from ktui.model.job import Cache, Timer
from ktui.model.run import Verdict
from ktui.runs import events
from ktui.runs.backends.link import WorkerLink
from ktui.runs.runner.sampling import Sampler
from ktui.runs.start.staging import Snapshot

KERNELS = Path(__file__).with_name("kernels")
BAR_PERCENT = 3
EQUAL_TIME_S = 0.2
KNOWN_GAIN = 1.05


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return vars(module)


class Family:
    """A kernel, its copy and its spec, in a worker."""

    def __init__(self, worker, folder, name):
        self.worker, self.folder, self.name = worker, folder, name
        self.text = (KERNELS / f"{name}.py").read_text()
        self.spec = load(KERNELS / f"{name}_spec.py")
        program = Snapshot.take(KERNELS, f"{name}_spec.py").program(folder)
        self.cases = [case.name for case in worker.load_spec(program, ())]

    def write(self, side, delay=0):
        """Under another name, the kernel is compiled and cached apart from its twin."""
        path = self.folder / f"{self.name}_{side}.py"
        text = self.text.replace("original", side).replace("DELAY = 0", f"DELAY = {delay}")
        path.write_text(text)
        return path

    def compare(self, case, bar_percent, budget_s, delay=0):
        """The result, the seconds from warm-up to verdict, and the batches."""
        for side, steps in ((Side.BASELINE, delay), (Side.CANDIDATE, 0)):
            snapshot = Snapshot.take(self.folder, self.write(side.value, steps).name, "run")
            self.worker.load(side, snapshot.program(self.folder))
        log = []
        sampler = Sampler(self.worker, [case], bar_percent, log.append)
        sampler.warm()
        start = time.perf_counter()
        sampler.calibrate()
        result = sampler.measure(budget_s)
        seconds = time.perf_counter() - start
        return result, seconds, [each.batch for each in log if isinstance(each, events.Sampled)]

    def calls(self, case):
        """Both sides in this process, on shared inputs, for the other methods."""
        inputs = self.spec["make_inputs"]("cuda", **self.spec["CASES"][case])
        sides = [load(self.write(side))["run"] for side in ("baseline", "candidate")]
        for run in sides:
            run(*inputs)
        return [lambda run=run: run(*inputs) for run in sides]


def by_do_bench(calls, seconds):
    each_ms = seconds * 500
    a, b = (do_bench(call, 0.2 * each_ms, 0.8 * each_ms, return_mode="median") for call in calls)
    return a / b


def by_cudagraph(calls, seconds):
    # It replays a graph that lasts `rep` ten times.
    a, b = (do_bench_cudagraph(call, rep=seconds * 50, return_mode="median") for call in calls)
    return a / b


def by_interleaving(calls, seconds):
    """ABAB in a fixed order, with do_bench's events and flush, and the ratio of the medians."""
    filler = torch.empty(64 << 20, dtype=torch.int32, device="cuda")
    marks = [[], []]
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        for index in (0, 1) * 8:
            pair = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
            filler.zero_()
            pair[0].record()
            calls[index]()
            pair[1].record()
            marks[index].append(pair)
        torch.cuda.synchronize()
    a, b = (statistics.median(start.elapsed_time(stop) for start, stop in side) for side in marks)
    return a / b


RIVALS = {"do_bench": by_do_bench, "interleaved": by_interleaving, "cudagraph": by_cudagraph}


def equal_time_trials(family, case, trials):
    """ktui goes first, without stopping early. Each other method then gets as long as it took."""
    for _ in range(trials):
        result, seconds, batches = family.compare(case, 1e-6, EQUAL_TIME_S)
        ratios = {name: method(family.calls(case), seconds) for name, method in RIVALS.items()}
        median_us = statistics.median(time for batch in batches for time in batch.baseline_us)
        yield {
            "case": case,
            "us": median_us,
            "seconds": seconds,
            "ktui": result.speedup.geomean,
        } | ratios


def verdict_runs(family, case, runs, delay=0):
    for _ in range(runs):
        result, seconds, _ = family.compare(case, BAR_PERCENT, 10, delay)
        yield {
            "case": case,
            "seconds": seconds,
            "verdict": result.verdict,
            **vars(result.speedup),
        }


def delay_for_known_gain(family, case):
    """The delay that makes the baseline 5% slower, and that gain by a long measurement."""
    low, high = 0, 256
    while high - low > 1:
        middle = (low + high) // 2
        gain = family.compare(case, 1e-6, 0.2, middle)[0].speedup.geomean
        low, high = (middle, high) if gain <= KNOWN_GAIN else (low, middle)
    # The short measurements may flatter, so step down until a long one agrees.
    for delay in range(low, 0, -1):
        rough = family.compare(case, 1e-6, 0.2, delay)[0].speedup
        # A bar at the gain itself is never settled, so this uses its whole budget.
        gain = family.compare(case, rough.gain_percent, 2, delay)[0].speedup.geomean
        if gain <= KNOWN_GAIN + 0.001:
            return delay, gain
    raise SystemExit("No delay makes a gain of 5%.")


def rms_percent(rows, method):
    return 100 * math.sqrt(statistics.fmean((row[method] - 1) ** 2 for row in rows))


def print_report(results):
    trials, runs, gains = results["trials"], results["runs"], results["gains"]
    methods = ["ktui", *RIVALS]
    print(f"{results['environment']}\n\nRMS error in percent, at equal time")
    print(f"{'case':16}{'time':>10}{'seconds':>9}" + "".join(f"{name:>13}" for name in methods))
    for case in [*dict.fromkeys(row["case"] for row in trials), "pooled"]:
        rows = [row for row in trials if case in (row["case"], "pooled")]
        time_us, seconds = (
            statistics.median(row[key] for row in rows) for key in ("us", "seconds")
        )
        latency = figures.duration(time_us) if case != "pooled" else ""
        errors = "".join(f"{rms_percent(rows, name):13.3f}" for name in methods)
        print(f"{case:16}{latency:>10}{seconds:9.2f}{errors}")
    ratios = (rms_percent(trials, name) / rms_percent(trials, "ktui") for name in methods)
    print(f"{'over ktui':35}" + "".join(f"{ratio:12.1f}x" for ratio in ratios))
    past_bar = (sum(abs(row[name] - 1) > BAR_PERCENT / 100 for row in trials) for name in methods)
    print(f"{f'over 3%, of {len(trials)}':35}" + "".join(f"{count:13}" for count in past_bar))
    false = sum(row["verdict"] in (Verdict.FASTER, Verdict.SLOWER) for row in runs)
    held = sum(row["low"] <= 1 <= row["high"] for row in runs)
    width = statistics.median((row["high"] - row["low"]) * 50 for row in runs)
    print(f"\nAgainst itself, stopping as usual: {len(runs)} runs")
    print(f"  false faster or slower: {false}; interval holds the truth: {held}")
    print(f"  median half-width {width:.2f}%, RMS error {rms_percent(runs, 'geomean'):.3f}%")
    print(f"  median time {statistics.median(row['seconds'] for row in runs):.2f} s")
    found = sum(row["verdict"] == Verdict.FASTER for row in gains)
    print(f"A known gain of {figures.gain(results['known_gain'])}: {len(gains)} runs")
    print(f"  called faster: {found}")
    print(f"  median time {statistics.median(row['seconds'] for row in gains):.2f} s, confirmed")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30, help="at equal time, for each kernel")
    parser.add_argument("--runs", type=int, default=40, help="with a verdict, for each kernel")
    parser.add_argument("--gains", type=int, default=100, help="runs with a known gain")
    parser.add_argument("--small", action="store_true", help="leave the GEMMs out")
    parser.add_argument("--timer", choices=["cupti", "events"])
    parser.add_argument("--json", type=Path, help="also write every trial here")
    options = parser.parse_args()
    results = {"trials": [], "runs": []}
    with tempfile.TemporaryDirectory() as scratch, WorkerLink(sys.executable) as link:
        worker = link.calls
        place = figures.environment(worker.describe())
        clock = worker.start_clock(Timer(options.timer) if options.timer else None, Cache.COLD)
        results["environment"] = f"{place}, timer {clock.timer.value}, cache {clock.cache.value}"
        for name in ("softmax",) if options.small else ("softmax", "gemm"):
            family = Family(worker, Path(scratch), name)
            for case in family.cases:
                results["trials"] += equal_time_trials(family, case, options.trials)
                results["runs"] += verdict_runs(family, case, options.runs)
            if name == "softmax":
                delay, results["known_gain"] = delay_for_known_gain(family, "softmax-medium")
                results["gains"] = list(
                    verdict_runs(family, "softmax-medium", options.gains, delay)
                )
    if options.json:
        options.json.write_text(json.dumps(results))
    print_report(results)


if __name__ == "__main__":
    main()
