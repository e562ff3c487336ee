"""The fingerprint of an edit: the same for the same edit, and for no other."""

import ast
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ktui.source.fingerprints import fingerprint

TRITON = '''\
import triton
import triton.language as tl

@triton.jit
def dot(a_ptr, b_ptr, out, n, BLOCK: tl.constexpr):
    """One block of a dot product."""
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = 0
    for step in range(4):
        a = tl.load(a_ptr + at)
        b = tl.load(b_ptr + at)
        total += a * b
    tl.store(out + at, total, mask=at < n)

def run(x, y, out):
    grid = lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)
    dot[grid](x, y, out, x.numel(), BLOCK=128, num_warps=4)
    return out
'''
CUDA = """\
#include <cuda_runtime.h>
#define TILE 16

namespace mine {
template <typename T>
__global__ void __launch_bounds__(256) dot(const T* __restrict__ x, const T* y, T* out, int n) {
    __shared__ __align__(16) float tile[TILE];
    int at = blockIdx.x * blockDim.x + threadIdx.x, lane = at % 32;
    float total = 0.0f;
    for (int step = 0; step < n; ++step) {
        float a = x[at + step];
        float b = y[at + step];
        total += a * b;
    }
    tile[lane] = total;
    __syncthreads();
    for (int k = 0; k < TILE; ++k) total += tile[k];
    __syncthreads();
    out[at] = total;
}

void clear(float* out) {
    out[0] = 0;
}
}
"""
SOURCES = {"k.py": TRITON, "k.cu": CUDA}
LOCALS = ("a", "b", "at", "total", "step", "a_ptr", "out", "grid", "meta", "lane", "tile", "half")
EDITS = [
    ("k.py", "BLOCK=128", "BLOCK=256"),
    ("k.py", "BLOCK=128", "BLOCK=512"),
    ("k.py", "BLOCK=128", "BLOCK=128.0"),
    ("k.py", "num_warps=4", "num_stages=4"),
    ("k.py", "a * b", "a + b"),
    ("k.py", "a * b", "a * a"),
    ("k.py", "a * b", "b * b"),
    ("k.py", "a * b", "b * a"),
    ("k.py", "a * b", "a.to(tl.float16) * b"),
    ("k.py", "a * b", "a.to(tl.float32) * b"),
    ("k.py", "a * b", "a * b.to(tl.float32)"),
    ("k.py", "(a_ptr + at)", '(a_ptr + at, cache_modifier=".cg")'),
    ("k.py", "(b_ptr + at)", '(b_ptr + at, cache_modifier=".cg")'),
    ("k.py", "total += a * b", "half = a / 2\n        total += half * b"),
    ("k.py", "        total += a * b", "        a = -a\n        total += a * b"),
    ("k.py", "        total += a * b", "        b = -b\n        total += a * b"),
    ("k.py", "        total += a * b", "    total += a * b"),
    ("k.py", "    tl.store", "    tl.debug_barrier()\n    tl.store"),
    ("k.py", "at < n)", "at < n)\n    tl.debug_barrier()"),
    ("k.py", "    return out", "    tl.debug_barrier()\n    return out"),
    ("k.py", "range(4)", "tl.static_range(4)"),
    ("k.py", "@triton.jit", "@triton.jit(noinline=True)"),
    ("k.py", "out, n, BLOCK", "out, half, n, BLOCK"),
    ("k.cu", "TILE 16", "TILE 32"),
    ("k.cu", "(256)", "(128)"),
    ("k.cu", "const T* y", "const T* __restrict__ y"),
    ("k.cu", "x[at + step]", "__ldg(&x[at + step])"),
    ("k.cu", "y[at + step]", "__ldg(&y[at + step])"),
    ("k.cu", "a * b", "a * a"),
    ("k.cu", "a * b", "b * b"),
    ("k.cu", "a * b", "a * b + 1"),
    ("k.cu", "a * b", "a * (b + 1)"),
    ("k.cu", "a * b", "a - b - 1"),
    ("k.cu", "a * b", "a - (b - 1)"),
    ("k.cu", "threadIdx.x", "threadIdx.y"),
    ("k.cu", "total += a * b;", "const float half = a / 2;\n total += half * b;"),
    ("k.cu", "    for (int step", "#pragma unroll\n    for (int step"),
    ("k.cu", "    for (int k", "#pragma unroll\n    for (int k"),
    ("k.cu", "    for (int k", "#pragma unroll 4\n    for (int k"),
    ("k.cu", "total;\n    __syncthreads();", "total;"),
    ("k.cu", "tile[k];\n    __syncthreads();", "tile[k];"),
    ("k.cu", "    out[at] =", "    __threadfence();\n    out[at] ="),
    ("k.cu", "    out[0] =", "    __threadfence();\n    out[0] ="),
]
edits = st.sampled_from(EDITS)
renamings = st.permutations([*LOCALS, "p", "q", "value"]).map(
    lambda names: dict(zip(LOCALS, names, strict=False))
)


