"""CPU time and peak memory of importing generated profiles, at two sizes ten times apart.

Each read has a process of its own. Linear growth shows as ratios of about ten, or less.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

READ = """
import re, sys, time
from pathlib import Path
from ktui.profiles.formats import read_profile

def peak_mb():
    return int(re.search(r"VmHWM:\\s+(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024

before, start = peak_mb(), time.process_time()
profile = read_profile(Path(sys.argv[1]), lambda done, total: None)
print(time.process_time() - start, peak_mb(), peak_mb() - before, profile.launches)
"""
KERNELS = 500
PIPES = [f"aic_{pipe}" for pipe in ("mac", "scalar", "mte1", "mte2", "fixpipe")] + [
    f"aiv_{pipe}" for pipe in ("vec", "scalar", "mte2", "mte3")
]


def write_trace(file, megabytes):
    """As in a real trace, each kernel comes with an operator, a launch call and a flow."""
    draw, launches = random.Random(0), 0
    file.write('{"schemaVersion": 1, "traceEvents": [\n')
    while file.tell() < megabytes * 1e6:
        at = {"pid": 0, "tid": 7, "ts": 7312798044804.058 + launches, "dur": draw.randint(1, 999)}
        name = f"void at::native::elementwise_kernel<{launches % KERNELS}>(float const*, float*)"
        launch = {"device": 0, "registers per thread": 32, "grid": [64, 1, 1], "block": [128, 1, 1]}
        shapes = {"Input Dims": [[2048, 2048]] * 2, "Input type": ["c10::Half"] * 2}
        for event in (
            {"ph": "X", "cat": "cpu_op", "name": "aten::add", **at, "args": shapes},
            {"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", **at},
            {"ph": "s", "cat": "ac2g", "name": "ac2g", "id": launches, **at},
            {"ph": "X", "cat": "kernel", "name": name, **at, "args": launch},
        ):
            file.write(json.dumps(event) + ",\n")
        launches += 1
    file.write('{"ph": "M", "name": "process_name"}]}\n')
    return launches


def write_ascend(file, rows, names=KERNELS):
    draw = random.Random(0)
    file.write(
        "Name,Type,Accelerator Core,Start Time(us),Duration(us),Input Shapes,Input Data Types,"
        "Input Formats,Output Shapes,Output Data Types,Output Formats,"
        + ",".join(f"{pipe}_time(us),{pipe}_ratio" for pipe in PIPES)
        + "\n"
    )
    for row in range(rows):
        counters = f"{draw.uniform(1, 99):.3f},{draw.random():.3f}"
        file.write(
            f"aclnnMatmul_MatMulV3_{row % names},MatMulV3,AI_CORE,{1764246877074017 + row}.600\t,"
            f'{draw.uniform(1, 999):.3f},"""4096,1024;6144,1024""",DT_BF16;DT_BF16,ND;ND,'
            f'"""4096,6144""",DT_BF16,ND,{",".join([counters] * len(PIPES))}\n'
        )
    return rows


CASES = {
    "PyTorch trace": (write_trace, 20),
    "Ascend table": (write_ascend, 100_000),
    "Ascend, no name twice": (lambda file, rows: write_ascend(file, rows, rows), 100_000),
}


def measure(path, launches, repeats):
    """The medians of CPU seconds, peak MB, and the MB of it that reading added."""
    runs = []
    for _ in range(repeats):
        output = subprocess.check_output([sys.executable, "-c", READ, path])
        *figures, found = map(float, output.split())
        if found != launches:
            sys.exit(f"Read {found:.0f} launches of {launches}.")
        runs.append(figures)
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print(f"{'':22}{'launches':>10}{'file MB':>9}{'CPU s':>8}{'peak MB':>9}{'added MB':>10}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "profile")
        for name, (write, size) in CASES.items():
            results = []
            for scale in (1, 10):
                with path.open("w") as file:
                    launches = write(file, size * scale)
                cpu_s, peak_mb, added_mb = measure(path, launches, repeats)
                results.append((cpu_s, added_mb))
                sizes = f"{launches:10,}{path.stat().st_size / 1e6:9.0f}"
                print(f"{name:22}{sizes}{cpu_s:8.2f}{peak_mb:9.0f}{added_mb:10.1f}", flush=True)
            time, memory = (large / small for small, large in zip(*results, strict=True))
            print(f"{'':22}10x the input: {time:.1f}x the time, {memory:.1f}x the added memory")


if __name__ == "__main__":
    main()
