"""A child that the user's code forks never carries on as a second worker."""

import pytest
from projects import BRIEF, FAST, SPEC
from threaded import runner_in_a_thread  # noqa: F401

from ktui.model.run import Status

FORKS_ONCE = """\
import ctypes, os
forked = []
def scale(x):
    if not forked:
        forked.append({fork})
    return x * 2 + 1
"""
WAITS_FOR_ITS_CHILD = """\
import os, sys
def scale(x):
    if child := os.fork():
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == {status}
        return x * 2 + 1
    {ending}
"""


@pytest.mark.parametrize("fork", ["os.fork()", "ctypes.PyDLL(None).fork()"])
def test_a_kernel_whose_child_returns_is_measured(project, fork):
    project.write("kernel.py", FORKS_ONCE.format(fork=fork))
    run = project.bench(options=BRIEF)
    assert run.problem is None and run.speedup


@pytest.mark.parametrize(("ending", "status"), [("return x", 0), ("sys.exit(7)", 7), ("1 / 0", 1)])
def test_a_child_ends_as_it_would_in_a_program_of_its_own(project, ending, status):
    project.write("kernel.py", WAITS_FOR_ITS_CHILD.format(ending=ending, status=status))
    assert project.check().status is Status.PASS


def test_a_fork_on_import_leaves_one_worker(project):
    project.write("spec.py", f"import os\nos.fork()\n{SPEC}")
    project.write("kernel.py", f"print('loaded')\nimport os\nos.fork()\n{FAST}")
    run = project.check()
    assert run.status is Status.PASS
    assert project.state.folder(run.id).output_tail() == "loaded"


def test_a_pool_of_processes_still_works(project):
    pool = "import multiprocessing as m\nwith m.get_context('fork').Pool(1) as p:\n"
    project.write("kernel.py", f"{pool}    assert p.map(abs, [-1]) == [1]\n{FAST}")
    assert project.check().status is Status.PASS
