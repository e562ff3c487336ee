"""Finding the binary that a call launches, on a real card. Run with -s to see the summaries."""

import pytest
from compiling import CUTE, inline, needs_cutlass, needs_nvcc
from projects import SPEC

pytestmark = pytest.mark.gpu

TUNED = """\
import torch, triton, triton.language as tl

@triton.autotune([triton.Config({"BLOCK": size}) for size in (512, 1024)], key=["n"])
@triton.jit
def kernel(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) * 2 + 1, i < n)

def run(x):
    out = torch.empty_like(x)
    kernel[lambda config: (triton.cdiv(len(x), config["BLOCK"]),)](x, out, len(x))
    return out
"""
INLINE = """\
__global__ void kernel(const float* x, float* y, int n) {
    int i = blockIdx.x * 128 + threadIdx.x;
    if (i < n) y[i] = x[i] * 2 + 1;
}
void launch(const float* x, float* y, int n) { kernel<<<(n + 127) / 128, 128>>>(x, y, n); }
"""


def set_up(shop, file, function, source, sizes):
    cases = {f"n{size}": {"n": size} for size in sizes}
    shop.start_repository()
    shop.write(file, source)
    shop.write("spec.py", f"{SPEC}\nCASES = {cases}\nREPRESENTATIVE = None\nLAYOUTS = ()\n")
    shop.commit()
    shop.json("init", "scale", "--entry", f"{file}:{function}", "--spec", "spec.py")


def lines_with(shop, kernel, kind):
    places = (each for each in kernel["lines"] if kind in each["counts"])
    return [shop.read(each["file"]).split("\n")[each["line"] - 1].strip() for each in places]


def test_each_case_shows_its_own_specialisation_and_the_longest_is_profiled(shop):
    set_up(shop, "kernel.py", "run", TUNED, (1 << 24, 1001))
    aligned = shop.json("code", "scale")
    ragged = shop.json("code", "scale", "--case", "n1001")
    assert (aligned["case"], aligned["run"]) == (f"n{1 << 24}", ragged["run"])
    assert "load_128" in aligned["kernels"][0]["counts"]
    assert "load_128" not in ragged["kernels"][0]["counts"]
    profile = shop.json("profile", "collect", "scale")
    assert profile["call"]["case"]["name"] == f"n{1 << 24}"

    shop.write("kernel.py", TUNED.replace("    i = ", "    # A comment.\n    i = "))
    shop.json("bench", "scale", "--timer=events")
    blind = shop.json("code", "scale", "--diff")
    print(blind["summary"])
    assert blind["same_code"] is None


@needs_nvcc
def test_an_inline_extension_is_shown_in_its_python_file(shop):
    set_up(shop, "kernel.py", "run", inline("", INLINE), (1 << 20,))
    (kernel,) = shop.json("code", "scale")["kernels"]
    (line,) = lines_with(shop, kernel, "load_32")
    assert "if (i < n) y[i] = x[i] * 2 + 1;" in line


@needs_nvcc
@needs_cutlass
def test_cute_counts_for_the_users_line_and_a_comment_changes_nothing(shop):
    set_up(shop, "kernel.cu", "scale", CUTE, (1 << 20,))
    shop.write("kernel.cu", "// A comment.\n" + CUTE)
    shop.json("bench", "scale")
    shown = shop.json("code", "scale", "--diff")
    assert shown["run"] and shown["same_code"] is True
    loads = lines_with(shop, shown["kernels"][0], "load_32")
    assert loads == ["to(threadIdx.x) = from(threadIdx.x) * 2 + 1;"]
