import torch

CASES = {"a": {"n": 100}}


def make_inputs(device, n):
    return (torch.randn(n, device=device),)


def reference(x):
    return 2 * x
