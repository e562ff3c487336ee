"""Attention without a mask, by three of torch's back ends."""

from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention


def by(backend):
    def attention(q, k, v):
        with sdpa_kernel(backend):
            return scaled_dot_product_attention(q, k, v)

    return attention


flash = by(SDPBackend.FLASH_ATTENTION)
cudnn = by(SDPBackend.CUDNN_ATTENTION)
efficient = by(SDPBackend.EFFICIENT_ATTENTION)
