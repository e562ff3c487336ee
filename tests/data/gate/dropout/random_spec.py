import torch

CASES = {"a": {"n": 8192}}


def make_inputs(device, n):
    return (torch.randn(n, device=device),)


def reference(x):
    return torch.nn.functional.dropout(x, 0.25)


RANDOM = True
