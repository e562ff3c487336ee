"""The runner that watch mode has ready. It saves time, and changes no result."""

import socket

import pytest
from projects import FAST, SPEC, until

from ktui.api.measuring import WatchMode, bench_watched
from ktui.machine.turns import idle_workers, is_taken, standing_by, turn

COUNTING = f"""{SPEC}
SHIFT = int(open("shift.txt").read())
open("loads.log", "a").write("x")

def reference(x):
    return x * 2 + SHIFT
"""


@pytest.fixture
def watch(project):
    project.write("spec.py", COUNTING)
    project.write("shift.txt", "1")
    project.write(".gitignore", "loads.log\n")
    project.commit()
    mode = WatchMode()
    mode.prepare(project.kernel)
    until(lambda: mode.is_ready)
    yield mode
    mode.stop()


def test_a_save_finds_its_worker_ready_and_still_meets_every_draw(project, watch):
    project.write("kernel.py", FAST)
    watch.prepare(project.kernel)  # The edit changes nothing that it has prepared.
    run = bench_watched(project.kernel, watch).wait()
    assert project.read("loads.log") == "x" and run.speedup.geomean > 1.5
    assert run.cases[0].gate.draws == ("spec", "uniform", "normal", "edge")
    usual = project.json("bench", "scale", f"--seed={run.seed}", "--budget=0.01")
    assert [each["gate"]["max_abs"] for each in usual["cases"]] == [
        each.gate.max_abs for each in run.cases
    ]


def test_a_kernel_that_is_wrong_on_one_draw_is_caught_by_prepared_answers(project, watch):
    project.write("kernel.py", "def scale(x):\n    return x.clamp(-50, 50) * 2 + 1\n")
    run = bench_watched(project.kernel, watch).wait()
    assert (run.problem.fault, run.problem.draw, project.read("loads.log")) == (
        "mismatch",
        "edge",
        "x",
    )


def test_answers_are_not_used_once_a_file_that_the_spec_read_has_changed(project, watch):
    project.write("shift.txt", "5")
    project.write("kernel.py", FAST)
    run = bench_watched(project.kernel, watch).wait()
    assert (run.problem.fault, project.read("loads.log")) == ("mismatch", "xx")


def test_it_lets_go_when_idle_and_still_conducts_the_run(project, monkeypatch):
    monkeypatch.setenv("KTUI_SPARE_SECONDS", "0.3")
    mode = WatchMode()
    mode.prepare(project.kernel)
    until(lambda: mode.is_ready)
    until(lambda: not mode.is_ready)
    assert bench_watched(project.kernel, mode).wait().speedup


def test_idle_workers_and_turns_can_be_seen_however_often_one_looks(tmp_path):
    card = f"GPU-{socket.gethostname()}-{tmp_path.parent.name}-{tmp_path.name}"[-60:]
    with standing_by(card), standing_by(card):
        assert [idle_workers(card) for _ in range(5)] == [2] * 5 and not is_taken(card)
        with turn(card, print):
            assert is_taken(card)
    assert idle_workers(card) == 0
