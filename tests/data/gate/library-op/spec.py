import torch

CASES = {"a": {"n": 65536}}


def make_inputs(device, n):
    return (torch.randn(n, device=device),)


def reference(x):
    return x.sin()
