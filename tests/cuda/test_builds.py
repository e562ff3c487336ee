"""Building with the real nvcc, reading source, and binding a launcher's parameters."""

from dataclasses import replace

import pytest
from compiling import needs_nvcc

from ktui.cuda import toolkit
from ktui.cuda.library import build_library
from ktui.cuda.signature import functions_in, launchers_in
from ktui.model.gate import Fault, Invalid, Side
from ktui.project.config import parse_project
from ktui.project.cuda_settings import Cuda
from ktui.runs.start.staging import Snapshot
from ktui.worker.binding import (
    ArgumentKind,
    Buffer,
    BufferRole,
    Mismatch,
    Number,
    Offer,
    Slot,
    bind,
)


def frozen(shop, file, cuda=None, function="run"):
    return Snapshot.take(shop.root, file, function, cuda=cuda or Cuda()).program(shop.root)


def build(program):
    return build_library(program, Side.CANDIDATE, None)


def problem_of(program):
    with pytest.raises(Invalid) as caught:
        build(program)
    return caught.value.problem


@needs_nvcc
def test_a_build_is_found_again_by_the_content_of_source_headers_and_flags(shop, tmp_path):
    def is_built(*flags):
        return build(frozen(shop, "a.cpp", Cuda(flags=flags))).build.seconds is not None

    # Only the compiler can tell which file this is.
    header = tmp_path / "out side.h"
    shop.write("a.cpp", f'#define HEADER "{header}"\n#include HEADER\nint run() {{ return N; }}')
    header.write_text("#define N 0")
    assert is_built()
    header.write_text("#define N 1")
    assert is_built()
    header.write_text("#define N 0")
    assert not is_built()
    # No macro of the user's may reach the code that ktui adds.
    assert is_built("-DK=64", "-DT=float", "-DREAL=double")


@needs_nvcc
def test_a_save_after_the_run_began_is_never_built(shop):
    shop.write("a.cpp", "int run() { return 0; }")
    program = frozen(shop, "a.cpp")
    shop.write("a.cpp", "int run() { return 1; }")
    assert "a.cpp changed" in problem_of(program).message


@needs_nvcc
@pytest.mark.parametrize(
    ("header", "line", "cause"),
    [
        ("\n\n__global__ void k(float* x) { x[i] = 0; }", 3, 'identifier "i" is undefined'),
        ("// \xd6\xd0\r#include <torch/extension.h>\r\n", 2, "without torch's headers"),
    ],
)
def test_a_compile_error_has_its_file_and_line(shop, header, line, cause):
    shop.write("src/a.cu", '#include "k.cuh"\nvoid run() {}')
    (shop.root / "src/k.cuh").write_bytes(header.encode("latin-1"))
    problem = problem_of(frozen(shop, "src/a.cu"))
    assert (problem.fault, problem.file, problem.line) == (Fault.COMPILE, "src/k.cuh", line)
    assert cause in problem.message and f">    {line}" in problem.excerpt


@needs_nvcc
def test_what_cannot_be_linked_or_called_gets_advice(shop):
    shop.write("a.cpp", "void other();\nvoid run() { other(); }\ntemplate <int N> void many() {}")
    program = frozen(shop, "a.cpp")
    assert 'flags = ["other.cu"]' in problem_of(program).message
    assert problem_of(replace(program, function="many")).line == 3
    assert "no function walk. It has: run." in problem_of(replace(program, function="walk")).message
    assert "CUDA_HOME" in problem_of(replace(program, nvcc="/nowhere/nvcc")).message


def test_a_toolkits_nvcc_comes_before_a_distributions(tmp_path, monkeypatch):
    for folder in ("usr/bin", "local/cuda-9.2/bin", "local/cuda-12.8/bin", "named/bin"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "nvcc").touch(0o755)
    for name in ("CUDA_HOME", "CUDA_PATH", "CUDACXX"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path}/usr/bin")
    monkeypatch.setattr(toolkit, "_DISTRIBUTION_FOLDERS", (f"{tmp_path}/usr/bin",))
    monkeypatch.setattr(toolkit, "_INSTALL_FOLDERS", ())
    assert toolkit.is_from_distribution(toolkit.find_nvcc())
    monkeypatch.setattr(toolkit, "_INSTALL_FOLDERS", (tmp_path / "local",))
    assert toolkit.find_nvcc() == f"{tmp_path}/local/cuda-12.8/bin/nvcc"
    monkeypatch.setenv("CUDA_HOME", f"{tmp_path}/named")
    assert toolkit.find_nvcc() == f"{tmp_path}/named/bin/nvcc"


