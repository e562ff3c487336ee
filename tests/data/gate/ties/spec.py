import torch

CASES = {"a": {"rows": 16, "n": 512}}


def make_inputs(device, rows, n):
    return (torch.randn(rows, n, device=device, dtype=torch.bfloat16),)


def reference(x):
    return tuple(x.topk(8))
