import triton
import triton.language as tl


@triton.jit
def _put(src, cache, slots, D: tl.constexpr, LOWEST: tl.constexpr):
    t = tl.program_id(0)
    s = tl.load(slots + t)
    d = tl.arange(0, D)
    if s >= LOWEST:
        tl.store(cache + s * D + d, tl.load(src + t * D + d))


def good(src, cache, slots):
    _put[(len(slots),)](src, cache, slots, src.shape[1], 0)


def bad(src, cache, slots):  # a padding token (slot -1) lands in front of this layer's cache
    _put[(len(slots),)](src, cache, slots, src.shape[1], -1)
