import torch

CASES = {"a": {"n": 4096}}
SCRATCH = (1,)


def make_inputs(device, n):
    return torch.randn(n, device=device), torch.empty(n, device=device)


def reference(x, work):
    return 2 * x + 1, 2 * x - 1
