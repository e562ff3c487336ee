import torch

CASES = {"c": {"rows": 4096, "cols": 4096}}


def make_inputs(device, rows, cols):
    return (torch.randn(rows, cols, device=device),)


def reference(x):
    return torch.nn.functional.layer_norm(x, x.shape[-1:])
