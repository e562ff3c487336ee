"""Short specs and kernels, and ways to put them through the gate in a project."""

import re
from textwrap import dedent

from budgets import BRIEF_S

from ktui.loop.measure import starting
from ktui.runs.following import Follower

SEED = 1
FEWEST_RANDOM_CALLS = """
import ktui.worker.gate.distribution
ktui.worker.gate.distribution._PATIENCE_S = 0
"""
"""For a spec: compare random results over as few calls as the gate does when they are slow."""
_IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"


def spec(inputs, reference, extra="", arguments="x"):
    """A spec of one case, "only". `inputs` may call `randn`, which draws on the run's device."""
    return (
        f"{_IMPORTS}"
        'CASES = {"only": {}}\n'
        "def make_inputs(device):\n"
        "    def randn(*shape, **options): return torch.randn(shape, device=device, **options)\n"
        f"    return ({inputs},)\n"
        f"def reference({arguments}):\n    return {reference}\n{dedent(extra)}\n"
    )


def write_kernel(project, kernel, entry="run"):
    """Make this source the project's kernel."""
    project.write("kernel.py", _IMPORTS + dedent(kernel))
    settings = re.sub(r'"kernel\.py:[\w.]+"', f'"kernel.py:{entry}"', project.read("ktui.toml"))
    project.write("ktui.toml", settings)


def check(project, kernel, source, entry="run", seed=SEED):
    """Run the gate alone."""
    project.write("spec.py", source)
    write_kernel(project, kernel, entry)
    return Follower(starting.start_check(project.kernel, starting.Options(seed=seed))).wait()


def compare(shop, kernel, source, baseline=None, **options):
    """Run the gate on both sides, and time them briefly."""
    kernel, baseline = (each and _IMPORTS + dedent(each) for each in (kernel, baseline))
    return shop.compare(kernel, source, baseline, **{"budget": BRIEF_S, "seed": SEED, **options})


def commit_baseline(project, kernel, source, entry="run"):
    """Make this kernel and spec what the project's edits are measured against."""
    project.write("spec.py", source)
    write_kernel(project, kernel, entry)
    project.commit()


def measure_edit(project, kernel, entry="run", **options):
    """Open a hypothesis, make the edit and measure it."""
    project.propose()
    write_kernel(project, kernel, entry)
    return project.bench(options=starting.Options(**{"budget": BRIEF_S, "seed": SEED, **options}))


def fault_of(run):
    """The fault that made a run invalid, or None."""
    return run.problem.fault if run.problem else None


def cautions_of(run):
    """The code and the subject of each caution, for a run that has passed."""
    assert run.problem is None, run.problem
    return [(each.code.value, each.subject) for each in run.cautions]
