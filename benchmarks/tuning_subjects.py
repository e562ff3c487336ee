"""The kernels that the benchmarks of `ktui tune` race, each in a scratch project."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

from library_operators import OPERATORS

KERNELS = Path(__file__).with_name("kernels")
SPARE_S = 3


@dataclass(frozen=True)
class Subject:
    """`tuner` is the autotuned kernel, as MODULE:NAME. The entry is `run` in NAME.py."""

    name: str
    tuner: str
    knobs: dict

    @property
    def flags(self):
        kernel = self.tuner.partition(":")[2]
        return param_flags({f"{kernel}.{name}": values for name, values in self.knobs.items()})

    @property
    def configs(self):
        points = itertools.product(*self.knobs.values())
        return [dict(zip(self.knobs, point, strict=True)) for point in points]


GEMM = Subject(
    "tiled_gemm",
    "tiled_gemm:tiles",
    {
        "BM": (64, 128),
        "BN": (64, 128, 256),
        "BK": (32, 64),
        "num_warps": (4, 8),
        "num_stages": (3, 4),
    },
)
NORM = Subject(
    "l2norm",
    "fla.modules.norm.l2norm:l2norm_fwd_kernel",
    {"BT": (1, 2, 4, 8, 16, 32, 64, 128), "num_warps": (1, 2, 4, 8, 16, 32)},
)
ATTENTION = Subject(
    "flash",
    "flash:attend",
    {"BM": (64, 128), "BN": (32, 64, 128), "num_warps": (4, 8), "num_stages": (1, 2, 3, 4)},
)


def param_flags(knobs):
    return [f"--param={name}={','.join(map(str, values))}" for name, values in knobs.items()]


def ktui(folder, *words):
    """A command's JSON, with the seconds that the whole command took as `waited`."""
    start = time.perf_counter()
    command = [sys.executable, "-P", "-m", "ktui", *words, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return {**json.loads(done.stdout), "waited": time.perf_counter() - start}


def project(root, entry, wheels=None):
    """Make a committed project of one kernel, which is named after the entry's file."""
    file = Path(entry.partition(":")[0])
    root.mkdir()
    if file.stem == NORM.name:
        zipfile.ZipFile(next(wheels.glob("fla_core-*.whl"))).extractall(root)
        (root / file).write_text(OPERATORS["fla l2norm"].entry)
        (root / "spec.py").write_text(OPERATORS["fla l2norm"].spec({"norm": {"rows": 2048}}))
    else:
        shutil.copy(KERNELS / file, root)
        shutil.copy(KERNELS / f"{file.stem}_spec.py", root / "spec.py")
    author = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for command in (["init", "-q"], ["add", "-A"], [*author, "commit", "-qm", "Begin"]):
        subprocess.run(["git", *command], cwd=root, check=True)
    ktui(root, "init", file.stem, f"--entry={entry}", "--spec=spec.py")
    return root


def start_spare(root, kernel):
    """Leave a spare worker ready, as any earlier run does. It imports the libraries meanwhile."""
    ktui(root, "check", kernel)
    time.sleep(SPARE_S)


class Caches:
    """Triton's and ktui's caches, in a folder of their own. Make this before any run."""

    def __init__(self, scratch):
        self._folders = Path(scratch, "triton"), Path(scratch, "cache/ktui/builds")
        os.environ["TRITON_CACHE_DIR"] = str(self._folders[0])
        os.environ["XDG_CACHE_HOME"] = str(Path(scratch, "cache"))

    def empty(self):
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)


def in_plain_triton(root, subject, configs, tunings=0, cold=False):
    """Run `plain_tuning.py`, and return what it has found."""
    script = Path(__file__).with_name("plain_tuning.py")
    job = {"entry": subject.name, "tuner": subject.tuner, "configs": configs, "tunings": tunings}
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"FLA_CACHE_RESULTS": "0"}
        if cold:
            variables["TRITON_CACHE_DIR"] = cache
        done = subprocess.run(
            [sys.executable, script, json.dumps(job)],
            cwd=root,
            env=variables,
            stdout=subprocess.PIPE,
            check=True,
        )
    return json.loads(done.stdout.splitlines()[-1])
