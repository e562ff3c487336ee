"""The real runner in a thread of the test's process, which saves each run a Python's start-up.

Import `runner_in_a_thread` into a file of tests, and it holds for all of them. Workers are real
processes as ever. The runner keeps a process of its own in a test that is marked `gpu` or
`runner_process`.

In a thread it also leaves out two things that only cost a test time: it stops measuring as soon as
the verdict is settled, and it preloads no libraries for a next run.
"""

import math
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from ktui.runs.backends import libraries
from ktui.runs.folder import RunFolder, cancel
from ktui.runs.runner import stopping
from ktui.runs.runner.__main__ import main
from ktui.runs.start import process


@pytest.fixture(autouse=True)
def runner_in_a_thread(request, monkeypatch):
    if any(map(request.node.get_closest_marker, ("gpu", "runner_process"))):
        yield
        return
    runs = {}

    def start(command, *, pass_fds, **_):
        path, (lock,) = Path(command[-1]), pass_fds
        runs[path] = threads.submit(_run, path, os.dup(lock))
        return SimpleNamespace(wait=lambda: None)

    monkeypatch.setattr(
        process, "subprocess", SimpleNamespace(**vars(subprocess) | {"Popen": start})
    )
    monkeypatch.setattr(stopping, "_STEADYING_S", 0)
    monkeypatch.setattr(libraries, "_WORTH_PRELOADING_S", math.inf)
    with ThreadPoolExecutor() as threads:
        yield
        for path, run in runs.items():
            if not run.done():
                cancel(RunFolder(path))
    for run in runs.values():
        run.result()


def _run(path, lock):
    try:
        main(path)
    finally:
        os.close(lock)
