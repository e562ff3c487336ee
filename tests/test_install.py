"""What the scripts install, and when. nvidia-smi, uname and the Python with pip are stand-ins."""

import shutil
import subprocess

import pytest
from places import ROOT

PYTHON = """
case "$*" in
    *find_spec*) test -e has-torch ;;
    "-m pip install"*) echo "$*" >> pip.log ;;
esac
"""
FAILING = "echo 'NVIDIA-SMI has failed because it could not reach the driver.'; exit 9"


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def cards(driver, *capabilities):
    """What nvidia-smi does. Drivers before 510 do not know `compute_cap`."""
    listed = f"printf '%s\\n' {' '.join(capabilities)}" if capabilities else "echo Invalid; exit 2"
    return f'case "$1" in *driver_version) echo {driver}; echo {driver} ;; *) {listed} ;; esac'


def run_script(root, name):
    python = root / ".venv/bin/python"
    variables = {"PATH": root / "bin", "PYTHON": python, "KTUI_HARDWARE_ROOT": root}
    script = shutil.copy(ROOT / "scripts" / name, root / "scripts")
    return subprocess.run([script], env=variables, capture_output=True, text=True)


def install(root, nvidia_smi, machine="x86_64"):
    """Run the script. Return how it ended, and the torch that it asked pip for."""
    tools = root / "bin"
    program(tools / "uname", f"echo {machine}")
    if nvidia_smi:
        program(tools / "nvidia-smi", nvidia_smi)
    for name in ("bash", "cat", "cmp", "dirname", "nproc", "sed", "sort"):
        (tools / name).symlink_to(shutil.which(name))
    program(root / ".venv/bin/python", PYTHON)
    program(root / ".venv/bin/pip", "")
    (root / "scripts").mkdir()
    (root / "pip.log").touch()
    (root / "pyproject.toml").write_text("[project]\n")
    done = run_script(root, "install")
    return done, [word for word in (root / "pip.log").read_text().split() if word[:5] == "torch"]


@pytest.mark.parametrize(
    ("nvidia_smi", "version"),
    [
        (None, "2.13.0"),
        (FAILING, "2.13.0"),
        (cards("580.65.06", "9.0", "12.0"), "2.13.0"),
        (cards("590.44", "[N/A]"), "2.13.0"),
        (cards("575.57.08", "9.0"), "2.10.0"),
        (cards("525.60.13", "8.0"), "2.10.0"),
        (cards("580.65.06", "10.0", "7.0"), "2.10.0"),
        (cards("580.65.06", "6.1"), "2.7.1"),
    ],
)
def test_the_torch_suits_the_driver_and_the_oldest_card(tmp_path, nvidia_smi, version):
    done, asked = install(tmp_path, nvidia_smi)
    assert (done.returncode, asked) == (0, [f"torch=={version}"]), done.stderr
    assert ("names no driver" in done.stderr) == (nvidia_smi == FAILING)


def test_a_sandbox_that_stops_nvidia_smi_still_shows_the_driver(tmp_path):
    (tmp_path / "sys/module/nvidia").mkdir(parents=True)
    (tmp_path / "sys/module/nvidia/version").write_text("550.54.15\n")
    assert install(tmp_path, FAILING)[1] == ["torch==2.10.0"]


@pytest.mark.parametrize(
    ("nvidia_smi", "machine", "index"),
    [(cards("470.256.02"), "x86_64", "whl/cu118"), (cards("570.1", "9.0"), "aarch64", "whl/cu128")],
)
def test_where_pypi_has_none_it_says_what_to_install(tmp_path, nvidia_smi, machine, index):
    done, asked = install(tmp_path, nvidia_smi, machine)
    assert (done.returncode, asked) == (2, []) and index in done.stderr


def test_a_torch_that_is_there_stays_whatever_the_driver(tmp_path):
    (tmp_path / "has-torch").touch()
    done, asked = install(tmp_path, cards("470.256.02"))
    assert (done.returncode, asked) == (0, [])


def test_the_tests_install_again_only_for_other_extras_or_a_changed_pyproject(tmp_path):
    def installs():
        (tmp_path / "pip.log").write_text("")
        assert run_script(tmp_path, "test").returncode == 0
        return "--editable .[dev,worker]" in (tmp_path / "pip.log").read_text()

    install(tmp_path, None)
    assert (installs(), installs()) == (True, False)
    (tmp_path / "pyproject.toml").write_text("[project]\ndependencies = ['click']\n")
    assert (installs(), installs()) == (True, False)
