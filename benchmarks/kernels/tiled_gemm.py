"""A bf16 product with one config, which is the one to beat. The sizes are multiples of 256."""

import torch
import triton
import triton.language as tl


@triton.autotune(
    [triton.Config({"BM": 64, "BN": 64, "BK": 32, "GROUP": 4}, num_warps=4, num_stages=3)],
    key=["m", "n", "k"],
)
@triton.jit
def tiles(
    a, b, out, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr
):
    per_band = GROUP * (n // BN)
    first = tl.program_id(0) // per_band * GROUP
    height = min(m // BM - first, GROUP)
    tile = tl.program_id(0) % per_band
    rows = (first + tile % height) * BM + tl.arange(0, BM)
    cols = tile // height * BN + tl.arange(0, BN)
    left = a + rows[:, None] * k + tl.arange(0, BK)[None, :]
    right = b + tl.arange(0, BK)[:, None] * n + cols[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for _ in range(k // BK):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left += BK
        right += BK * n
    tl.store(out + rows[:, None] * n + cols[None, :], total.to(tl.bfloat16))


def run(a, b):
    (m, k), n = a.shape, b.shape[1]
    out = torch.empty(m, n, device=a.device, dtype=a.dtype)
    tiles[lambda c: (m // c["BM"] * (n // c["BN"]),)](a, b, out, m, n, k)
    return out
