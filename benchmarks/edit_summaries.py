"""What ktui says of edits to public kernels, checked against cuobjdump. Needs a GPU.

    git clone https://github.com/siboehm/SGEMM_CUDA
    pip download --no-deps liger-kernel==0.8.7 -d wheels
    python benchmarks/edit_summaries.py SGEMM_CUDA wheels FOLDER

The CUDA edits are that repository's steps from one kernel to the next. The Triton edits are to
Liger's SwiGLU. Each side's binary is counted again from what `cuobjdump` prints.
"""

import argparse
import os
import re
import shutil
import subprocess
import zipfile
from collections import Counter
from pathlib import Path

from library_operators import OPERATORS
from scratch_project import commit, ktui

LAUNCHER = """\
#include "kernels/{header}.cuh"
extern "C" void run(float* a, float* b, float* c, int n) {{
    cudaMemsetAsync(c, 0, sizeof(float) * n * n);
    {kernel}<<<dim3(n / {tile}, n / {tile}), {block}>>>(n, n, n, 1.0f, a, b, 0.0f, c);
}}
"""
STEPS = (
    ("1_naive", "sgemm_naive", 32, "dim3(32, 32)"),
    ("2_kernel_global_mem_coalesce", "sgemm_global_mem_coalesce<32>", 32, 1024),
    ("3_kernel_shared_mem_blocking", "sgemm_shared_mem_block<32>", 32, 1024),
    ("4_kernel_1D_blocktiling", "sgemm1DBlocktiling<64, 64, 8, 8>", 64, 512),
    ("5_kernel_2D_blocktiling", "sgemm2DBlocktiling<128, 128, 8, 8, 8>", 128, 256),
    ("6_kernel_vectorize", "sgemmVectorize<128, 128, 8, 8, 8>", 128, 256),
)
SPEC = """\
import torch

CASES = {"square": {"n": 1024}}
TOLERANCE = {"rtol": 1e-3, "atol": 1e-3}
DRAWS, LAYOUTS = ("normal",), ()


def make_inputs(device, n):
    return torch.randn(n, n, device=device), torch.randn(n, n, device=device)


def reference(a, b):
    return a @ b
"""
SWIGLU = OPERATORS["liger swiglu"]
TRITON_EDITS = {
    "a comment in the kernel": ("    program_id = ", "    # A comment.\n    program_id = "),
    "no alignment": (
        "@triton.jit\ndef _swiglu_f",
        '@triton.jit(do_not_specialize=["stride"])\ndef _swiglu_f',
    ),
    "an exact division": ("x * tl.sigmoid(x)", "tl.div_rn(x, 1 + tl.exp(-x))"),
    "one warp": ("num_warps=num_warps", "num_warps=1, maxnreg=32"),
}
PATTERNS = {
    "barriers": r"BAR\.",
    "local": r"(LDL|STL)\b",
    "special_functions": r"MUFU\.",
    "tensor_core": r"\w+MMA\.",
}
ACCESSES = {"load": "LDG", "store": "STG", "shared_load": "LDS", "shared_store": "STS"}


def cuobjdump(option, binary):
    return subprocess.run(["cuobjdump", option, binary], capture_output=True, text=True).stdout


def counted(binary):
    """The counts for a binary with one kernel, and its instructions' bytes."""
    sass = cuobjdump("-sass", binary)
    opcodes = re.findall(r"/\*[0-9a-f]{4}\*/\s+(?:@!?U?P\w\s+)?([\w.]+)", sass)
    while opcodes.pop() == "NOP":
        pass  # The padding, and with it the branch to itself.
    counts = Counter(instructions=len(opcodes))
    counts["registers"] = int(re.search(r"REG:(\d+)", cuobjdump("-res-usage", binary))[1])
    for opcode in opcodes:
        counts.update(name for name, pattern in PATTERNS.items() if re.match(pattern, opcode))
        width = re.search(r"\.[US]?(8|16|64|128)\b", opcode)
        for name, mnemonic in ACCESSES.items():
            if opcode.split(".")[0] == mnemonic:
                counts[f"{name}_{width[1] if width else 32}"] += 1
    return counts, re.findall(r"0x[0-9a-f]{16}", sass)


