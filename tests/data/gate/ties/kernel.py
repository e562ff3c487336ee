def base(x):
    return tuple(x.topk(8))


def good(x):  # among equal scores, the last index wins
    v, i = x.flip(-1).sort(descending=True, stable=True)
    return v[:, :8], x.shape[-1] - 1 - i[:, :8]


def bad(x):  # among equal scores, one index is given twice
    v = x.topk(8).values
    return v, (x[:, None, :] == v[:, :, None]).int().argmax(-1)
