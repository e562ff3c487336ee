import torch

CASES = {"attention-128": {"width": 128}, "attention-64": {"width": 64}}
TOLERANCE = {"rtol": 0.02, "atol": 0.01}
DRAWS = ("normal",)


def make_inputs(device, width):
    return tuple(torch.randn(2, 16, 4096, width, device=device).bfloat16() for _ in range(3))


def reference(q, k, v):
    return ((q.float() @ k.float().mT / q.shape[-1] ** 0.5).softmax(-1) @ v.float()).to(q.dtype)
