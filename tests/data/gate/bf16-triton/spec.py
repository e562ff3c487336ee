import torch

CASES = {"a": {"n": 256}}


def make_inputs(device, n):
    return tuple(torch.randn(n, device=device).bfloat16() for _ in range(2))


def reference(x, y):
    return x + y
