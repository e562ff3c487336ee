"""Choosing a card, and taking turns on it. Only the cards are stand-ins."""

import os
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pynvml
import pytest
from driving import driving
from projects import BRIEF, FAST, until
from threaded import runner_in_a_thread  # noqa: F401

from ktui.errors import InputError
from ktui.loop.measure import starting
from ktui.machine import gpus, turns
from ktui.model.progress import Stage
from ktui.model.run import Status
from ktui.runs.backends.spare import caller_environment
from ktui.runs.backends.workers import Workers
from ktui.runs.folder import cancel
from ktui.runs.following import Follower

# As another user where the tests may be one.
HOLD = """
import os, sys
from ktui.machine.turns import turn
if os.getuid() == 0:
    os.setuid(65534)
with turn(sys.argv[1], print):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def uuid(tmp_path):
    return f"GPU-{os.getpid()}-{tmp_path.name}"


@pytest.fixture
def colleague(uuid):
    command = [sys.executable, "-c", HOLD, uuid]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"held\n"
        yield holder


def test_a_run_waits_for_a_colleagues_and_says_whose(project, uuid, colleague, monkeypatch):
    # The worker says that it has a card.
    describe = Workers.describe
    monkeypatch.setattr(Workers, "describe", lambda workers: replace(describe(workers), uuid=uuid))
    project.write("kernel.py", FAST)
    given_up = Follower(starting.start_check(project.kernel))
    until(lambda: given_up.poll().stage is Stage.WAITING)
    cancel(given_up.folder)
    assert given_up.wait().cancelled

    follower = Follower(starting.start_bench(project.kernel, BRIEF))
    until(lambda: follower.poll().stage is Stage.WAITING)
    user = "nobody" if os.getuid() == 0 else turns.holder_of(uuid).user
    assert follower.poll().activity.endswith(f"held by {user}, process {colleague.pid}")
    assert follower.poll().run.cases == ()
    colleague.kill()
    assert follower.wait().status is Status.PASS
    assert turns.holder_of(uuid) is None


@pytest.fixture
def cards(monkeypatch, tmp_path, uuid):
    """The names of four cards. The second is busy, and the last has fallen off the bus."""
    names, uuids = ["NVIDIA H100"] * 4, ["GPU-aa", uuid, "GPU-ab", "GPU-cc"]

    def by_index(index):
        if index == 3:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST)
        return index

    answers = {
        "nvmlInit": lambda: None,
        "nvmlSystemGetDriverVersion": lambda: "580",
        "nvmlDeviceGetCount": lambda: 4,
        "nvmlDeviceGetHandleByIndex": by_index,
        "nvmlDeviceGetHandleByUUID": uuids.index,
        "nvmlDeviceGetUUID": uuids.__getitem__,
        "nvmlDeviceGetName": names.__getitem__,
        "nvmlDeviceGetUtilizationRates": lambda n: SimpleNamespace(gpu=97 * (n == 1)),
        "nvmlDeviceGetMemoryInfo": lambda n: SimpleNamespace(used=n << 34, total=80 << 30),
        "nvmlDeviceGetTemperatureV": lambda n, _: 40 + n,
        "nvmlDeviceGetComputeRunningProcesses": lambda n: [None] * (n == 1),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    return names


@pytest.mark.parametrize(
    ("setting", "indices"),
    [("2, 0", [2, 0]), ("", []), ("0,-1,2", [0]), ("GPU-ab,0", [2, 0]), ("GPU-a", []), ("9", [])],
)
def test_only_visible_cards_are_offered(cards, monkeypatch, setting, indices):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    assert [card.index for card in gpus.usable_gpus()] == indices
    with pytest.raises(InputError, match="may not use GPU 1"):
        gpus.choose_gpu(1)


def test_numbers_are_not_trusted_among_unlike_cards(cards, monkeypatch):
    cards[0] = "NVIDIA T4"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with pytest.raises(InputError, match="CUDA_DEVICE_ORDER"):
        gpus.usable_gpus()
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    assert gpus.usable_gpus()[0].name == "NVIDIA T4"


async def test_a_card_is_chosen_from_its_load(project, cards, colleague, monkeypatch):
    project.configure('python = "./not-started"')
    async with driving(project.root, (80, 24)) as app:
        await app.opens("GpuPicker", "g")
        busy = next(line for line in app.text.splitlines() if "97%" in line)
        assert "16.0/80 GB" in busy and f"process {colleague.pid}" in busy
        await app.opens("HomeScreen", "j", "j", "enter")
        await app.sees("Runs now use GPU 2")
    assert caller_environment()["CUDA_VISIBLE_DEVICES"] == "GPU-ab"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    assert caller_environment()["CUDA_VISIBLE_DEVICES"] == "0,1"


@pytest.mark.gpu
def test_two_runs_at_once_take_turns_on_the_chosen_card(project, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (card, *_) = project.json("gpus")["gpus"]
    print(project.ktui("gpus", "--use", str(card["index"])).stdout)
    project.write("new.py", FAST)
    sides = "kernel.py:scale", "new.py:scale", "spec.py"
    followers = [Follower(starting.start_comparison(project.root, *sides)) for _ in range(2)]
    runs = [each.wait() for each in followers]
    assert [(run.status, run.environment.uuid) for run in runs] == [(Status.PASS, card["uuid"])] * 2
    assert sum(b'"waiting"' in each.folder.events.read_bytes() for each in followers) == 1
