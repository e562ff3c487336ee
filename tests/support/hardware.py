"""A stand-in for what Linux shows of an NVIDIA card. Workers and commands inherit it."""

from ktui.worker.hardware import ROOT_VARIABLE

ON_THE_BUS = {
    "sys/bus/pci/devices/0000:18:00.0/vendor": "0x10de\n",
    "sys/bus/pci/devices/0000:18:00.0/class": "0x030200\n",
}
DRIVER = {
    "proc/driver/nvidia/version": (
        "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar  5 22:23:56 UTC 2024\n"
        "GCC version:  gcc version 12.3.0\n"
    )
}
DEVICE_FILES = {"dev/nvidiactl": "", "dev/nvidia0": ""}
SANDBOXED = ON_THE_BUS | DRIVER
WORKING = SANDBOXED | DEVICE_FILES


def stand_in(monkeypatch, folder, files, visible="99"):
    """Show `files` as the machine's. By default a real card, if there is one, stays hidden."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    monkeypatch.setenv(ROOT_VARIABLE, str(folder))
    if visible is None:
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    else:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
