"""Profiling the Triton demo on a real card. Run with -s to see what is found."""

import pytest
from driving import driving
from profilers import hide_nsight
from projects import Workshop

from ktui.demo.repository import create_demo
from ktui.demo.script import read_script
from ktui.loop.decide.review import review
from ktui.loop.evidence import profiles
from ktui.loop.measure import starting
from ktui.loop.measure.devices import find_device
from ktui.loop.state import KernelState
from ktui.model.profile import Format
from ktui.model.run import Status
from ktui.profiles.comparison import Movement
from ktui.profiles.intensity import points
from ktui.profiles.metrics import values_of
from ktui.profiles.readers.ncu_report import find_ncu
from ktui.project.config import Settings
from ktui.runs.following import Follower

pytestmark = pytest.mark.gpu


@pytest.fixture
def demo(tmp_path):
    return create_demo(tmp_path / "demo", find_device(tmp_path, Settings()))


def shown(kernel, run):
    """Print the run's profile, or all that could say why there is none."""
    print(f"\n{run.id} {run.status} {run.reasons} {run.notes}")
    for log in kernel.folder.rglob("*.log") if run.status is not Status.PASS else ():
        print(log.name, log.read_text(errors="replace")[-1500:])
    record = profiles.find_profile(kernel, run.profile)
    print(Workshop(kernel.root).ktui("profile", "show", record.id, "--kernel", kernel.name).stdout)
    print(points(record.profile, record.call))
    return record


def triton_metrics(record):
    (kernel,) = (each for each in record.profile.kernels if each.name == "softmax_kernel")
    values = {name: value.number for name, value in values_of(kernel).items()}
    print({name: round(number, 2) for name, number in values.items()})
    assert values["registers"] > 0 and values["triton_spills"] == 0
    return values


async def test_keys_go_from_ncu_to_a_hypothesis_whose_metric_then_moves(demo):
    if not find_ncu():
        pytest.skip("no ncu")
    async with driving(demo.root) as app:
        await app.press("P")
        await app.until(lambda: KernelState.of(demo).runs)
        run = KernelState.of(demo).runs[0]
        record = shown(demo, run)
        assert (run.status, record.profile.format) == (Status.PASS, Format.NCU_REPORT)
        # The cast, the scaling and the softmax, and nothing of the warm-up or the inputs.
        assert record.profile.launches == record.call.launches == 3
        assert 0 < triton_metrics(record)["occupancy"] <= 100
        await app.until(lambda: app.screen == "EvidenceScreen")
        print(app.text)
        await app.press("m")
        await app.sees("It is bottleneck B3")
        await app.opens("HypothesisForm", "h")
        await app.type("Fuse the cast and the scale into the kernel")
        await app.press("tab")
        await app.type("50")
        await app.opens("HomeScreen", "ctrl+s")
    memory = KernelState.of(demo).memory
    assert memory.hypothesis.evidence == (record.id,)
    assert memory.hypothesis.bottleneck == memory.bottlenecks[-1].id

    read_script(demo).edits[0].apply(demo)
    run = Follower(starting.start_bench(demo, full=True)).wait()
    assert shown(demo, run).profile.launches == 1
    assert run.speedup and run.status is not Status.PROFILE_PARTIAL
    target = review(KernelState.of(demo)).target_change
    print(target)
    assert target.change.movement is Movement.BETTER


def test_without_ncu_a_full_run_falls_back_on_torch_and_triton(demo, monkeypatch, tmp_path):
    hide_nsight(monkeypatch, tmp_path / "tools")
    run = Follower(starting.start_bench(demo, starting.Options(budget=0.5), full=True)).wait()
    record = shown(demo, run)
    assert run.status is Status.PROFILE_PARTIAL and run.speedup
    assert "install Nsight Compute" in run.reasons[0]
    assert (record.profile.format, record.profile.launches) == (Format.TORCH, 3)
    assert "occupancy" not in triton_metrics(record)
    assert "One call makes 3 launches" in [each.title for each in profiles.findings_of(record)]
