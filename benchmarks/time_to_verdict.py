"""From the key press to the verdict, beside a plain script that calls do_bench. Needs a GPU.

Three softmax cases, both kernels compiled already, and a spare worker ready. The clock starts
where the app's key handler does, at `start_bench`, and stops when the record can be read.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ktui.loop.measure.starting import start_bench
from ktui.loop.setup import commit_if_new, init_kernel
from ktui.project.repository import Repository
from ktui.runs.following import Follower

KERNELS = Path(__file__).with_name("kernels")
PLAIN_SCRIPT = """
import before, softmax, softmax_spec as spec
from triton.testing import do_bench

for case in spec.CASES.values():
    inputs = spec.make_inputs("cuda", **case)
    print([do_bench(lambda: side.run(*inputs)) for side in (before, softmax)])
"""


def prepare(folder):
    """A project whose edit is a clear gain, so that the run includes the confirming pass."""
    fast = (KERNELS / "softmax.py").read_text()
    for name in ("softmax.py", "before.py"):
        (folder / name).write_text(fast.replace("DELAY = 0", "DELAY = 200"))
    shutil.copy(KERNELS / "softmax_spec.py", folder)
    Repository(folder).create()
    kernel = init_kernel(folder, "softmax", "softmax.py:run", "softmax_spec.py", None)
    commit_if_new(kernel)
    (folder / "softmax.py").write_text(fast)
    return kernel


def with_ktui(kernel):
    start, stages = time.perf_counter(), {}
    for progress in Follower(start_bench(kernel)).updates():
        stages.setdefault(progress.stage.value, time.perf_counter() - start)
    assert progress.run.confirmed, progress.run.reasons
    return stages


def with_plain_script(folder):
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", PLAIN_SCRIPT], cwd=folder, check=True, capture_output=True
    )
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as scratch:
        kernel = prepare(Path(scratch))
        # The first turn compiles the kernels and starts the spare.
        turns = [(with_ktui(kernel), with_plain_script(scratch)) for _ in range(repeats + 1)][1:]
    ours = statistics.median(stages["finished"] for stages, _ in turns)
    plain = statistics.median(seconds for _, seconds in turns)
    print("Stages begin at:", ", ".join(f"{name} {at:.2f} s" for name, at in turns[-1][0].items()))
    print(f"ktui {ours:.2f} s, plain script {plain:.2f} s, ratio {ours / plain:.2f}")


if __name__ == "__main__":
    main()
