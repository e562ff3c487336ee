import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({"B": 32}), triton.Config({"B": 64})], key=["n"])
@triton.jit
def _twice(x, out, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    tl.store(out + i, 2 * tl.load(x + i, mask=i < n), mask=i < n)


def good(x):
    out = torch.empty_like(x)
    _twice[lambda m: (triton.cdiv(x.numel(), m["B"]),)](x, out, x.numel())
    return out
