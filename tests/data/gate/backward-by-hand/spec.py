import torch

CASES = {"a": {"n": 4096}}


def make_inputs(device, n):
    return torch.randn(n, device=device, requires_grad=True), torch.randn(n, device=device)


def reference(x, upstream):
    y = x.square()
    y.backward(upstream)
    return y, x.grad
