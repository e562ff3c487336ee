"""ktui's search, replayed on spaces that others have measured whole. Needs no GPU.

It reads Kernel Tuner's cache files, as in https://github.com/AutoTuningAssociation/benchmark_hub.
Each search starts at a random point, and sees each time with 0.5% of noise.
"""

import argparse
import gzip
import json
import random
import statistics
from pathlib import Path

from ktui.model.knobs import Knob, KnobKind
from ktui.runs.racing.space import VariantSpace, Varied, most_raced
from ktui.runs.runner.race.search import WAVE, Search

NOISE, CLOSE = 0.005, 0.02


class RecordedSpace(VariantSpace):
    """`times` has each point of the record, with None for one that failed."""

    def __init__(self, names, rows):
        values = {name: sorted({row[name] for row in rows}) for name in names}
        knobs = (Knob(name, KnobKind.DEFINE, "", 0) for name in names)
        super().__init__([Varied(knob, tuple(values[knob.name])) for knob in knobs])
        self.times = {}
        for row in rows:
            point = tuple(values[name].index(row[name]) for name in names)
            self.times[point] = row["time"] if isinstance(row["time"], float) else None
        self.listed = list(self.times)

    def allows(self, point):
        return point in self.times


def read_space(path):
    record = json.loads(gzip.decompress(path.read_bytes()))
    return RecordedSpace(record["tune_params_keys"], list(record["cache"].values()))


def loss(space, points):
    best = min(filter(None, space.times.values()))
    return min(filter(None, map(space.times.get, points))) / best - 1


def searched(space, coin):
    search, known = Search(space, coin, start=coin.choice(space.listed)), {}
    while (room := most_raced(space.size) - len(known)) > 0:
        for point in search.next_wave(known, min(room, WAVE)):
            time = space.times[point]
            known[point] = time and time * coin.gauss(1, NOISE)
    return known


def summary(losses):
    close = sum(each < CLOSE for each in losses)
    return f"{close}/{len(losses)} within 2%, median {statistics.median(losses):.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--searches", type=int, default=10)
    arguments = parser.parse_args()
    all_ours, all_drawn = [], []
    for path in arguments.files:
        space = read_space(path)
        coins, most = list(map(random.Random, range(arguments.searches))), most_raced(space.size)
        ours = [loss(space, searched(space, coin)) for coin in coins]
        drawn = [loss(space, space.sample(most, coin)) for coin in coins]
        print(f"{path}, {most} of {space.size}: {summary(ours)}; at random {summary(drawn)}")
        all_ours += ours
        all_drawn += drawn
    print(f"All: {summary(all_ours)}; at random {summary(all_drawn)}")


if __name__ == "__main__":
    main()
