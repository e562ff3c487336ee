import torch

CASES = {"a": {"m": 16, "n": 32, "k": 1024}}


def make_inputs(device, m, n, k):
    return torch.randn(m, k, device=device, dtype=torch.bfloat16), torch.randn(
        k, n, device=device, dtype=torch.bfloat16
    )


def reference(a, b):
    return a @ b
