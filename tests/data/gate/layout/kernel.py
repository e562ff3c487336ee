import triton
import triton.language as tl


@triton.jit
def _floor(p, row_stride, cols, B: tl.constexpr):
    c = tl.arange(0, B)
    q = p + tl.program_id(0) * row_stride + c
    x = tl.load(q, mask=c < cols, other=-float("inf"))
    tl.store(q, x - tl.max(x, 0), mask=c < cols)


def good(x):
    _floor[(x.shape[0],)](x, x.stride(0), x.shape[1], triton.next_power_of_2(x.shape[1]))
    return x


def bad(x):  # takes rows to be back to back
    _floor[(x.shape[0],)](x, x.shape[1], x.shape[1], triton.next_power_of_2(x.shape[1]))
    return x
