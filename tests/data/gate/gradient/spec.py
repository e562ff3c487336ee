import torch

CASES = {"a": {"n": 8, "v": 20}}


def make_inputs(device, n, v):
    y = torch.randint(v, (n,), device=device)
    y[::3] = -100
    return torch.randn(n, v, device=device, requires_grad=True), y


def reference(x, y):
    return torch.nn.functional.cross_entropy(x, y, reduction="none")
