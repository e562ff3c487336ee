import torch

CASES = {"a": {"n": 256}}


def make_inputs(device, n):
    return (torch.randn(n, device=device),)


def reference(x):
    return torch.tanh(x)
