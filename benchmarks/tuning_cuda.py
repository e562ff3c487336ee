"""`ktui tune` beside Kernel Tuner, on 72 variants of a CUDA product. Needs a GPU.

    pip install kernel_tuner cupy-cuda13x

Both start with empty caches and check each variant's result. ktui's time is that of the whole
command, with a spare ready. Kernel Tuner's is that of `tune_kernel` alone, with NVRTC through CuPy.
The two winners then meet in a paired run.
"""

import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import Mock

from command_line import compare, outcome
from tuning_subjects import Caches, ktui, param_flags, project, start_spare

KNOBS = {"BM": (64, 128), "BN": (32, 64, 128), "BK": (8, 16, 32), "TM": (4, 8), "TN": (4, 8)}
SIZE = 1024
# Kernel Tuner does not flush the cache, and the best variant depends on that.
WARM = "--cache=warm"


def with_kernel_tuner(source):
    import kernel_tuner.backends.cupy
    import numpy as np

    a, b = (np.random.default_rng(seed).standard_normal((SIZE, SIZE), "f4") for seed in (0, 1))
    arguments, answer = [a, b, np.zeros_like(a), np.int32(SIZE)], [None, None, a @ b, None]
    sizes = {"block_size_x": (32, 64, 128, 256, 512, 1024)}
    # CuPy cuts a card's UUID short at a zero byte, and Kernel Tuner then fails to read it.
    kernel_tuner.backends.cupy.uuid = Mock()
    start = time.perf_counter()
    results, _ = kernel_tuner.tune_kernel(
        "sgemm",
        source,
        (SIZE, SIZE),
        arguments,
        {name: list(values) for name, values in (KNOBS | sizes).items()},
        restrictions=["block_size_x * TM * TN == BM * BN"],
        grid_div_x=["BN"],
        grid_div_y=["BM"],
        answer=answer,
        atol=1e-2,
        lang="cupy",
        quiet=True,
    )
    seconds = time.perf_counter() - start
    timed = (each for each in results if isinstance(each["time"], float))
    return {tuple(int(each[name]) for name in KNOBS): each["time"] for each in timed}, seconds


def with_values(source, values):
    for name, value in values.items():
        source = re.sub(rf"#define {name} \d+", f"#define {name} {value}", source)
    return source


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CUPY_CACHE_DIR"] = os.environ["CUDA_CACHE_PATH"] = str(Path(scratch, "cupy"))
        caches = Caches(scratch)
        root = project(Path(scratch, "sgemm"), "sgemm.cu:run")
        source = (root / "sgemm.cu").read_text()
        start_spare(root, "sgemm")
        caches.empty()
        race = ktui(root, "tune", "sgemm", *param_flags(KNOBS), WARM)
        assert race.get("verdict"), race.get("problem") or race
        ours = race["winner"]["params"]
        print(f"ktui: {len(race['variants'])} variants in {race['waited']:.1f} s, {ours}")
        print(f"  {race['seconds']} {race['notes']}")
        # In a child, so that its context has left the card before the paired run.
        with ProcessPoolExecutor(1) as child:
            times_ms, seconds = child.submit(with_kernel_tuner, source).result()
        theirs = dict(zip(KNOBS, min(times_ms, key=times_ms.get), strict=True))
        print(f"Kernel Tuner: {len(times_ms)} variants in {seconds:.1f} s, {theirs}")
        of_ours_ms = times_ms[tuple(ours[name] for name in KNOBS)]
        print(
            f"  by its clock {min(times_ms.values()):.4f} ms, and ktui's winner {of_ours_ms:.4f} ms"
        )
        for name, values in (("ours", ours), ("theirs", theirs)):
            (root / f"{name}.cu").write_text(with_values(source, values))
        run = compare(root, "theirs.cu:run", "ours.cu:run", "spec.py", WARM)
        print(f"ktui's winner against Kernel Tuner's: {outcome(run)}")


if __name__ == "__main__":
    main()
