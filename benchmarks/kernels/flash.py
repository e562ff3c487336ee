"""Attention without a mask, by an online softmax. The length is a multiple of 128."""

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"BM": 64, "BN": 32}, num_warps=4, num_stages=1)], key=["length"])
@triton.jit
def attend(q, k, v, out, scale, length, WIDTH: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    head = tl.program_id(1) * length * WIDTH
    own = head + (tl.program_id(0) * BM + tl.arange(0, BM))[:, None] * WIDTH + tl.arange(0, WIDTH)
    others = head + tl.arange(0, BN)[:, None] * WIDTH + tl.arange(0, WIDTH)
    queries = tl.load(q + own)
    most = tl.full((BM,), -float("inf"), tl.float32)
    mass = tl.zeros((BM,), tl.float32)
    total = tl.zeros((BM, WIDTH), tl.float32)
    for start in range(0, length, BN):
        scores = tl.dot(queries, tl.trans(tl.load(k + others + start * WIDTH))) * scale
        new_most = tl.maximum(most, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - new_most[:, None]), tl.exp2(most - new_most)
        values = tl.load(v + others + start * WIDTH)
        total = tl.dot(weights.to(values.dtype), values, total * fade[:, None])
        most, mass = new_most, mass * fade + tl.sum(weights, 1)
    tl.store(out + own, total / mass[:, None])


def run(q, k, v):
    heads, length, width = q.shape
    out = torch.empty_like(q)
    scale = 1.4426950408889634 / width**0.5
    attend[lambda c: (length // c["BM"], heads)](q, k, v, out, scale, length, width)
    return out
