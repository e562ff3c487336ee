import torch

CASES = {"a": {"rows": 4, "cols": 50}}
IN_PLACE = (0,)


def make_inputs(device, rows, cols):
    return (torch.randn(rows, cols, device=device),)


def reference(x):
    return x.sub_(x.amax(-1, keepdim=True))
