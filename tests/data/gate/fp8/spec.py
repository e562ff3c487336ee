import torch

CASES = {"c": {"m": 16, "n": 4096}}


def make_inputs(device, m, n):
    return (torch.randn(m, n, device=device),)


def reference(x):
    s = x.abs().amax(-1, keepdim=True) / 448
    return (x / s).clamp(-448, 448).to(torch.float8_e4m3fn), s
