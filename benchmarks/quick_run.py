"""A quick run of the demo, with this ktui and with another: python benchmarks/quick_run.py OTHER.

OTHER is a folder that holds another version's package, as `pip install --target OTHER` makes it.
Each has a demo and a spare of its own, and they take turns in random order.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


class Demo:
    def __init__(self, folder, package=None):
        folder.mkdir()
        self._folder = folder / "demo"
        self._variables = {**os.environ, "XDG_RUNTIME_DIR": str(folder)}
        if package:
            paths = [str(package.resolve()), os.environ.get("PYTHONPATH")]
            self._variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        self._ktui(folder, "demo", "demo")
        self.bench()  # It compiles the kernel.

    def _ktui(self, folder, *words):
        command = [sys.executable, "-P", "-m", "ktui", *words, "--json"]
        subprocess.run(command, cwd=folder, env=self._variables, check=True, capture_output=True)

    def bench(self):
        start = time.perf_counter()
        self._ktui(self._folder, "bench", "softmax")
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--pairs", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        demos = Demo(Path(scratch, "this")), Demo(Path(scratch, "other"), options.other)
        turns = [
            {each: each.bench() for each in random.sample(demos, 2)} for _ in range(options.pairs)
        ]
    ours, theirs = (statistics.median(turn[each] for turn in turns) for each in demos)
    ratios = sorted(turn[demos[0]] / turn[demos[1]] for turn in turns)
    print(f"This ktui {ours:.2f} s, the other {theirs:.2f} s.")
    print(
        f"Ratio: median {statistics.median(ratios):.3f}, from {ratios[0]:.2f} to {ratios[-1]:.2f}"
    )


if __name__ == "__main__":
    main()
