import torch

CASES = {"a": {"n": 64}}
EDGE_CASES = {"ragged": {"n": 61}}


def make_inputs(device, n):
    return (torch.randn(n, device=device),)


def reference(x):
    return x.relu().square()
