"""Causal attention, forward only. No split-K, no tl.make_block_ptr(...) and no atomics here."""

import torch
import triton
import triton.language as tl

LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def attend(
    acc, total, peak, q, keys, values, rows, first, last,
    HEAD_DIM: tl.constexpr, BLOCK_N: tl.constexpr, MASKED: tl.constexpr,
):  # fmt: skip
    dims = tl.arange(0, HEAD_DIM)
    for start in range(first, last, BLOCK_N):
        cols = start + tl.arange(0, BLOCK_N)
        k = tl.load(keys + cols[None, :] * HEAD_DIM + dims[:, None])
        scores = tl.dot(q, k)
        if MASKED:
            scores = tl.where(rows[:, None] >= cols[None, :], scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        weights = tl.exp2(scores - new_peak[:, None])
        shrink = tl.exp2(peak - new_peak)
        total = total * shrink + tl.sum(weights, axis=1)
        acc = acc * shrink[:, None]
        v = tl.load(values + cols[:, None] * HEAD_DIM + dims[None, :])
        acc = tl.dot(weights.to(v.dtype), v, acc)
        peak = new_peak
    return acc, total, peak


@triton.jit
def attention_kernel(
    Q, K, V, Out, scale, length,
    HEAD_DIM: tl.constexpr, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr,
):  # fmt: skip
    tile = tl.program_id(0)
    head = tl.program_id(1) * length * HEAD_DIM
    rows = tile * BLOCK_M + tl.arange(0, BLOCK_M)
    at = head + rows[:, None] * HEAD_DIM + tl.arange(0, HEAD_DIM)[None, :]
    q = tl.load(Q + at)
    q = (q * (scale * LOG2_E)).to(q.dtype)
    peak = tl.full([BLOCK_M], -float("inf"), tl.float32)
    total = tl.zeros([BLOCK_M], tl.float32)
    acc = tl.zeros([BLOCK_M, HEAD_DIM], tl.float32)
    # TODO: try tl.atomic_add(...) with SPLIT_K for long sequences.
    diagonal = tile * BLOCK_M
    acc, total, peak = attend(
        acc, total, peak, q, K + head, V + head, rows, 0, diagonal, HEAD_DIM, BLOCK_N, False
    )
    end = (tile + 1) * BLOCK_M
    acc, total, peak = attend(
        acc, total, peak, q, K + head, V + head, rows, diagonal, end, HEAD_DIM, BLOCK_N, True
    )
    acc = acc / total[:, None]
    tl.store(Out + at, acc.to(Out.dtype.element_ty))


@triton.jit
def unused_kernel(x):
    tl.atomic_add(x, 1)


def attention(q, k, v):
    batch, heads, length, head_dim = q.shape
    assert length % 128 == 0, "tl.multiple_of(length, 128) is assumed"
    out = torch.empty_like(q)
    grid = (length // 128, batch * heads)
    attention_kernel[grid](
        q, k, v, out, head_dim**-0.5, length,
        HEAD_DIM=head_dim, BLOCK_M=128, BLOCK_N=64, num_warps=8, num_stages=3,
    )  # fmt: skip
    return out
