import torch

CASES = {"a": {"tokens": 6, "d": 16}}
IN_PLACE = (1,)


def make_inputs(device, tokens, d):
    layers = torch.randn(3, 12, d, device=device)  # one pool; the kernel gets layer 1
    slots = torch.randperm(12, device=device)[:tokens]
    slots[-1] = -1
    return torch.randn(tokens, d, device=device), layers[1], slots


def reference(src, cache, slots):
    cache[slots[slots >= 0]] = src[slots >= 0]
