"""Operators of liger-kernel 0.8.7 and fla-core 0.6.2 that train, each as its own entry."""

import zipfile
from dataclasses import dataclass

SPEC = """\
import torch
import torch.nn.functional as F

CASES = {{"even": dict({even}, dtype=torch.bfloat16)}}
EDGE_CASES = {{
    "ragged": dict({ragged}, dtype=torch.bfloat16),
    "fine": dict({ragged}, dtype=torch.{finest}),
}}
{extra}

def make_inputs(device, rows, cols, dtype):
    def values(*shape):
        return torch.randn(*shape, device=device, dtype=dtype, requires_grad=True)

    def labels():
        chosen = torch.randint(cols, (rows,), device=device)
        chosen[::7] = -100
        return chosen

    return {inputs}


def up(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def reference({parameters}):
    {reference}
"""


@dataclass(frozen=True)
class Operator:
    """`entry` is the library's own name. The other fields are parts of `SPEC`."""

    entry: str
    parameters: str
    inputs: str
    reference: str
    extra: str = ""
    even: str = "rows=512, cols=1024"
    ragged: str = "rows=131, cols=1000"
    finest: str = "float32"

    @property
    def spec(self):
        return SPEC.format(**vars(self))


ROWS, WEIGHT = "values(rows, cols)", "values(cols)"
HEADS = "values(2, rows, 4, cols)"
RMS = "y = up(x) * torch.rsqrt(up(x).square().mean(-1, keepdim=True) + eps) * up(w)"
RMS_NORM = f"{RMS}\n    return y.to(x.dtype)"
SWIGLU = "return (F.silu(up(a)) * up(b)).to(a.dtype)"
SCORES = 'torch.einsum("bthd,bshd->bhts", up(q), up(k)) * q.shape[-1] ** -0.5'
MIXED = 'return torch.einsum("bhts,bshd->bthd", weights, up(v)).to(q.dtype)'
SEQUENCES = {"even": "rows=512, cols=64", "ragged": "rows=203, cols=60", "finest": "float16"}
VOCABULARY = {"even": "rows=256, cols=8192", "ragged": "rows=131, cols=5003"}

OPERATORS = {
    "liger rms_norm": Operator(
        "liger_kernel/ops/rms_norm.py:LigerRMSNormFunction.apply",
        "x, w, eps",
        f"{ROWS}, {WEIGHT}, 1e-6",
        RMS_NORM,
    ),
    "liger layer_norm": Operator(
        "liger_kernel/ops/layer_norm.py:LigerLayerNormFunction.apply",
        "x, w, b, eps",
        f"{ROWS}, {WEIGHT}, {WEIGHT}, 1e-6",
        "return F.layer_norm(up(x), w.shape, up(w), up(b), eps).to(x.dtype)",
    ),
    "liger swiglu": Operator(
        "liger_kernel/ops/swiglu.py:LigerSiLUMulFunction.apply", "a, b", f"{ROWS}, {ROWS}", SWIGLU
    ),
    "liger geglu": Operator(
        "liger_kernel/ops/geglu.py:LigerGELUMulFunction.apply",
        "a, b",
        f"{ROWS}, {ROWS}",
        'return (F.gelu(up(a), approximate="tanh") * up(b)).to(a.dtype)',
    ),
    "liger softmax": Operator(
        "liger_kernel/ops/softmax.py:LigerSoftmaxFunction.apply",
        "x",
        f"({ROWS},)",
        "return up(x).softmax(-1).to(x.dtype)",
    ),
    "liger cross_entropy": Operator(
        "liger_kernel/ops/cross_entropy.py:LigerCrossEntropyFunction.apply",
        "x, target, weight",
        f"{ROWS}, labels(), None",
        "return F.cross_entropy(up(x), target).to(x.dtype), None, None, None",
        "SCRATCH = (0,)",
        **VOCABULARY,
    ),
    "fla rms_norm": Operator(
        "fla/modules/norm/layernorm.py:rms_norm",
        "x, w, bias, residual, eps",
        f"{ROWS}, {WEIGHT}, None, None, 1e-6",
        RMS_NORM,
    ),
    "fla l2norm": Operator(
        "fla/modules/norm/l2norm.py:l2norm",
        "x",
        f"({ROWS},)",
        "return (up(x) * torch.rsqrt(up(x).square().sum(-1, keepdim=True) + 1e-6)).to(x.dtype)",
    ),
    "fla swiglu": Operator(
        "fla/modules/activations/ops.py:swiglu", "a, b", f"{ROWS}, {ROWS}", SWIGLU
    ),
    "fla cross_entropy": Operator(
        "fla/modules/fused_cross_entropy/ops.py:cross_entropy_loss",
        "x, target",
        f"{ROWS}, labels()",
        'return F.cross_entropy(up(x), target, reduction="none")',
        "def canonical(output, *inputs):\n"
        "    return output[0] if isinstance(output, tuple) else output",
        **VOCABULARY,
    ),
    "fla token_shift": Operator(
        "fla/modules/token_shift/ops.py:token_shift",
        "x",
        "(values(2, rows, cols),)",
        "return (F.pad(up(x), (0, 0, 1, -1)) - up(x)).to(x.dtype)",
    ),
    "fla attention": Operator(
        "fla/ops/attn/parallel.py:parallel_attn",
        "q, k, v",
        f"{HEADS}, {HEADS}, {HEADS}",
        f"scores = {SCORES}\n"
        "    later = torch.ones_like(scores[0, 0], dtype=torch.bool).triu(1)\n"
        f"    weights = scores.masked_fill(later, -torch.inf).softmax(-1)\n    {MIXED}",
        **SEQUENCES,
    ),
    "fla linear attention": Operator(
        "fla/ops/simple_gla/chunk.py:chunk_simple_gla",
        "q, k, v",
        f"{HEADS}, {HEADS}, {HEADS}",
        f"weights = ({SCORES}).tril()\n    {MIXED}, None",
        **SEQUENCES,
    ),
}


def spec_file(name):
    return f"{name.replace(' ', '_')}_spec.py"


def unpack(wheels, root):
    """Put both libraries and every operator's spec in this folder."""
    for wheel in (*wheels.glob("liger_kernel-*.whl"), *wheels.glob("fla_core-*.whl")):
        zipfile.ZipFile(wheel).extractall(root)
    for name, operator in OPERATORS.items():
        (root / spec_file(name)).write_text(operator.spec)
