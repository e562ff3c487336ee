"""A bf16 product with eight configs, several of which are close."""

import torch
import triton
import triton.language as tl

TILES = [
    *((128, 128, 64, 4, 4), (128, 128, 64, 8, 4), (128, 128, 64, 4, 5), (64, 128, 64, 4, 4)),
    *((64, 128, 64, 4, 6), (128, 64, 64, 4, 5), (64, 64, 128, 4, 4), (64, 64, 64, 4, 6)),
]
CONFIGS = [
    triton.Config({"BM": m, "BN": n, "BK": k}, num_warps=warps, num_stages=stages)
    for m, n, k, warps, stages in TILES
]


@triton.autotune(CONFIGS, key=["m", "n", "k"])
@triton.jit
def tiles(a, b, out, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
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
    tiles[lambda c: (m // c["BM"], n // c["BN"])](a, b, out, m, n, k)
    return out
