"""A GPU that goes unused is explained. Only the hardware, and torch's view of it, are stand-ins."""

import os
from types import SimpleNamespace

import pytest
from driving import driving
from groups import imports_torch
from hardware import DEVICE_FILES, DRIVER, ON_THE_BUS, SANDBOXED, WORKING, stand_in

from ktui.doctor.check import Component, Health
from ktui.doctor.installation import Installation, Worker
from ktui.doctor.machine import check_machine
from ktui.errors import InputError
from ktui.loop.measure.devices import find_device
from ktui.project.config import Settings
from ktui.runs.runner.roofline import stated_ceilings
from ktui.worker.gpu_trouble import TorchBuild, why_unused

# As torch words them.
TOO_OLD = "The NVIDIA driver on your system is too old (found version 12040). Please update"
NO_LIBRARY = "Found no NVIDIA driver on your system. Please check that you have an NVIDIA GPU"
NO_CARD = "No CUDA GPUs are available"
NO_FABRIC = (
    "Unexpected error from cudaGetDeviceCount(). Did you run some cuda functions before calling "
    "NumCudaDevices() that might have already set an error? Error 802: system not yet initialized"
)
WSL = {"usr/lib/wsl/lib/libcuda.so.1": "", "dev/dxg": ""}


def build(error, cuda="13.0"):
    def start_cuda():
        raise RuntimeError(error)

    return TorchBuild("2.13.0", cuda, start_cuda)


def check_of(site, subject):
    return next(check for check in check_machine(site) if check.name is subject)


@pytest.mark.parametrize(
    ("files", "visible", "built", "said"),
    [
        (WORKING, "", build(NO_CARD), 'CUDA_VISIBLE_DEVICES is "", which hides every card'),
        (WORKING, "7", build(NO_CARD), 'CUDA_VISIBLE_DEVICES is "7", which names no card'),
        (ON_THE_BUS, None, build(NO_LIBRARY), "driver is not loaded"),
        (SANDBOXED, "0", build(NO_CARD), "A sandbox or container"),
        (DRIVER, None, build(NO_CARD), "A sandbox or container"),
        (WORKING, None, build("", cuda=None), "torch 2.13.0 is built without CUDA"),
        (WSL, None, build("", cuda=None), "built without CUDA"),
        (WORKING, "0", build(TOO_OLD), "(550.54.15) is too old for torch 2.13.0, whose CUDA 13.0"),
        (DEVICE_FILES, None, build(TOO_OLD), "needs 580 or newer"),
        (WORKING, None, build(TOO_OLD, cuda="14.0"), "needs a newer one"),
        (WORKING, None, build(NO_LIBRARY), "libcuda.so.1"),
        (WORKING, "0", build(NO_FABRIC), "(Error 802: system not yet initialized). Cards that"),
        (WORKING, None, build("It broke. Sorry."), "(It broke). Check that nvidia-smi"),
    ],
)
def test_each_cause_is_named(monkeypatch, tmp_path, files, visible, built, said):
    stand_in(monkeypatch, tmp_path, files, visible)
    assert said in why_unused(built)


def test_a_device_file_that_is_closed_to_the_user_is_named(monkeypatch, tmp_path):
    stand_in(monkeypatch, tmp_path, WORKING)
    # Tests may run as root, whom no mode keeps out.
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert f"may not open {tmp_path}/dev/nvidia0" in why_unused(build(NO_CARD))


@pytest.mark.parametrize(("vendor", "kind"), [("0x10de", "0x060400"), ("0x1a03", "0x030000")])
def test_a_bridge_or_another_makers_display_is_no_card(monkeypatch, tmp_path, vendor, kind):
    stand_in(monkeypatch, tmp_path, dict(zip(ON_THE_BUS, (vendor, kind), strict=True)), "")
    assert why_unused(build(NO_LIBRARY)) is None


async def test_the_status_line_and_the_doctor_give_the_workers_reason(
    project, monkeypatch, tmp_path
):
    stand_in(monkeypatch, tmp_path / "machine", WORKING, visible="")
    project.git("checkout", "-qb", "a-branch-whose-name-is-long-enough-to-fill-the-status-line")
    check = check_of(Installation(project.root, Settings()), Component.GPU)
    assert check.state is Health.WARNING and "hides every card" in check.remedy
    async with driving(project.root, (80, 24)) as app:
        await app.sees("GPU not used")
        assert check.remedy in " ".join(app.text.split())


def described(monkeypatch, name, hip=None):
    import torch

    from ktui.worker import device

    card = SimpleNamespace(name=name, uuid="12-34", L2_cache_size=1 << 20)
    monkeypatch.setattr(device, "name", lambda: "cuda")
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(torch.version, "hip", hip)
    return device.describe()


@imports_torch
def test_a_working_card_has_no_trouble_and_a_slice_is_not_the_whole_card(monkeypatch, tmp_path):
    stand_in(monkeypatch, tmp_path, WORKING, visible=None)
    whole = described(monkeypatch, "NVIDIA H200")
    assert (whole.uuid, whole.gpu_trouble) == ("GPU-12-34", None)
    assert stated_ceilings(None, whole).source == "datasheet"
    assert described(monkeypatch, "NVIDIA H200 MIG 1g.18gb").uuid == "MIG-12-34"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-12-34")
    assert stated_ceilings(None, described(monkeypatch, "NVIDIA H200")) is None


@imports_torch
def test_rocm_says_what_it_lacks(monkeypatch, tmp_path):
    from ktui.worker import device

    place = described(monkeypatch, "AMD Instinct MI300X", hip="7.0")
    assert (place.rocm, device.architecture()) == ("7.0", None)
    site = Installation(tmp_path, Settings())
    vars(site)["worker"] = Worker(place, None)
    check = check_of(site, Component.GPU)
    assert (check.state, check.found) == (Health.WARNING, "AMD Instinct MI300X, ROCm 7.0")
    assert all(word in check.remedy for word in ("never been tried", "CUPTI", "ncu", "nvcc"))


def test_a_torch_that_is_too_old_is_refused_and_left_alone(monkeypatch, tmp_path):
    (tmp_path / "torch.py").write_text('__version__ = "2.4.1+cu121"')
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(InputError, match=r"needs torch 2\.5 or newer, and this is 2\.4\.1"):
        find_device(tmp_path, Settings())
    check = check_of(Installation(tmp_path, Settings()), Component.TORCH)
    assert check.state is Health.FAILED and "environment of its own" in check.remedy
