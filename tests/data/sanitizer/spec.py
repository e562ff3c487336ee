import torch

CASES = {"c": {"n": 1 << 24}}
EDGE_CASES = {"ragged": {"n": 1000003}, "small": {"n": 1001}}


def make_inputs(device, n):
    return (torch.randn(n, device=device),)


def reference(x):
    return 2 * x + 1
