"""Which operator types have a model, and the models of those that are not matmuls."""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from ktui.language import tr
from ktui.profiles.ascend import matmuls
from ktui.profiles.ascend.tensors import (
    Operator,
    Tensor,
    Unmodelled,
    Work,
    bytes_in,
    mismatch,
    parse_tensors,
)

# Block tables come after these inputs, and when decoding they are shaped like indices.
_INPUTS_WITH_INDICES = 5


def _compressor(operator: Operator) -> Work:
    x, state = operator.input(0), operator.input(3)
    weights = operator.input(1), operator.input(2)
    m, k = math.prod(x.shape[:-1]), x.shape[-1]
    for weight in weights:
        if weight.shape[1:] != (k,):
            raise mismatch(x, weight, operator.output)
    n = sum(weight.shape[0] for weight in weights)
    touched = state.bytes_of(min(m * state.shape[-1], state.elements))
    # The cache is updated in place, so it may be listed as an output too.
    is_output = any(each.shape == state.shape for each in operator.outputs[1:])
    listed = 2 * state.bytes if is_output else state.bytes
    return Work(
        flops=2 * m * n * k,
        bytes=operator.bytes - listed + 2 * touched,
        operand_bits=max(x.bits, weights[0].bits),
        mnk=(m, n, k),
    )


def _sparse_attention(operator: Operator) -> Work:
    q = operator.input(0)
    if len(q.shape) < 3:
        raise Unmodelled(tr("the query {shape} is not [T,H,D]", shape=q))
    *tokens, heads, depth = q.shape
    indices = _indices(operator.inputs[1:_INPUTS_WITH_INDICES], tuple(tokens))
    if not indices:
        raise Unmodelled(tr("without indices, the keys that are attended to are unknown"))
    cache = next((each for each in operator.inputs[1:] if each.shape and each not in indices), q)
    gathered = math.prod(tokens) * sum(each.shape[-1] for each in indices) * depth
    return Work(
        flops=4 * heads * gathered,
        bytes=bytes_in([q, *indices, *operator.outputs]) + cache.bytes_of(gathered),
        operand_bits=q.bits,
    )


def _indices(inputs: Sequence[Tensor], tokens: tuple[int, ...]) -> list[Tensor]:
    """The inputs that list each token's keys: those with a head's dimension, else the first."""
    integers = [each for each in inputs if each.dtype in ("INT32", "INT64", "UINT32")]
    per_token = [each for each in integers if each.shape[:-1][: len(tokens)] == tokens]
    per_head = [each for each in per_token if len(each.shape) > len(tokens) + 1]
    return per_head or per_token[:1]


def _hc_pre(operator: Operator) -> Work:
    x, weight = operator.input(0), operator.input(1)
    if weight.shape[1:] not in ((x.shape[-1],), (math.prod(x.shape[-2:]),)):
        raise mismatch(x, weight, operator.output)
    # [T,hc,d], or with the tokens in two dimensions [B,S,hc,d].
    tokens = x.shape[:2] if len(x.shape) == 4 else x.shape[:1]
    m = math.prod(tokens)
    n, k = weight.shape
    bits = max(x.bits, weight.bits)
    return Work(flops=2 * m * n * k, bytes=operator.bytes, operand_bits=bits, mnk=(m, n, k))


def _hc_post(operator: Operator) -> Work:
    return Work(flops=2 * operator.output.elements, bytes=operator.bytes)


def _convolution(operator: Operator) -> Work:
    """Each weight meets each output pixel once, whatever the stride, groups and layout."""
    x, weight, result = operator.input(0), operator.input(1), operator.output
    if len(result.shape) < 4 or len(weight.shape) != 4 or x.shape[0] != result.shape[0]:
        raise mismatch(x, weight, result)
    if result.layout == "NHWC":
        batch, height, width, channels = result.shape[:4]
    else:
        batch, channels, height, width = result.shape[:4]
    is_tiled = weight.is_fractal or len(result.shape) > 4
    if not is_tiled and channels not in (weight.shape[0], weight.shape[-1]):
        raise mismatch(x, weight, result)
    flops = 2 * batch * height * width * weight.elements
    return Work(flops=flops, bytes=operator.bytes, operand_bits=max(x.bits, weight.bits))


def _movement(operator: Operator) -> Work:
    is_empty = not operator.output.bytes
    return Work(flops=0, bytes=0 if is_empty else operator.bytes)


def _scatter(operator: Operator) -> Work:
    """Of a destination that is updated in place, only the updates' share is written."""
    sources, fresh = list(operator.inputs), []
    for output in (operator.output, *operator.outputs[1:]):
        alike = [
            each for each in sources if (each.shape, each.dtype) == (output.shape, output.dtype)
        ]
        if alike:
            sources.remove(alike[0])
        else:
            fresh.append(output)
    updates = [each for each in sources if each.dtype == operator.output.dtype]
    return Work(flops=0, bytes=bytes_in(sources + (fresh or updates)))


_MODELS: dict[str, Callable[[Operator], Work]] = {
    "(weightquant|quant|fused)?(batch)?matmul(common|nd)?|gemm": matmuls.matmul,
    "transpose(quant)?batchmatmul": matmuls.transposed_batch_matmul,
    "groupedmatmul": matmuls.grouped_matmul,
    "groupedmatmulswiglu.*": matmuls.grouped_matmul_swiglu,
    "compressor": _compressor,
    "(kvquant)?sparse(attn|attention|flashattention)(sharedkv)?": _sparse_attention,
    "m?hcpre": _hc_pre,
    "m?hcpost": _hc_post,
    "conv2d": _convolution,
    "(?!.*(reducescatter|grad)).*scatter.*|reshapeandcache.*": _scatter,
    "(ascend|dynamic)(anti|de|block|mx)?quant|(de)?quantize": _movement,
    "transposed?|transdata|(moetoken)?(un)?permute": _movement,
}
_PATTERNS = {re.compile(rf"(?:{types})(v\d+)?(aicore)?"): model for types, model in _MODELS.items()}


@lru_cache(maxsize=1024)
def _model_of(kind: str) -> Callable[[Operator], Work] | None:
    key = kind.replace("_", "").lower()
    return next((each for types, each in _PATTERNS.items() if types.fullmatch(key)), None)


def has_model(kind: str) -> bool:
    """Whether ktui can work out what operators of this type do."""
    return _model_of(kind) is not None


def model(cells: Sequence[str]) -> tuple[Operator, Work]:
    """What a row's type and its six tensor cells ask of the device. Raises `Unmodelled`."""
    kind, *tensors = (cell.strip() for cell in cells)
    work_of = _model_of(kind)
    if work_of is None:
        raise Unmodelled(tr("this type has no model"))
    operator = Operator(kind, parse_tensors(*tensors[:3]), parse_tensors(*tensors[3:]))
    if not operator.inputs:
        raise Unmodelled(tr("the row has no shapes"))
    work = work_of(operator)
    if not work.bytes:
        raise Unmodelled(tr("its tensors are empty"))
    return operator, work
