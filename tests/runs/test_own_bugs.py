"""Bugs planted in ktui's real processes. Each must be called one, and leave its traceback."""

import re
import sys
from pathlib import Path

import profilers
import pytest
from projects import SPEC

from ktui.loop.measure import starting
from ktui.model.gate import Fault, Invalid
from ktui.model.job import Profiler
from ktui.model.run import Status
from ktui.runs.backends.link import probe
from ktui.runs.following import Follower
from ktui.runs.start import process

RIGHT = "from spec import reference as run"
UNREADABLE_CARD = """
conductor.card_of = lambda *_: types.SimpleNamespace(driver="580", read=None)
power.at_the_limit = lambda *_: False
"""
NO_ROOM_FOR_A_COPY = f"""{SPEC}
import psutil, resource
def make_inputs(device, n):
    large = torch.zeros(1 << 25)
    room = psutil.Process().memory_info().vms + (1 << 26)
    resource.setrlimit(resource.RLIMIT_AS, (room, resource.RLIM_INFINITY))
    return (large,)
"""


def traceback_named_in(message):
    said = re.search(r"This is a bug in ktui: (.+)\. The traceback is in (.+)\.$", message)
    assert said, message
    text = Path(said[2]).read_text()
    assert "Traceback (most recent call last)" in text and said[1] in text
    return text


def traceback_of(run):
    problem = run.problem
    assert (run.status, problem.fault) == (Status.INVALID, Fault.SETUP)
    assert (problem.side, problem.file, run.speedup) == (None, None, None)
    return traceback_named_in(problem.message)


def spec_that_plants(module, statement):
    return f"{SPEC}\nimport {module} as module\nmodule.{statement}\n"


def python_that_plants(folder, module, statement):
    script = folder / "python"
    script.write_text(
        f"#!{sys.executable}\nimport runpy, sys, {module} as module\nmodule.{statement}\n"
        "del sys.argv[0]\nrunpy.run_path(sys.argv[0], run_name='__main__')\n"
    )
    script.chmod(0o755)
    return str(script)


@pytest.mark.parametrize(
    ("module", "statement", "function"),
    [
        ("ktui.worker.gate.draws", "_SAMPLE_ELEMENTS = None", "_scale"),
        pytest.param("ktui.worker.timing.clocks", "time = None", "start", id="beside the kernel"),
    ],
)
def test_a_bug_in_the_worker_is_not_blamed_on_a_side(shop, module, statement, function):
    run = shop.compare(RIGHT, spec_that_plants(module, statement))
    assert f"in {function}\n" in traceback_of(run)


@pytest.mark.parametrize(
    ("kernel", "spec", "message"),
    [
        pytest.param(RIGHT, NO_ROOM_FOR_A_COPY, "RuntimeError: ", id="out of memory"),
        pytest.param(RIGHT, SPEC.replace("=device", "='meta'"), "RuntimeError: ", id="odd input"),
        pytest.param("def run(x): return 1 << 80", SPEC, "Overflow", id="odd output"),
        pytest.param("run = torch.add", SPEC, "TypeError: add()", id="a kernel with no frame"),
    ],
)
def test_what_the_user_or_the_machine_causes_is_no_bug(shop, kernel, spec, message):
    said = shop.compare(kernel, spec).problem.message
    assert message in said and "bug in ktui" not in said


@pytest.mark.parametrize(
    ("statement", "function"),
    [
        ("sampling.median = None", "_add"),
        pytest.param(UNREADABLE_CARD, "_sense", id="in the sensor's thread"),
        pytest.param("conductor.Runner._with_loaded = None", "run", id="in making the record"),
    ],
)
def test_a_bug_in_the_runner_still_leaves_a_record(shop, monkeypatch, statement, function):
    script = (
        "import runpy, types\nfrom ktui.runs.runner import conductor, power, sampling\n"
        f"{statement}\nrunpy.run_module('ktui.runs.runner', run_name='__main__')"
    )
    command = [sys.executable, "-P", "-c", script]
    monkeypatch.setattr(process, "_runner_command", lambda folder: [*command, str(folder.path)])
    assert f"in {function}\n" in traceback_of(shop.compare(RIGHT, budget=0.01))


def test_a_bug_in_the_spare_is_not_taken_for_a_python_without_torch(project, tmp_path):
    python = python_that_plants(tmp_path, "ktui.worker.spare", "Path = None")
    project.configure(f'python = "{python}"')
    assert "in _import_torch\n" in traceback_of(project.check())
    with pytest.raises(Invalid) as outside_a_run:
        probe(python)
    assert "in _import_torch\n" in traceback_named_in(str(outside_a_run.value))


def test_a_bug_in_starting_a_worker_is_not_taken_for_a_crash(tmp_path):
    python = python_that_plants(tmp_path, "ktui.worker.spare", "_supervise = None")
    with pytest.raises(Invalid) as raised:
        probe(python)
    assert "in supervise\n" in traceback_named_in(str(raised.value))


@pytest.mark.parametrize("source", ["", "def (", "raise KeyError('half installed')"])
def test_a_broken_torch_is_no_bug(tmp_path, monkeypatch, source):
    (tmp_path / "torch.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(Invalid, match="Point ktui at a Python that has torch"):
        probe(sys.executable)


def test_a_bug_under_ncu_is_named_and_leaves_the_trace(project, monkeypatch, tmp_path):
    profilers.Tools(monkeypatch, tmp_path / "tools").install(ncu=profilers.RUNS_THE_TARGET)
    project.write("spec.py", spec_that_plants("ktui.worker.profiling", "nullcontext = None"))
    options = starting.Options(profiler=Profiler.NCU)
    run = Follower(starting.start_profile(project.kernel, options)).wait()
    assert (run.status, bool(run.profile)) == (Status.PROFILE_PARTIAL, True)
    assert "in call_in_range\n" in traceback_named_in(run.reasons[0])
