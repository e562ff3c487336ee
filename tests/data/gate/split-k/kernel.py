def base(a, b):
    return a @ b


def good(a, b):  # 16 parts, added in fp32 in any order, as atomics would
    parts = [p.float() @ q.float() for p, q in zip(a.chunk(16, 1), b.chunk(16, 0), strict=True)]
    import random

    random.SystemRandom().shuffle(parts)
    return sum(parts).to(a.dtype)


def bad(a, b):  # each part is rounded to bf16 and added in bf16
    out = a.new_zeros(a.shape[0], b.shape[1])
    for p, q in zip(a.chunk(16, 1), b.chunk(16, 0), strict=True):
        out += p @ q
    return out
