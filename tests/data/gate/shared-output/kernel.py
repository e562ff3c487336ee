import torch

_kept = {}


def good(x):
    return torch.tanh(x)


def bad(
    x,
):  # every call of one shape returns the same tensor, so a second call destroys the first result
    if x.shape not in _kept:
        _kept[x.shape] = torch.empty_like(x)
    return torch.tanh(x, out=_kept[x.shape])
