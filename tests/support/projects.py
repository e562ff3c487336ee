"""Small real projects for the tests to work in."""

import json
import shutil
import subprocess
import sys
import time
from textwrap import dedent

from commands import call_main

from ktui.loop.measure import starting
from ktui.loop.propose.hypothesis import propose
from ktui.loop.setup import init_kernel
from ktui.loop.state import KernelState
from ktui.model.memory import Proposal
from ktui.project.config import load_project
from ktui.runs.following import Follower

SPEC = """\
import torch

CASES = {"small": {"n": 256}, "large": {"n": 1024}}

def make_inputs(device, n):
    return (torch.randn(n, device=device),)

def reference(x):
    return x * 2 + 1

def bytes_moved(n):
    return 8 * n
"""


def kernel_source(passes):
    """A right kernel whose time is proportional to `passes`, so that verdicts are never close."""
    return f"""\
def scale(x):
    for _ in range({passes}):
        y = x * 2 + 1
    return y
"""


SLOW, FAST, SLOWER = kernel_source(8), kernel_source(2), kernel_source(32)
WRONG = "def scale(x):\n    return x * 2\n"
TRITON = """
import triton
import triton.language as tl

@triton.jit
def affine(x):
    return x * 2 + 1

@triton.jit
def kernel(x, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, affine(tl.load(x + at, mask=at < n)), mask=at < n)

def run(x):
    out = torch.empty_like(x)
    kernel[(triton.cdiv(x.numel(), 128),)](x, out, x.numel(), BLOCK=128)
    return out
"""
# In one write, so that a reader never sees half of it.
HANGS = "import os, time\ndef scale(x):\n    print(f'pid {os.getpid()}')\n    time.sleep(999)\n"
BRIEF = starting.Options(budget=0.01)
"""For a run whose verdict does not matter."""
PATIENT = starting.Options(budget=20)
"""For a clear gain, which is settled at once unless the machine is busy."""


def until(condition):
    deadline = time.monotonic() + 45
    while True:
        start = time.monotonic()
        if result := condition():
            return result
        assert start < deadline
        # Asking may start a program, and must leave the cores to what is being waited for.
        time.sleep(min(0.2, 0.02 + 10 * (time.monotonic() - start)))


def _free_of_bugs(done):
    assert "Traceback" not in done.stderr and "bugs.log" not in done.stderr, done.stderr
    return done


class Workshop:
    def __init__(self, root):
        self.root = root

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text))
        return path

    def read(self, name):
        return (self.root / name).read_text()

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.rstrip()

    def commit(self, message="work"):
        self.git("add", "--all")
        self.git("commit", "--quiet", "-m", message)
        return self.git("rev-parse", "HEAD")

    def start_repository(self):
        self.git("init", "--quiet", "--template=")
        self.git("symbolic-ref", "HEAD", "refs/heads/main")

    def set_up(self, language=None):
        self.start_repository()
        self.write("kernel.py", SLOW)
        self.write("spec.py", SPEC)
        init_kernel(self.root, "scale", "kernel.py:scale", "spec.py", language)
        self.configure("budget_s = 0.3")
        self.commit("first")

    def copy_from(self, other):
        shutil.copytree(other.root, self.root, symlinks=True, dirs_exist_ok=True)

    def configure(self, lines):
        """Add keys at the top of ktui.toml."""
        self.write("ktui.toml", f"{lines}\n{self.read('ktui.toml')}")

    @property
    def kernel(self):
        return load_project(self.root).kernel("scale")

    @property
    def state(self):
        return KernelState.of(self.kernel)

    @property
    def memory(self):
        return self.state.memory

    def bench(self, **options):
        return Follower(starting.start_bench(self.kernel, **options)).wait()

    def check(self):
        return Follower(starting.start_check(self.kernel)).wait()

    def propose(self, idea="Make fewer passes", expect=50):
        evidence = self.bench(options=BRIEF)
        return propose(self.kernel, Proposal(idea, (evidence.id,), expect), None)

    def attempt(self, source, idea="Make fewer passes", **options):
        """Open a hypothesis, make the edit and measure it."""
        self.propose(idea)
        self.write("kernel.py", source)
        return self.bench(**options)

    def compare(self, candidate, spec=SPEC, baseline=None, full=False, **options):
        """Compare two sources that define `run`. By default the baseline is the reference."""
        self.write("spec.py", spec)
        self.write("new.py", f"import torch\n{dedent(candidate)}")
        self.write(
            "old.py", f"import torch\n{dedent(baseline or 'from spec import reference as run')}"
        )
        chosen = starting.Options(**{"budget": 0.2, "timeout": 120, **options})
        folder = starting.start_comparison(
            self.root, "old.py:run", "new.py:run", "spec.py", chosen, full=full
        )
        return Follower(folder).wait()

    def ktui(self, *arguments):
        """Run a command by calling `main`, which spares it a new Python and its imports."""
        return _free_of_bugs(call_main(self.root, arguments))

    def process(self, *arguments):
        """Run a command as a process, for tests of its start, its imports or its streams."""
        command = [sys.executable, "-P", "-m", "ktui", *arguments]
        done = subprocess.run(
            command, cwd=self.root, capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
        return _free_of_bugs(done)

    def json(self, *arguments, status=0):
        done = self.ktui(*arguments, "--json")
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)
