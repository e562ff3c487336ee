"""Operators of liger-kernel 0.8.7 and fla-core 0.6.2, each with a call and a spec."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Operator:
    """`module` holds its kernel. `inputs` and `reference` are expressions; see `SPEC`."""

    module: str
    name: str
    call: str
    inputs: str
    reference: str
    extra: str = ""

    @property
    def file(self):
        return self.module.replace(".", "/") + ".py"

    @property
    def entry(self):
        return f"from {self.module} import {self.name} as op\n\n\ndef run(x, w):\n    return {self.call}\n"  # noqa: E501

    def spec(self, cases):
        return SPEC.format(cases=cases, **vars(self))


SPEC = """\
import torch
import torch.nn.functional as F

CASES = {cases}
{extra}

def make_inputs(device, rows):
    def bf(*shape):
        return torch.randn(*shape, device=device).bfloat16()

    return {inputs}


def reference(x, w):
    dtype, x, w = x.dtype, x.float(), w.float()
    return {reference}
"""

ROWS_AND_WEIGHT = "bf(rows, 4096), bf(4096)"
TWO_ROWS = "bf(rows, 4096), bf(rows, 4096)"
HEADS = "bf(1, rows, 16, 128), bf(1)"
RMS_NORM = "(x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * w).to(dtype)"
LAYER_NORM = "F.layer_norm(x, (4096,), w, w, 1e-6).to(dtype)"
SWIGLU = "(F.silu(x) * w).to(dtype)"
# For kernels that round to bf16 on the way, and so are further from the reference than its dtype.
LOOSE = 'TOLERANCE = {"rtol": 0.03, "atol": 0.05}\nDRAWS = ("uniform", "normal")'

OPERATORS = {
    "liger rms_norm": Operator(
        "liger_kernel.ops.rms_norm",
        "LigerRMSNormFunction",
        "op.apply(x, w, 1e-6)",
        ROWS_AND_WEIGHT,
        RMS_NORM,
    ),
    "liger layer_norm": Operator(
        "liger_kernel.ops.layer_norm",
        "LigerLayerNormFunction",
        "op.apply(x, w, w, 1e-6)",
        ROWS_AND_WEIGHT,
        LAYER_NORM,
    ),
    "liger swiglu": Operator(
        "liger_kernel.ops.swiglu", "LigerSiLUMulFunction", "op.apply(x, w)", TWO_ROWS, SWIGLU
    ),
    "liger geglu": Operator(
        "liger_kernel.ops.geglu",
        "LigerGELUMulFunction",
        "op.apply(x, w)",
        TWO_ROWS,
        '(F.gelu(x, approximate="tanh") * w).to(dtype)',
    ),
    "liger softmax": Operator(
        "liger_kernel.ops.softmax",
        "LigerSoftmaxFunction",
        "op.apply(x)",
        ROWS_AND_WEIGHT,
        "x.softmax(-1).to(dtype)",
    ),
    "fla rms_norm": Operator(
        "fla.modules.norm.layernorm",
        "rms_norm",
        "op(x, w, None, eps=1e-6)",
        ROWS_AND_WEIGHT,
        RMS_NORM,
    ),
    "fla l2norm": Operator(
        "fla.modules.norm.l2norm",
        "l2norm",
        "op(x)",
        HEADS,
        "(x * torch.rsqrt(x.square().sum(-1, keepdim=True) + 1e-6)).to(dtype)",
    ),
    "fla swiglu": Operator("fla.modules.activations.ops", "swiglu", "op(x, w)", TWO_ROWS, SWIGLU),
    "fla cumsum": Operator(
        "fla.ops.utils.cumsum",
        "chunk_local_cumsum",
        "op(x, chunk_size=64)",
        HEADS,
        "x.unflatten(1, (-1, 64)).cumsum(2).flatten(1, 2)",
    ),
    "fla softmax": Operator(
        "fla.ops.utils.softmax", "softmax_fwd", "op(x)", ROWS_AND_WEIGHT, "x.softmax(-1)"
    ),
    "fla mean_pooling": Operator(
        "fla.ops.utils.pooling",
        "mean_pooling",
        "op(x, 64)",
        HEADS,
        "x.unflatten(1, (-1, 64)).mean(2).to(dtype)",
    ),
    "fla token_shift": Operator(
        "fla.modules.token_shift.ops",
        "token_shift",
        "op(x)",
        "bf(1, rows, 4096), bf(1)",
        "(F.pad(x, (0, 0, 1, -1)) - x).to(dtype)",
    ),
    "fla linear attention": Operator(
        "fla.ops.simple_gla.chunk",
        "chunk_simple_gla",
        "op(x, w, x, scale=1 / 1024)[0]",
        "bf(1, rows, 4, 64), bf(1, rows, 4, 64)",
        """torch.einsum(
        "bhts,bshd->bthd", torch.einsum("bthd,bshd->bhts", x, w).tril() / 1024, x
    ).to(dtype)""",
        LOOSE,
    ),
}