def test_a_kernels_table_overrides_the_projects_key_by_key(tmp_path):
    text = """
        cuda = { arch = "sm_80", flags = ["-O2 -I inc"], libraries = ["cublas"] }
        [kernels.a]
        entry = "a.cu:run"
        spec = "spec.py"
        cuda = { libraries = ["lib/libx.so"] }
    """
    own = parse_project(tmp_path, text).kernel("a").settings.cuda.nvcc_flags(tmp_path)
    assert own == ("-O2", "-Iinc", "-gencode=arch=compute_80,code=sm_80", "-Llib", "-l:libx.so")
    flags = toolkit.complete_flags(own, "sm_90a", [])
    assert "-O3" not in flags and not any("90a" in flag for flag in flags)


def test_launchers_are_told_from_all_else_in_a_file():
    text = r"""
        #define CHECK(x) do { if (x) { abort(); } \
            } while (0)
        // void commented(int a) {
        const char* text = "void quoted() {";
        struct Tile { void method() {} };
        template <int N> void templated(float* x) {}
        __global__ void __launch_bounds__(decltype(size(Threads{}))::value) kernel(float* x) {}
        __device__ float helper(float x) { return x; }
        void declared(float* x);
        namespace a::b { extern "C" {
        cudaError_t launch(const float* __restrict__ x /* in */, Pair<int, 2>* y,
                           unsigned, float eps = 1e-5f) { return {}; }
        } }
        int main() { return 1'000; }
    """
    assert launchers_in(text) == ["launch"]
    (launch,) = (each for each in functions_in(text) if each.name == "launch")
    assert (launch.scope, launch.line) == ("a::b::", 12)
    assert [each.name for each in launch.parameters] == ["x", "y", "", "eps"]
    assert launch.parameters[-1].default == 1e-5


OFFER = Offer(
    (
        Buffer("a", 0, BufferRole.READ, "float32"),
        Buffer("b", 1, BufferRole.READ, "float32"),
        Buffer("output", 2, BufferRole.OUTPUT, "float32"),
    ),
    (Number("n", 2**31),),
)


def bound(listing):
    slots = []
    for each in functions_in(f"void f({listing}) {{}}")[0].parameters:
        element = each.text.removeprefix("const ").split()[0].rstrip("*")
        kind = ArgumentKind.POINTER if "*" in each.text else ArgumentKind.INTEGER
        slots.append(Slot(each, kind, element, each.text.startswith("const"), 4))
    return " ".join(each.name for each in bind(slots, OFFER))


@pytest.mark.parametrize(
    ("listing", "taken"),
    [
        ("float* c, float* B, float* d_a", "output b a"),
        ("float* z, const float* x, const float4* y", "output a b"),
        ("const float* x, const float* b, float* a", "a b output"),
        ("float* x, void* y, float* z, unsigned N", "a b output n"),
    ],
)
def test_pointers_go_by_name_then_by_const_then_in_order(listing, taken):
    assert bound(listing) == taken


@pytest.mark.parametrize(
    ("listing", "cause"),
    [
        ("float* a, float* c", "its pointers number 2, and the tensors 3"),
        ("float* a, __half* b, float* c", "points at __half, but would take b float32"),
        ("const float* a, const float* b, const float* c", "is const, but would take output"),
        ("float* a, float* b, float* c, int size", "nothing is named like `int size`"),
        ("float* a, float* b, float* c, int n", "`int n` cannot hold 2147483648"),
    ],
)
def test_a_launcher_that_does_not_fit_is_refused(listing, cause):
    with pytest.raises(Mismatch, match=cause):
        bound(listing)
