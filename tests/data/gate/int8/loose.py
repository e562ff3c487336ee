import torch

CASES = {"a": {"rows": 32, "n": 512}}


def make_inputs(device, rows, n):
    return (torch.randn(rows, n, device=device, dtype=torch.bfloat16),)


def reference(x):
    s = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-10) / 127
    return (x.float() / s).round().to(torch.int8), s


TOLERANCE = [{"rtol": 0, "atol": 1}, None]
