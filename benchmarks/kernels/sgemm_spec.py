import torch

CASES = {"sgemm": {"n": 1024}}


def make_inputs(device, n):
    return torch.randn(n, n, device=device), torch.randn(n, n, device=device)


def reference(a, b):
    return a @ b
