import torch

CASES = {"m256": {"m": 256, "n": 2048, "k": 1024}, "m512": {"m": 512, "n": 4096, "k": 4096}}


def make_inputs(device, m, n, k):
    return torch.randn(m, k, device=device).bfloat16(), torch.randn(k, n, device=device).bfloat16()


def reference(a, b):
    return a @ b
