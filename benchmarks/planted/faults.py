"""The planted faults of faults.cu in Triton, each on the line that says so."""

import torch
import triton
import triton.language as tl


@triton.jit
def gather_kernel(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    near = tl.load(x + i)
    far = tl.load(y + (i % 1024) * (n // 1024) + i // 1024)  # planted
    soft = near / (1 + tl.abs(near))
    tl.store(out + i, soft + far)


@triton.jit
def transpose_kernel(x, y, out):
    own = tl.arange(0, 1024)
    i = tl.program_id(0) * 1024 + own
    tile = tl.load(x + i)
    total = tl.load(y + i)
    for k in range(8):
        across = tl.gather(tile, own % 32 * 32 + (own // 32 + k) % 32, 0)  # planted
        total += across
    tl.store(out + i, total)


@triton.jit
def powers_kernel(x, y, out, rounds, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    step = tl.load(y + i) * 0.01
    k = tl.arange(0, 64)[None, :]
    state = tl.load(x + i)[:, None] + k
    for _ in range(rounds):
        state = state * 0.5 + step[:, None]  # planted
    tl.store(out + i, tl.sum(tl.where(k < 48, state, 0), 1))


@triton.jit
def buckets_kernel(x, y, out, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x + i) + tl.load(y + i)
    for k in range(1, 9):
        key = (i.to(tl.int64) << 20) + (k.to(tl.int64) << 40)
        bucket = key // width  # planted
        total += (bucket & 7).to(tl.float32)
    tl.store(out + i, total)


def uncoalesced(x, y):
    out = torch.empty_like(x)
    gather_kernel[(x.numel() // 256,)](x, y, out, x.numel(), BLOCK=256, num_warps=8)
    return out


def conflict(x, y):
    out = torch.empty_like(x)
    transpose_kernel[(x.numel() // 1024,)](x, y, out, num_warps=32)
    return out


def spill(x, y):
    out = torch.empty_like(x)
    powers_kernel[(x.numel() // 128,)](x, y, out, 8, BLOCK=128, maxnreg=32)
    return out


def division(x, y):
    out = torch.empty_like(x)
    buckets_kernel[(x.numel() // 256,)](x, y, out, x.numel() + 3, BLOCK=256)
    return out
