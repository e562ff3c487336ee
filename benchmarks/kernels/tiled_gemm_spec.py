import torch

CASES = {"gemm": {"m": 1024, "n": 1024, "k": 1024}}
RIVALS = {"cuBLAS": torch.matmul}


def make_inputs(device, m, n, k):
    return torch.randn(m, k, device=device).bfloat16(), torch.randn(k, n, device=device).bfloat16()


def reference(a, b):
    return a @ b