def check(title, run, old_binary, new_binary):
    change = run.get("code_change")
    if not change:
        print(f"{title}: no summary: {run.get('reasons') or run.get('error')}", flush=True)
        return
    was_ready = not change["is_pending"]
    if not was_ready:
        later = ktui(Path(run["folder"]), "code", run["kernel"], "--diff", "--from", run["id"])
        change = {**later, "kernels": later["changes"]}
    kernel = next(each for each in change["kernels"] if each["name"] != "memset")
    (old, old_bytes), (new, new_bytes) = counted(old_binary), counted(new_binary)
    prefixes = (*PATTERNS, *ACCESSES, "instructions", "registers")
    stated = [
        {name: count for name, count in kernel[side].items() if name.startswith(prefixes)}
        for side in ("old", "new")
    ]
    # Equal code is told by its hash, perhaps before its instructions have been counted.
    is_same = old_bytes == new_bytes
    is_right = change["same_code"] is is_same and (is_same or stated == [old, new])
    speedup = run["speedup"]["geomean"]
    print(f"{title}: {speedup:.2f}x; agrees: {is_right}; ready with the verdict: {was_ready}")
    print("   ", *change["summary"], flush=True)
    if not is_right:
        print("   ", stated, old, new)


def built(root, name):
    command = ["nvcc", "-cubin", "-O3", "-std=c++17", "-arch=sm_90a", "gemm.cu", "-o", name]
    subprocess.run(command, cwd=root, check=True)
    return root / name


def cuda_edits(checkout, root):
    shutil.copytree(checkout / "src/kernels", root / "kernels")
    (root / "spec.py").write_text(SPEC)
    (root / ".gitignore").write_text("*.cubin\n")
    names = ("header", "kernel", "tile", "block")
    sources = [LAUNCHER.format(**dict(zip(names, step, strict=True))) for step in STEPS]
    (root / "gemm.cu").write_text(sources[0])
    commit(root)
    ktui(root, "init", "gemm", "--entry", "gemm.cu:run", "--spec", "spec.py")
    for step, source in zip(STEPS[1:], sources[1:], strict=True):
        old = built(root, "old.cubin")
        (root / "gemm.cu").write_text(source)
        check(step[0], ktui(root, "bench", "gemm"), old, built(root, "new.cubin"))
        commit(root)
    old, header = built(root, "old.cubin"), root / "kernels" / f"{STEPS[-1][0]}.cuh"
    header.write_text("// A comment that moves every line.\n" + header.read_text())
    check("a comment", ktui(root, "bench", "gemm"), old, built(root, "new.cubin"))


def triton_edits(wheels, root):
    zipfile.ZipFile(next(wheels.glob("liger_kernel-*.whl"))).extractall(root)
    (root / "entry.py").write_text(SWIGLU.entry)
    (root / "spec.py").write_text(SWIGLU.spec({"long": {"rows": 2048}}))
    commit(root)
    ktui(root, "init", "swiglu", "--entry", "entry.py:run", "--spec", "spec.py")
    cache = root.parent / "triton-cache"
    os.environ["TRITON_CACHE_DIR"] = str(cache)

    def forward_cubins():
        return set(cache.glob("*/_swiglu_forward_kernel.cubin"))

    ktui(root, "bench", "swiglu")
    (old,) = forward_cubins()
    original = (root / SWIGLU.file).read_text()
    for title, (before, after) in TRITON_EDITS.items():
        known = forward_cubins()
        (root / SWIGLU.file).write_text(original.replace(before, after))
        run = ktui(root, "bench", "swiglu")
        (new,) = forward_cubins() - known
        check(title, run, old, new)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of SGEMM_CUDA")
    parser.add_argument("wheels", type=Path, help="a folder with liger-kernel's wheel")
    parser.add_argument("folder", type=Path, help="a new folder for the projects")
    arguments = parser.parse_args()
    triton_edits(arguments.wheels, arguments.folder.resolve() / "liger")
    cuda_edits(arguments.checkout, arguments.folder.resolve() / "sgemm")


if __name__ == "__main__":
    main()
