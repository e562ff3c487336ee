"""`triton.autotune` on a list of configs, and then a long measurement of all of them.

`tuning.py` runs this in a kernel's folder, with the job as JSON. It prints the result as JSON.
"""

import json
import random
import statistics
import sys
import time
from importlib import import_module

import torch
import triton

from ktui.model.job import Cache
from ktui.worker.timing.clocks import CuptiClock, Pace

ROUNDS, ROUNDS_OF_THE_CLOSEST, CLOSE = 40, 600, 1.15


def config_of(values, like):
    options = {name: values.get(name, getattr(like, name)) for name in ("num_warps", "num_stages")}
    keywords = like.kwargs | {name: each for name, each in values.items() if name not in options}
    return triton.Config(keywords, **options)


def autotune(tuner, call, count):
    """Each tuning's pick and seconds. The first also compiles."""
    picks, seconds = [], []
    for _ in range(count):
        tuner.cache.clear()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
        picks.append(tuner.configs.index(tuner.best_config))
    return picks, seconds


def mean_us(tuner, call, configs, places, rounds, clock):
    times = {place: [] for place in places}
    for _ in range(rounds):
        order = random.sample(places, len(places))
        clock.begin(len(order) + 1, Pace(300))
        for place in (order[0], *order):
            tuner.configs = [configs[place]]
            clock.start()
            call()
            clock.stop()
        for place, time_us in zip(order, clock.read_us()[1:], strict=True):
            times[place].append(time_us)
    return {place: statistics.fmean(each) for place, each in times.items()}


def main():
    job = json.loads(sys.argv[1])
    sys.path.insert(0, ".")
    spec, run = import_module("spec"), import_module(job["entry"]).run
    module, name = job["tuner"].split(":")
    tuner = getattr(import_module(module), name)
    inputs = spec.make_inputs("cuda", **next(iter(spec.CASES.values())))
    tuner.configs = configs = [config_of(each, tuner.configs[0]) for each in job["configs"]]
    tuner.cache_results = False
    torch.cuda.synchronize()

    def call():
        return run(*inputs)

    picks, seconds = autotune(tuner, call, job["tunings"])
    for config in configs:
        tuner.configs = [config]
        call()
    clock = CuptiClock(Cache.COLD)
    times = mean_us(tuner, call, configs, list(range(len(configs))), ROUNDS, clock)
    closest = [place for place in times if times[place] < CLOSE * min(times.values())]
    times |= mean_us(tuner, call, configs, closest, ROUNDS_OF_THE_CLOSEST, clock)
    losses = [times[place] / min(times.values()) - 1 for place in range(len(configs))]
    found = {"picks": picks, "seconds": seconds, "losses": losses, "best_us": min(times.values())}
    print(json.dumps(found))


if __name__ == "__main__":
    main()