def of_edit(path, old, new, base=None, restyle=lambda text: text):
    base = base or SOURCES[path]
    assert base.count(old) == 1
    return fingerprint({path: (base, restyle(base.replace(old, new)))})


def rename(text, names):
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text)


def reformat(path, text):
    if path == "k.py":
        return "# Tried again\n" + ast.unparse(ast.parse(text.replace("One block", "A part")))
    text = text.replace("at + step", "(at) + (step)").replace("at % 32", "(at % 32)")
    text = text.replace("blockIdx.x * blockDim.x", "(blockIdx.x*blockDim.x)")
    text = text.replace("total += tile[k];", "{ total += tile[k]; }")
    return text.replace(";", " /* ; */ ; // {\r\n").replace(", ", ",")


def moved_on(path):
    if path == "k.py":
        text = TRITON.replace("    at =", "    spare = 0\n    rows = n // 2\n    at =")
        head, dot, run = text.split("\n\n")
        return f"{head}\nLIMIT = 3\n\n{run}\n{dot}\n"
    text = CUDA.replace("    float total = 0.0f;\n", "").replace("#define", "#define N 1\n#define")
    return text.replace("    int at", "    float spare = 0.0f;\n float total = 0.0f;\n    int at")


def test_different_edits_have_different_fingerprints():
    seen = {}
    for edit in EDITS:
        digest = of_edit(*edit)
        assert re.fullmatch("[0-9a-f]{16}", digest), edit
        assert seen.setdefault(digest, edit) == edit


@given(edits, renamings)
def test_formatting_comments_and_local_names_do_not_matter(edit, names):
    assert of_edit(*edit, restyle=lambda text: rename(reformat(edit[0], text), names)) == of_edit(
        *edit
    )


@given(edits, renamings)
def test_the_names_in_the_base_do_not_matter(edit, names):
    path, old, new = edit
    sides = (SOURCES[path], SOURCES[path].replace(old, new))
    assert fingerprint({path: tuple(rename(side, names) for side in sides)}) == of_edit(*edit)


@pytest.mark.parametrize("edit", EDITS)
def test_a_base_that_changed_elsewhere_does_not_matter(edit):
    assert of_edit(*edit, base=moved_on(edit[0])) == of_edit(*edit)


@given(st.sampled_from(list(SOURCES)), renamings)
def test_a_restyled_file_is_no_change(path, names):
    source = SOURCES[path]
    assert fingerprint({path: (source, rename(reformat(path, source), names))}) is None


def test_stored_fingerprints_stay_valid():
    source = "def f(x, *, n=2):\n    return f'{x!r:>{n}}é', [i for i in x[1:] if i and n]\n"
    assert fingerprint({"k.py": ("", source)}) == "438c807c69cd5121"
    assert of_edit("k.cu", "a * b", "a * a") == "75c58cc57c21c477"


@pytest.mark.parametrize("path", ["flags.txt", "broken.py", "broken.cu"])
def test_other_files_are_compared_by_line(path):
    before = "open ( here\nsize = 1\n"
    digest = fingerprint({path: (before, "open ( here\nsize = 2\n")})
    assert digest == fingerprint({path: (f"new\n{before}", "new\nopen  ( here\r\n\n  size = 2")})
    assert digest != fingerprint({path: (before, "open ( here\nsize = 3\n")})
    assert fingerprint({path: (before, f"\n{before}  \n")}) is None


def test_every_changed_file_counts_in_any_order():
    one, two = {"a.py": ("", "N = 1")}, {"b.py": ("N = 1", "")}
    assert len({fingerprint(one), fingerprint(two), fingerprint(one | two), fingerprint({})}) == 4
    assert fingerprint(one | two) == fingerprint(two | one | {"c.py": ("", "# nothing\n")})


def test_globals_and_members_are_not_local_names():
    assert fingerprint({"k.py": ("def f():\n return M", "def f():\n return N")})
    before = "int f(P p) { int x = 1; return p.x + x; }"
    assert fingerprint({"k.cu": (before, before.replace("x", "y"))})


@given(
    st.sampled_from(["k.py", "k.cu", "k.txt"]),
    st.lists(st.sampled_from([*"(){}[];,<>=*#\"'\n\0 ax", "if ", "for ", "int ", "else "])),
)
def test_any_text_is_unchanged_against_itself(path, pieces):
    text = "".join(pieces)
    assert fingerprint({path: (text, text)}) is None
    assert fingerprint({path: (f"void f() {{ {text} }}",) * 2}) is None
