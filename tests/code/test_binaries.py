"""Reading real binaries: CUDA from nvcc, and Triton compiled for a card that need not be there."""

import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import pytest
from compiling import needs_nvcc
from projects import SPEC, Workshop

from ktui.code.change import is_same_code, kernel_changes
from ktui.code.costs import KernelCosts
from ktui.code.disassembly import disassemble
from ktui.code.tools import BinaryTools
from ktui.errors import InputError
from ktui.model.code import CodeStage, SourceLine
from ktui.model.code_change import CodeState
from ktui.model.job import Program
from ktui.model.launch import Binary, Launch, TritonFiles

CUDA = """\
#include "两倍.cuh"
#include "third_party/root.cuh"
__global__ void scale(const float* x, float* y, long long cols, long long rows) {
    __shared__ float tile[256];
    long long i = blockIdx.x * 256 + threadIdx.x;
    float4 v = reinterpret_cast<const float4*>(x)[i];
    long long row = i / cols;
    tile[threadIdx.x] = twice(v.x) + v.y + v.z;
    long long wrapped = (row + 5) % rows;
    __syncthreads();
    float deep = root(v.w);
    y[wrapped] = tile[255 - threadIdx.x] + deep;
}
extern "C" void run(const float* x, float* y, int n) { scale<<<n, 256>>>(x, y, n, n); }
"""
TWICE = """\
__noinline__ __device__ float twice(float v) {
    return __expf(v) * 2;  // 先取指数，然后再乘以二
}
"""
TRITON = """\
import sys, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def shifted(row):
    return row - tl.max(row, 0)

@triton.jit
def softmax(x):
    row = tl.load(x + tl.arange(0, 512))
    row = shifted(row)
    tl.store(x + tl.arange(0, 512), row)

aligned = {(0,): [["tt.divisibility", 16]]}
source = triton.compiler.ASTSource(softmax, {"x": "*fp32"}, {}, aligned)
compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
for stage in ("cubin", "ptx", "ttgir"):
    code = compiled.asm[stage]
    open(f"softmax.{stage}", "wb").write(code if stage == "cubin" else code.encode())
"""


def set_up(shop):
    shop.start_repository()
    shop.write("scale.cu", CUDA)
    (shop.root / "两倍.cuh").write_bytes(TWICE.encode("gbk"))
    shop.write("third_party/root.cuh", "__device__ float root(float v) { return rsqrtf(v); }\n")
    shop.write("spec.py", SPEC)
    shop.commit()
    shop.json("init", "scale", "--entry", "scale.cu:run", "--spec", "spec.py")


@needs_nvcc
def test_cuda_is_shown_by_line_and_compared_without_a_gpu(shop, tmp_path):
    set_up(shop)
    (kernel,) = shop.json("code", "scale", "--stage", "ptx")["kernels"]
    lines = {(each["file"], each["line"]): each["counts"] for each in kernel["lines"]}
    assert (kernel["name"], kernel["architecture"]) == ("scale", "sm_90a")
    assert kernel["counts"]["shared_bytes"] == 1024
    assert lines["scale.cu", 6]["load_128"] == lines["scale.cu", 10]["barriers"] == 1
    # nvcc gives these two no line, and their subroutines have none either.
    for line in (7, 9):
        assert lines["scale.cu", line]["divisions"] == 1
        assert lines["scale.cu", line]["instructions"] > 50
    # The user's own header has its lines. A library's counts for the line that calls it.
    assert lines["两倍.cuh", 2]["special_functions"] == 1
    assert lines["scale.cu", 11]["special_functions"] == 1
    assert not any("third_party" in file for file, _ in lines)
    loads = [row["source"] for row in kernel["code"] if row["text"].startswith("ld.global.v4")]
    assert loads == ["scale.cu:6"]
    assert any(row["text"].startswith("ex2.") for row in kernel["code"])

    # Another copy of the project is served the cached build, whose line tables name the first.
    other = Workshop(tmp_path / "other")
    other.copy_from(shop)
    shop.write("scale.cu", "// Something else entirely.\n")
    assert "// 先取指数，然后再乘以二" in other.ktui("code", "scale", "--name=sca").stdout
    other.write("两倍.cuh", "// A comment.\n" + TWICE)
    same = other.json("code", "scale", "--diff")
    assert (same["same_code"], same["diff"]) == (True, [])
    assert same["summary"][0] == "The machine code is the same."
    assert "launches and the host's code were not compared" in same["summary"][1]

    other.write("scale.cu", CUDA.replace("v.y + v.z", "1").replace("(row + 5) % rows", "row"))
    shown = other.ktui("code", "scale", "--diff").stdout
    assert shown.startswith("1 128-bit load became 2 of 32 bits; 2 to 1 calls to divide;")
    assert any(row.startswith("scale.cu:6") and "- LDG.E.128" in row for row in shown.split("\n"))


