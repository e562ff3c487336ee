"""The doctor with the real Python, git and compilers. Only the driver and ncu are stand-ins."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import profilers
import pytest
from compiling import NAIVE, TRANSPOSE, needs_cutlass, needs_nvcc
from driving import driving

from ktui.cuda.advice import advice_for
from ktui.doctor import installation as sites
from ktui.doctor.check import Component, Health
from ktui.doctor.editors import Aid, write_aids
from ktui.doctor.examination import examine
from ktui.doctor.installation import Installation, find_installation
from ktui.doctor.jsonc import merged
from ktui.doctor.profilers import check_profilers
from ktui.doctor.toolchain import check_toolchain
from ktui.errors import InputError, Refusal
from ktui.machine.telemetry import Driver
from ktui.project.config import Settings
from ktui.project.cuda_settings import Cuda


@pytest.fixture
def no_cutlass(monkeypatch):
    """Its program takes ten seconds to build."""
    monkeypatch.setenv("CUTLASS_PATH", "/nowhere")


@pytest.fixture
def old_driver(monkeypatch):
    """NVML sees a card that neither torch nor a program can use."""
    # Only the doctor sees this. A worker that did would have to import torch afresh.
    variables = os.environ | {"CUDA_VISIBLE_DEVICES": "99"}
    monkeypatch.setattr(sites, "caller_environment", lambda: variables)
    monkeypatch.setattr(sites, "ask_driver", lambda: Driver("410.1", (10, 0), (("A100", (8, 0)),)))


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def by_name(checks):
    return {each.name.value: each for each in checks}


@needs_nvcc
def test_a_machine_without_a_card_is_well_and_each_lack_has_a_remedy(shop, no_cutlass):
    result = shop.json("doctor")
    checks = {each["name"]: each for each in result["checks"]}
    assert result["ok"] and list(checks) == [each.value for each in Component]
    for name in ("git", "python", "torch", "host-compiler", "libcudacxx", "cuda-program"):
        assert checks[name]["state"] == "ok", checks[name]
    assert all(each["remedy"] for each in checks.values() if each["state"] == "warning")
    assert "no GPU to run it on" in checks["cuda-program"]["found"]
    assert "nvidia-cutlass" in checks["cutlass"]["remedy"]
    assert (checks["gpu"]["state"], checks["cute-program"]["state"]) == ("warning", "skipped")
    assert not list(shop.root.iterdir())


@needs_nvcc
@needs_cutlass
def test_the_cute_program_builds(tmp_path):
    checks = by_name(check_toolchain(Installation(tmp_path, Settings()), tmp_path))
    assert checks["cutlass"].state is checks["cute-program"].state is Health.OK


@needs_nvcc
def test_a_card_that_cannot_be_used_fails_with_the_cause(tmp_path, no_cutlass, old_driver):
    checks = by_name(examine(Installation(tmp_path, Settings())))
    assert checks["driver"].found == "410.1, for CUDA up to 10.0"
    assert "Upgrade the driver" in checks["nvcc"].remedy
    assert checks["gpu"].state is checks["cuda-program"].state is Health.FAILED
    assert "torch cannot use it" in checks["gpu"].found
    assert checks["cuda-program"].found.startswith("cudaError")


def test_a_python_without_torch_and_a_wrong_nvcc_fail(project, tmp_path):
    bare = script(tmp_path / "python", f'exec {sys.executable} -I -S "$@"')
    project.configure(f'python = "{bare}"\ncuda = {{ nvcc = "tools/nvcc" }}')
    checks = {each["name"]: each for each in project.json("doctor", "scale", status=1)["checks"]}
    states = [checks[name]["state"] for name in ("python", "torch", "gpu", "triton", "nvcc")]
    assert states == ["ok", "failed", "skipped", "warning", "failed"]
    assert checks["torch"]["found"].endswith("No module named 'torch'")
    assert "tools/nvcc was not found" in checks["nvcc"]["found"]


@needs_nvcc
def test_a_host_compiler_that_is_incomplete_or_too_new_fails(tmp_path):
    # gcc looks for cc1plus beside itself.
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(shutil.which("gcc"), tmp_path / "bin")
    future = script(tmp_path / "future", 'exec gcc -U__GNUC__ -D__GNUC__=99 "$@"')
    for compiler, cause, remedy in (
        (alone, "cc1plus", "apt install g++"),
        (future, "unsupported GNU version", "Install an older g++"),
    ):
        site = Installation(tmp_path, Settings(cuda=Cuda(flags=(f"-ccbin {compiler}",))))
        _, host, *rest = check_toolchain(site, tmp_path)
        assert host.state is Health.FAILED and cause in host.found and remedy in host.remedy
        assert {each.state for each in rest} == {Health.SKIPPED}


@pytest.mark.parametrize(
    ("ncu", "state", "remedy"),
    [
        ("print('    sm__cycles_elapsed.avg   cycle   3,104.25')", Health.OK, ""),
        (profilers.DENIED, Health.WARNING, "NVreg_RestrictProfilingToAdminUsers=0"),
        ("print('==WARNING== No kernels were profiled.')", Health.WARNING, "PyTorch profiler"),
    ],
)
def test_ncu_has_permission_only_if_it_reads_a_counter(
    tmp_path, monkeypatch, old_driver, ncu, state, remedy
):
    tools = profilers.Tools(monkeypatch, tmp_path / "tools")
    version = "if '--version' in arguments: print('(c) 2018-2025\\nVersion 2025.3.1.0'); sys.exit()"
    tools.install(ncu=f"{version}\n{ncu}")
    (tmp_path / "cuda-program").touch()
    installed, permission, nsys = check_profilers(Installation(tmp_path, Settings()), tmp_path)
    assert installed.found.startswith("2025.3.1.0, ") and nsys.state is Health.WARNING
    assert permission.state is state and remedy in (permission.remedy or "")
    assert tools.calls("ncu")[-1][1][:2] == ["--clock-control", "none"]


CLANGD = "# mine\r\nCompileFlags:\r\n  Add: [-Wall]\r\n"
VSCODE = """\
{
  // mine, see https://example.invalid
  "configurations": [{"name": "Linux", "defines": ["A=//,]",],}, /* last */ ],
  "version": 4
}
"""


@pytest.fixture
def cuda_project(project):
    project.configure('cuda = { include = ["my headers"], flags = ["-DTILE=32"], arch = "sm_80" }')
    project.write("my headers/kernel.cuh", NAIVE.replace("* 32", "* TILE"))
    project.write("src/transpose.cu", TRANSPOSE)
    return project


@needs_nvcc
def test_editor_settings_keep_the_users_own_and_the_script_compiles(cuda_project):
    root = cuda_project.root
    (root / ".clangd").write_bytes(CLANGD.encode())
    cuda_project.write(Aid.VSCODE.file, VSCODE)
    paths = cuda_project.json("doctor", *(f"--write={aid.value}" for aid in Aid))["files"]
    clangd, vscode, compiler = first = [Path(path).read_bytes().decode() for path in paths]
    assert clangd.endswith(f"---\r\n{CLANGD}") and '"--cuda-gpu-arch=sm_80"' in clangd
    before, after = VSCODE.split(", /* last")
    assert vscode.startswith(before) and vscode.endswith(after)
    assert '"${workspaceFolder}/my headers"' in vscode and '"TILE=32"' in vscode
    done = subprocess.run([paths[2], "transpose.cu"], cwd=root / "src", capture_output=True)
    assert b"for 'sm_80'" in done.stderr and (root / "build/transpose.o").exists()

    write_aids(find_installation(root), Aid)
    assert [Path(path).read_bytes().decode() for path in paths] == first
    Path(paths[2]).write_text(f"{compiler}echo mine\n")
    cuda_project.write("ktui.toml", cuda_project.read("ktui.toml").replace("sm_80", "sm_86"))
    write_aids(find_installation(root), Aid)
    assert Path(paths[0]).read_bytes().decode() == clangd.replace("sm_80", "sm_86")
    assert Path(paths[2]).read_text() == compiler.replace("_80", "_86") + "echo mine\n"


@needs_nvcc
@pytest.mark.skipif(not shutil.which("clangd"), reason="clangd is not installed")
@pytest.mark.parametrize("theirs", ["", f"---\n{CLANGD}"])
def test_clangd_finds_no_error_in_a_kernel(cuda_project, theirs):
    cuda_project.write(".clangd", theirs)
    write_aids(find_installation(cuda_project.root), [Aid.CLANGD])
    check = ["clangd", "--check=src/transpose.cu", "--check-locations=0"]
    said = subprocess.run(check, cwd=cuda_project.root, capture_output=True, text=True).stderr
    assert " 0 errors" in said and "config error" not in said, said


@needs_nvcc
@pytest.mark.parametrize(
    ("aid", "text", "error", "cause"),
    [
        (Aid.SCRIPT, "echo mine\n", Refusal, "is not ktui's"),
        (Aid.VSCODE, '{\n"a": 1\n"b": 2}', InputError, "json:3: Expecting ','"),
        (Aid.VSCODE, '{\n"configurations": {}}', InputError, r"json:2: Expecting \[\]"),
    ],
)
def test_a_file_that_cannot_be_merged_stops_all_writing(shop, aid, text, error, cause):
    shop.write(aid.file, text)
    with pytest.raises(error, match=cause):
        write_aids(find_installation(shop.root), Aid)
    assert shop.read(aid.file) == text and not (shop.root / ".clangd").exists()


def test_what_the_user_added_to_ktuis_configuration_stays():
    old = '\ufeff{"all": [{"name": "ktui", "path": "old", "list": ["mine"], "own": 1}]}'
    new = merged(old, {"all": [{"name": "ktui", "path": "new", "list": ["a", "b"], "more": []}]})
    assert json.loads(new.encode())["all"] == [
        {"name": "ktui", "path": "new", "list": ["mine", "a", "b"], "own": 1, "more": []}
    ]


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        ("gcc: fatal error: cannot execute ‘cc1plus’: execvp: No such file", "apt install g++"),
        ("gcc: error trying to exec 'cc1plus': execvp: No such file", "apt install g++"),
        ("gcc: fatal error: Killed signal terminated program cc1plus", "out of memory"),
        ("a.cu:1:10: fatal error: cute/tensor.hpp: No such file or directory", "nvidia-cutlass"),
        ("fatal error: cuda/std/utility: No such file or directory", "libcu++"),
        ("nvcc fatal   : Unsupported gpu architecture 'compute_70'", "does not know"),
        ("unknown type name '__global__'", "--write clangd"),
        ('identifier "threadIdx" is undefined C/C++(20)', "--write vscode"),
        ("Unknown argument: '--expt-relaxed-constexpr' clang(drv_unknown_argument)", "--write"),
        ("'cute/tensor.hpp' file not found clang(pp_file_not_found)", "--write clangd"),
        ('cannot open source file "cuda_runtime.h" C/C++(1696)', "--write vscode"),
    ],
)
def test_a_known_error_has_its_advice(error, remedy):
    assert remedy in advice_for(error)


def test_an_error_is_explained_from_the_command_line(shop):
    assert "ninja" in shop.json("doctor", "--explain", "Ninja is required")["advice"]
    assert shop.json("doctor", "--explain", "expected a ;", status=1) == {"advice": None}


async def test_the_screen_points_at_a_failure_and_explains_an_error(project):
    project.configure('cuda = { nvcc = "[b]/nvcc" }')
    async with driving(project.root, (80, 24)) as app:
        await app.opens("DoctorScreen", "E")
        await app.sees("Install the CUDA toolkit")
        assert "1 failed" in app.text and "[b]/nvcc" in app.text
        await app.opens("Picker", "w")
        await app.opens("Notice", "enter")
        await app.opens("DoctorScreen", "escape")
        await app.opens("ErrorForm", "x")
        await app.type("cannot execute 'cc1plus'")
        await app.opens("Notice", "ctrl+s")
        await app.sees("whole C++ compiler")
        await app.opens("DoctorScreen", "escape")
        await app.press("r")
        await app.opens("HomeScreen", "escape")
