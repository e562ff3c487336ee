"""What Linux shows of NVIDIA's cards. It asks no library, as that may be what is broken."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

ROOT_VARIABLE = "KTUI_HARDWARE_ROOT"
"""Names a folder whose `sys`, `proc`, `dev` and `usr` stand in for the machine's, in tests."""

_NVIDIA_VENDOR = "0x10de"
# VGA and 3D controllers. NVIDIA also makes bridges, switches and sound devices.
_DISPLAY_CLASS = "0x03"


@dataclass(frozen=True)
class Nvidia:
    """A machine with a card. `device_files` are those of the cards that this process can see."""

    driver_loaded: bool
    driver_version: str | None
    device_files: tuple[Path, ...]


def find_nvidia() -> Nvidia | None:
    """The state of the driver, or None if nothing shows that the machine has a card."""
    root = Path(os.environ.get(ROOT_VARIABLE) or "/")
    device_files = _listed(root / "dev", "nvidia[0-9]*")
    driver_signs = _listed(root / "proc/driver", "nvidia") + _listed(root / "sys/module", "nvidia")
    # Under WSL, Windows has the driver, and lends its libraries and one device for all cards.
    if wsl_libraries := _listed(root / "usr/lib/wsl/lib", "libcuda.so*"):
        driver_signs += wsl_libraries
        device_files += _listed(root / "dev", "dxg")
    driver_loaded = bool(device_files or driver_signs)
    if not driver_loaded and not any(map(_is_card, _listed(root / "sys/bus/pci/devices", "*"))):
        return None
    stated = _text(root / "sys/module/nvidia/version") or _text(root / "proc/driver/nvidia/version")
    version = re.search(r"\b\d{3,}\.\d+(\.\d+)?", stated)
    return Nvidia(driver_loaded, version[0] if version else None, device_files)


def _is_card(device: Path) -> bool:
    if _text(device / "vendor") != _NVIDIA_VENDOR:
        return False
    return _text(device / "class").startswith(_DISPLAY_CLASS)


def _listed(folder: Path, pattern: str) -> tuple[Path, ...]:
    try:
        return tuple(sorted(folder.glob(pattern)))
    except OSError:
        return ()


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""
