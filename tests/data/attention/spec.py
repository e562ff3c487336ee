import torch

CASES = {"2k": {"shape": (2, 8, 2048, 128)}}


def make_inputs(device, shape):
    return tuple(torch.randn(shape, device=device, dtype=torch.bfloat16) for _ in range(3))


def reference(q, k, v):  # as tests usually write it: upcast, compute, cast back
    scores = q.float() @ k.float().mT * q.shape[-1] ** -0.5
    scores = scores.masked_fill(torch.ones_like(scores[0, 0], dtype=torch.bool).triu(1), -torch.inf)
    return (scores.softmax(-1) @ v.float()).to(q.dtype)
