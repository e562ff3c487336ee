"""What each launcher of faults.cu and faults.py computes. A spec names one as its reference."""

import torch

CASES = {"small": {"n": 1 << 16}, "large": {"n": 1 << 22}}
TOLERANCE = {"rtol": 1e-4, "atol": 1e-4}
DRAWS = ("normal",)
LAYOUTS = ()


def make_inputs(device, n):
    return torch.randn(n, device=device), torch.randn(n, device=device)


def uncoalesced(x, y):
    return x / (1 + x.abs()) + y.view(1024, -1).t().flatten()


def conflict(x, y):
    across = x.view(-1, 32, 32).mT
    return y + sum(across.roll(-k, 1) for k in range(8)).flatten()


def spill(x, y):
    return (48 * x + sum(range(48))) / 256 + 48 * 0.01 * y * (2 - 1 / 128)


def division(x, y):
    keys = torch.arange(len(x), device=x.device) << 20
    return x + y + sum((keys + (k << 40)) // (len(x) + 3) & 7 for k in range(1, 9))