def test_an_architecture_must_be_one_and_is_only_for_cuda(project):
    assert "--arch is for CUDA" in project.json("code", "scale", "--arch=sm_90", status=2)["error"]
    project.write("scale.cu", CUDA)
    project.json("init", "cuda", "--entry", "scale.cu:run", "--spec", "spec.py")
    assert "not an architecture" in project.json("code", "cuda", "--arch=h100", status=2)["error"]


@pytest.mark.recorded
def test_python_code_that_no_gpu_has_launched_is_refused_and_starts_no_run(project):
    assert "on a GPU" in project.json("code", "scale", status=1)["error"]
    assert not project.state.folders


def test_triton_is_traced_through_its_library_and_a_broken_binary_is_never_the_same(tmp_path):
    triton = find_spec("triton")
    if triton is None:
        pytest.skip("Triton is not installed")
    (tmp_path / "first.py").write_text(TRITON)
    subprocess.run([sys.executable, "first.py"], cwd=tmp_path, check=True, capture_output=True)
    # Triton's cache serves that binary to a copy under another name, with a longer decorator.
    copy = TRITON.replace("@triton.jit\ndef softmax", "@triton.jit(\n)\ndef softmax")
    program = Program("/elsewhere", "copy.py", "run", {"copy.py": copy}, "/elsewhere")
    files = TritonFiles(
        triton.submodule_search_locations[0], f"{tmp_path}/softmax.ttgir", "copy.py", 10
    )
    binary = Binary(f"{tmp_path}/softmax.cubin", "", ptx=(f"{tmp_path}/softmax.ptx",), triton=files)
    listing = disassemble(binary, program, sys.executable)["softmax"]
    costs = KernelCosts(listing)
    load, maximum, call = (SourceLine("copy.py", line) for line in (11, 6, 12))
    assert list(listing.sources) == ["copy.py"]
    assert costs.census_of(costs.lines[load])["load_128"] == 1
    assert costs.census_of(costs.lines[maximum])["barriers"] >= 1
    assert set(costs.lines[maximum].own) <= set(costs.rows_of(call, CodeStage.SASS))
    for stage, word in ((CodeStage.PTX, "ld.global.v4"), (CodeStage.TTGIR, "tt.load")):
        assert any(word in listing.rows(stage)[row].text for row in costs.rows_of(load, stage))

    cubin = tmp_path / "softmax.cubin"
    cubin.write_bytes(cubin.read_bytes()[:300])
    assert disassemble(binary, program, sys.executable) == {}
    launch = Launch("softmax", listing="a")
    changes = kernel_changes([launch], [replace(launch, listing="b")], lambda _: None)
    assert (changes[0].state, is_same_code(changes)) == (CodeState.UNKNOWN, None)


def test_a_tool_that_is_missing_or_fails_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    tools = BinaryTools(sys.executable, None)
    with pytest.raises(InputError, match="pip install nvidia-cuda-other"):
        tools.run("other")
    (tmp_path / "other").write_text("#!/bin/sh\necho too old >&2; exit 1\n")
    (tmp_path / "other").chmod(0o755)
    with pytest.raises(InputError, match="other could not read the binary: too old"):
        tools.run("other")
