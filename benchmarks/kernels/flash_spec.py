import torch

CASES = {"attention": {"heads": 16, "length": 1024}}
TOLERANCE = {"rtol": 0.02, "atol": 0.01}
DRAWS = ("normal",)


def make_inputs(device, heads, length):
    return tuple(torch.randn(heads, length, 64, device=device).bfloat16() for _ in range(3))


def reference(q, k, v):
    return ((q.float() @ k.float().mT / q.shape[-1] ** 0.5).softmax(-1) @ v.float()).to(q.dtype)
